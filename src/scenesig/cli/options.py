"""The arguments and options that commands share, declared once."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_EXAMPLES = "A folder with a sub-folder for each category, or a CSV with path and label columns."
_DESCRIPTOR = "What to measure, such as gist or ridgelet:size=64+colour."

Paths = Annotated[
    list[Path],
    Argument(metavar="PATH...", readable=False, help="Image files, or folders to search."),
]
ExamplesArgument = Annotated[list[Path], Argument(metavar="EXAMPLES...", help=_EXAMPLES)]
Examples = Annotated[
    list[Path] | None,
    Option("--examples", metavar="EXAMPLES", help=f"{_EXAMPLES} May be repeated."),
]
Model = Annotated[Path | None, Option("--model", metavar="FILE", help="A model from train.")]
Descriptor = Annotated[
    str | None, Option("--descriptor", metavar="SPEC", help=f"{_DESCRIPTOR} [default: scene]")
]
Descriptors = Annotated[
    list[str] | None,
    Option("--descriptor", metavar="SPEC", help=f"{_DESCRIPTOR} Repeat it to compare several."),
]
Classifier = Annotated[
    str | None,
    Option(
        "--classifier",
        metavar="NAME",
        help="default, paper (the ridgelet paper's SVM, one against one) or paper-one-against-all.",
    ),
]
MinConfidence = Annotated[
    float | None,
    Option("--min-confidence", min=0, max=1, metavar="P", help="Below this, a label is unsure."),
]
Table = Annotated[
    Path | None,
    Option("--out", metavar="FILE", help="Write CSV here, or JSON Lines if it ends in .jsonl."),
]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE.html", help="Also write a self-contained page.")
]
Bands = Annotated[
    str | None,
    Option("--bands", metavar="R,G,B", help="One or three bands to read, counted from 1."),
]
Range = Annotated[
    str | None,
    Option(
        "--range",
        metavar="LOW,HIGH",
        help="The values for black and white in files of more than 8 bits.",
    ),
]
Jobs = Annotated[
    int | None,
    Option("--jobs", min=1, max=1024, metavar="N", help="Worker processes. [default: all cores]"),
]
Force = Annotated[
    bool, Option("--force", help="Replace an output that was edited, or is not one of ours.")
]
Quiet = Annotated[bool, Option("--quiet", help="No progress or summary; only problems.")]

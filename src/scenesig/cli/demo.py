from pathlib import Path
from typing import Annotated

from typer import Option

from scenesig.cli.options import Common


def command(
    common: Common,
    out: Annotated[Path, Option("--out", metavar="DIR", help="Work in this folder.")] = Path(
        "scenesig-demo"
    ),
) -> None:
    """Draw a small synthetic collection, and run the whole job on it."""
    from scenesig.cli import run
    from scenesig.cli.terminal import log, printable
    from scenesig.workflows import Teaching, classify
    from scenesig.workflows.demo import draw_collection

    table = out / "labels.csv"
    report = out / "report.html"
    with run.running(common) as extractor:
        log.info("Drawing synthetic open, closed, city and indoor scenes in %s", out)
        examples, photos = draw_collection(out)
        teaching = Teaching(examples=examples, descriptor="scene")
        job = classify(photos, teaching, exhaustive=True, extractor=extractor)
        job.write(table, report=report, title="Demo on synthetic scenes", force=common.force)
        right = [Path(path).name.startswith(f"{x.label}-") for path, x in job.verdicts()]
    print(
        f"\n{sum(right)} of {len(right)} other synthetic pictures got the right label. "
        "Real photos are harder.\n"
        f"  Results: {printable(str(table))}\n"
        f"  Report:  {printable(str(report))}  (open it in a browser)\n\n"
        "For your own photos, put about 20 of each category in EXAMPLES/<category>/ and run:\n"
        "  scenesig classify PHOTOS --examples EXAMPLES --out labels.csv --report report.html"
    )

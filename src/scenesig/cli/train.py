from pathlib import Path
from typing import Annotated

from typer import Option

from scenesig.cli import options
from scenesig.cli.options import Common

_MOST_CONFUSIONS = 5
_MOST_SUSPECTS = 20


def command(
    common: Common,
    *,
    examples: options.ExamplesArgument,
    out: Annotated[Path, Option("--out", metavar="FILE", help="Write the model here.")],
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    encoding: options.Encoding = None,
    group: options.Group = None,
    dropped: options.Dropped = None,
    confirmed: options.Confirmed = None,
) -> None:
    """Learn from examples, save the model, and say what accuracy to expect."""
    from scenesig.cli import run
    from scenesig.cli.terminal import printable
    from scenesig.descriptors.spec import DEFAULT
    from scenesig.files.kinds import Kind
    from scenesig.workflows import train
    from scenesig.workflows.checks import check_outputs

    with run.running(common) as extractor:
        check_outputs(
            [(out, Kind.MODEL)],
            common.force,
            examples=examples,
            encoding=encoding,
            descriptors=[descriptor],
        )
        decisions = run.gather(
            examples,
            common,
            extractor,
            group=group,
            encoding=encoding,
            dropped=dropped or (),
            confirmed=confirmed or (),
        )
        training = train(
            decisions,
            descriptor or DEFAULT,
            classifier=classifier or "default",
            reading=common.reading(),
            extractor=extractor,
        )
        training.classifier.save(out, force=common.force)
        lines = [f"Saved the model as {out}."]
        if expected := training.expected_accuracy(extractor.progress):
            lines.append(
                f"Expected accuracy on images that are in one of these categories: "
                f"{expected.balanced_accuracy} "
                f"(balanced, over {expected.protocol})."
            )
            if expected.balanced_accuracy.mean == 1:
                lines.append("It made no mistake on these examples; expect some on other images.")
            if confusions := expected.most_confused()[:_MOST_CONFUSIONS]:
                lines.append("Categories that it confuses:")
                lines += [f"  {share:.0%} of {a} is taken for {b}" for a, b, share in confusions]
        else:
            lines.append("No accuracy can be estimated without two categories of varied pictures.")
        lines.append("Later, classify learns from your collection which images fit no category.")
        if suspects := training.suspects():
            lines.append("Examples that look mislabelled, or are just unusual:")
            lines += [f"  {suspect}" for suspect in suspects[:_MOST_SUSPECTS]]
        if len(suspects) > _MOST_SUSPECTS:
            lines.append(f"  and {len(suspects) - _MOST_SUSPECTS:,} more")
        print(*map(printable, lines), sep="\n")

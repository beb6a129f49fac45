import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from scenesig.cli import options
from scenesig.cli.options import Common

if TYPE_CHECKING:
    from scenesig.workflows import Update


def command(
    common: Common,
    *,
    folder: options.Archive = Path(),
    examples: options.Examples = None,
    tagged: options.Tagged = None,
    words: options.Words = None,
    model: options.Model = None,
    group: options.Group = None,
    out: options.Table = None,
    report: options.Report = None,
    exhaustive: options.Exhaustive = False,
    single: options.Single = False,
    min_confidence: options.MinConfidence = None,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    refine: options.Refine = None,
    budget: options.Budget = None,
    save_model: options.SaveModel = None,
    links: options.Links = None,
    copy: options.Copy = False,
    xmp: options.Xmp = False,
    lightroom: options.Lightroom = False,
    dry_run: options.DryRun = False,
    encoding: options.Encoding = None,
    dropped: options.Dropped = None,
    confirmed: options.Confirmed = None,
    state: options.State = None,
    forget: Annotated[
        list[str] | None,
        Option(
            metavar="OPTION[=VALUE]",
            help="Drop an option that it remembers, such as xmp or words=beach. May be repeated.",
        ),
    ] = None,
) -> None:
    """Tag an archive's new photos, and learn from your corrections.

    Say once how it is taught and what it is to write; it remembers that in FOLDER/.scenesig. From
    then on, scenesig update FOLDER is enough, and scenesig undo FOLDER takes a run back.

    Correct it in your catalogue, by moving links, or in FOLDER/.scenesig/results.csv.
    """
    from scenesig.cli.next_command import command_line
    from scenesig.cli.run import SOME_SKIPPED, running
    from scenesig.cli.terminal import show_changes, show_tallies
    from scenesig.workflows import Settings, update

    reading = common.reading()
    settings = Settings(
        examples=examples or (),
        tagged=options.keywords(tagged),
        words=words or (),
        model=model,
        group=group,
        encoding=encoding,
        descriptor=descriptor,
        classifier=classifier,
        refine=refine,
        budget=budget,
        bands=reading.bands,
        value_range=reading.value_range,
        exhaustive=exhaustive,
        single=single,
        min_confidence=min_confidence,
        xmp=xmp,
        lightroom=lightroom,
        links=links,
        copy=copy,
        out=out,
        report=report,
        save_model=save_model,
    )
    elsewhere = ["--state", os.path.abspath(state)] if state else []
    again = ["scenesig", "update", *elsewhere]
    with running(common, lambda: _sum_up(result, again, dry_run)) as extractor:
        result = update(
            folder,
            settings,
            state=state,
            forget=forget or (),
            dropped=dropped or (),
            confirmed=confirmed or (),
            next_command=lambda archive: command_line([*again, str(archive)]),
            dry_run=dry_run,
            force=common.force,
            extractor=extractor,
        )
        show_tallies(result.publication.tallies, dry_run)
        are_complete = [show_changes(*x, dry_run) for x in result.publication.changes.items()]
    if not all(are_complete):
        raise Exit(SOME_SKIPPED)


def _sum_up(result: "Update", again: list[str], dry_run: bool) -> None:
    from scenesig.cli.next_command import command_line
    from scenesig.cli.terminal import print_aligned, printable

    gone = f", {result.gone:,} gone" * bool(result.gone)
    print(printable(f"{result.folder}: {result.photos:,} photos, {result.new:,} new{gone}."))
    rows = [["Tag", "Photos", "Change"]]
    for name in sorted({*result.tags, *result.changes}):
        change = result.changes.get(name, 0)
        rows.append([name, f"{result.tags.get(name, 0):,}", f"{change:+,}" if change else "0"])
    print_aligned(rows)
    if dry_run:
        print("Nothing was changed or remembered. To go ahead, leave out --dry-run.")
        return
    print(printable(f"{result.unsure:,} await review. Look at {result.report},"))
    print(printable(f"correct {result.results} or your catalogue, and run:"))
    print(" ", command_line([*again, str(result.folder)]))

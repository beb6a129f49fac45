from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import UsageError
from scenesig.runtime.interrupts import accept_interrupt


def command(
    common: Common,
    *,
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="The collection.")],
    labels: Annotated[
        Path | None,
        Option("--labels", metavar="FILE.csv", help="Keep the answers here, and use no archive."),
    ] = None,
    state: options.State = None,
    port: Annotated[
        int,
        Option(min=0, max=65535, metavar="N", show_default=False, help="[default: any free one]"),
    ] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    exhaustive: options.Exhaustive = False,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    encoding: options.Encoding = None,
) -> None:
    """See what is in an archive, and teach it tags, in the browser.

    It shows the archive's tags and themes. Writing from the page is an update.
    """
    from scenesig.cli.terminal import log, show_messages
    from scenesig.descriptors.spec import DEFAULT
    from scenesig.labelling import LabellingPage

    if common.force:
        raise UsageError("label only ever adds to its table, so it takes no --force")
    show_messages(common.quiet)
    with LabellingPage(
        folders,
        labels,
        descriptor or DEFAULT,
        state=state,
        classifier=classifier or "default",
        exhaustive=exhaustive,
        reading=common.reading(),
        encoding=encoding,
        port=port,
        **common.extraction(),
    ) as page:
        print(page.address, flush=True)
        table = page.session.store.path
        log.info("Open that address. Your answers are saved in %s; Ctrl-C stops.", table)
        page.serve(open_browser=not no_browser)
        accept_interrupt()

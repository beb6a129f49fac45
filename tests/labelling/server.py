"""The real `label` command, serving its page."""

from contextlib import contextmanager

from tests.processes import started


@contextmanager
def serving(folder, labels):
    command = "label", folder, "--labels", labels, "--no-browser", "--descriptor", "scene"
    with started(*command) as process:
        yield process.first_line(), process

"""The real `label` command, serving its page."""

from contextlib import contextmanager

from tests.processes import forked, wait_until


@contextmanager
def serving(folder, labels):
    command = "label", folder, "--labels", labels, "--no-browser", "--descriptor", "scene"
    with forked(command) as (process, out, err):
        wait_until(lambda: out.read_text().endswith("\n") or not process.is_alive())
        assert process.is_alive(), err.read_text()
        yield out.read_text().strip(), process

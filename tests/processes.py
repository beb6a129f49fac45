"""Running the real command in a process of its own, and watching what it leaves behind."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from scenesig.cli import main

# Importing is most of a short command's time, so commands are forked from a process that has.
_IMPORTED = """
    scenesig.cli.app scenesig.cli.run scenesig.collection.processes scenesig.labelling.server
    huggingface_hub.file_download matplotlib.figure pydantic.types pyogrio rasterio scipy.cluster.vq
    scipy.sparse.csgraph tests.processes
""".split()
_STARTER = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")
_STARTER.set_forkserver_preload(_IMPORTED)


def finished(arguments, folder, prefix=(), env=None, **options):
    """Run a command. One with conditions of its own starts from nothing."""
    has_own_hub = "HF_ENDPOINT" in os.environ  # which the Hub's client reads as it is imported
    if prefix or env or options or has_own_hub:
        command = [*prefix, sys.executable, "-m", "scenesig", *arguments]
        options |= {"cwd": folder, "env": os.environ | (env or {}), "timeout": 300}
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    with forked(arguments, folder) as (process, *streams):
        process.join()
        texts = [path.read_text("utf-8") for path in streams]
    return subprocess.CompletedProcess(arguments, process.exitcode, *texts)


@contextmanager
def forked(arguments, folder="."):
    """Yield a running command, and the files that hold its output and its messages."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        streams = [Path(name, "out"), Path(name, "err")]
        for path in streams:
            path.touch()
        process = _STARTER.Process(target=_run, args=(arguments, folder, dict(os.environ), streams))
        process.start()
        try:
            yield process, *streams
        finally:
            process.kill()
            process.join()


def _run(arguments, folder, environment, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), number)
    sys.argv = ["scenesig", *map(os.fspath, arguments)]
    main()


@contextmanager
def started(*arguments, module="scenesig", **options):
    command = [sys.executable, "-m", module, *map(os.fspath, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options = pipes | {"start_new_session": True, "preexec_fn": _accept_signals} | options
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _accept_signals():
    """Tests that run under nohup, or in the background, would pass on that these are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_until(condition, seconds=120):
    limit = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < limit, "it never happened"
        time.sleep(0.02)
    return result


def all_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))

"""Running the real command in a process of its own, and watching what it leaves behind."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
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

# The loader, Python and the Hub's client read these at the start, which is too early for a fork.
_READ_AT_START = ("LD_", "PYTHON", "HF_")
_IS_POSIX = os.name == "posix"


@contextmanager
def started(
    *arguments, folder=".", env=None, preexec_fn=None, terminal=None, prefix=(), fresh=False
):
    """Yield the running command, in a session of its own. Whatever is left of it is then ended.

    `env` adds to the environment, `preexec_fn` runs in the process before the command does and
    must pickle, and `terminal` names a device that takes all output.

    The command is forked, unless a program in `prefix` is to start it or a variable would be read
    too late. Ask for a `fresh` interpreter where its own start or shutdown is what is tested.
    """
    arguments = list(map(os.fspath, arguments))
    env = env or {}
    has_own_hub = "HF_ENDPOINT" in os.environ
    fresh = fresh or prefix or has_own_hub or any(name.startswith(_READ_AT_START) for name in env)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        files = [Path(name, "out"), Path(name, "err")]
        for path in files:
            path.touch()
        streams = [terminal or path for path in files]
        conditions = os.path.abspath(folder), os.environ | env, streams, preexec_fn
        if fresh:
            process = _Fresh([*prefix, sys.executable, "-m", "scenesig", *arguments], *conditions)
        else:
            process = _STARTER.Process(target=_run, args=(Path(name), arguments, *conditions))
            process.start()
        try:
            if not fresh:
                wait_until(lambda: Path(name, "ready").exists() or not process.is_alive())
            yield Command(arguments, process, *files)
        finally:
            process.kill()
            if _IS_POSIX:
                with suppress(ProcessLookupError):
                    # Resource trackers ignore this, and so live to free what the command held.
                    os.killpg(process.pid, signal.SIGTERM)
            process.join()


class Command:
    """A command that `started` has started. Its `pid` is also the id of its process group."""

    def __init__(self, arguments, process, out, err):
        self.pid = process.pid
        self._arguments = arguments
        self._process = process
        self._out = out
        self._err = err

    def send_signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        self._process.kill()
        self._process.join()

    def wait(self, seconds=300):
        """Wait for its end, and return its `returncode`, `stdout` and `stderr`."""
        self._process.join(seconds)
        assert not self._process.is_alive(), f"it still runs: {self._err.read_text('utf-8')}"
        texts = [path.read_text("utf-8") for path in (self._out, self._err)]
        return subprocess.CompletedProcess(self._arguments, self._process.exitcode, *texts)

    def first_line(self):
        """Wait for a line of output from a command that goes on running."""
        wait_until(lambda: b"\n" in self._out.read_bytes() or not self._process.is_alive())
        assert self._process.is_alive(), self._err.read_text("utf-8")
        return self._out.read_text("utf-8").splitlines()[0]


class _Fresh:
    """A new interpreter, with as much of a forked process's interface as `Command` uses."""

    def __init__(self, command, folder, environment, streams, preexec_fn):
        out, err = map(_open_to_append, streams)
        try:
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdout=out,
                stderr=err,
                preexec_fn=partial(_settle_in, preexec_fn) if _IS_POSIX else preexec_fn,
            )
        finally:
            os.close(out)
            os.close(err)
        self.pid = self._process.pid
        self.kill = self._process.kill

    @property
    def exitcode(self):
        return self._process.poll()

    def is_alive(self):
        return self.exitcode is None

    def join(self, seconds=None):
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
            if _IS_POSIX:  # a resource tracker reports leaks only after the command has ended
                wait_until(lambda: all_gone(_members(self.pid)), 60)


def _members(group):
    for process in psutil.process_iter():
        with suppress(ProcessLookupError):
            if os.getpgid(process.pid) == group:
                yield process


def _run(scratch, arguments, folder, environment, streams, preexec_fn):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams, 1):
        os.dup2(_open_to_append(path), number)
    sys.stdout = _reopened(sys.stdout, buffering=-1)
    sys.stderr = _reopened(sys.stderr, buffering=1)
    if _IS_POSIX:
        _settle_in(preexec_fn)
    (scratch / "ready").touch()
    sys.argv = ["scenesig", *arguments]
    main()


def _open_to_append(path):
    return os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_NOCTTY", 0))


def _reopened(stream, buffering):
    """A stream remembers what it first led to, such as whether that could seek."""
    return open(stream.fileno(), "w", buffering, stream.encoding, stream.errors, closefd=False)


def _settle_in(preexec_fn):
    os.setsid()
    # Tests that run under nohup, or in the background, would pass on that these are ignored.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if preexec_fn:
        preexec_fn()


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

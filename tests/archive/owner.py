"""Running `update` on the small archive of coloured pictures, and seeing what it left."""

import errno
import multiprocessing
import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import tests.processes  # noqa: F401 (it names what the fork server imports)
from scenesig import Extractor, ScenesigError
from scenesig.workflows import Settings, undo, update
from tests import tables

FIRST = Settings(
    examples="examples", descriptor="colour", exhaustive=True, xmp=True, links="sorted"
)
STATE = Path("photos/.scenesig")
RESULTS, DECISIONS, SETTINGS = (
    STATE / x for x in ("results.csv", "decisions.csv", "settings.toml")
)


def updated(settings=None, folder="photos", **options):
    with Extractor(jobs=0) as extractor:
        return update(folder, settings, extractor=extractor, **options)


def begun(**changes):
    return updated(replace(FIRST, **changes))


def corrections(table=DECISIONS):
    """Return the name and label of each yes that is a correction."""
    rows = (x for x in tables.read(table) if (x["kind"], x["answer"]) == ("correction", "yes"))
    return {(Path(row["path"]).name, row["label"]) for row in rows}


def everything(*folders):
    """Return each file's bytes and each link's target, but for caches, logs and leftovers."""
    found = {}
    for path in (x for folder in folders or ("photos", "sorted") for x in Path(folder).rglob("*")):
        is_ours = path.name == ".scenesig-links.json" or not path.name.startswith(".")
        if is_ours and {"history", "thumbnails", "seen.npz", "lock"}.isdisjoint(path.parts):
            if path.is_symlink():
                found[str(path)] = os.readlink(path)
            elif path.is_file():
                found[str(path)] = path.read_bytes()
    return found


def differences(before):
    """Return the paths that are not as `everything` found them."""
    now = everything()
    return sorted(path for path in {*before, *now} if before.get(path) != now.get(path))


def stopped(job, fault, step, settings=None):
    """Run a job in a process that is killed, or whose disk fills, at so many changes to files.

    Tell whether it was stopped.
    """
    context = multiprocessing.get_context("forkserver")
    process = context.Process(
        target=_run, args=(job, fault, step, settings, os.getcwd(), dict(os.environ))
    )
    process.start()
    process.join()
    assert process.exitcode in (0, 9)
    return bool(process.exitcode)


def _run(job, fault, step, settings, folder, environment):
    os.chdir(folder)
    os.environ.update(environment)
    count = 0

    def hook(event, arguments):
        nonlocal count
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        needs_space = writes or event in ("os.symlink", "os.link", "os.mkdir")
        if needs_space or event in ("os.rename", "os.remove"):
            count += 1
            if count > step and fault == "kill":
                os._exit(9)
            if count > step and needs_space:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.dont_write_bytecode = True
    sys.addaudithook(hook)
    with suppress(ScenesigError, OSError):
        undo("photos") if job == "undo" else updated(settings)
        os._exit(0)
    os._exit(9)

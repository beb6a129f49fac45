"""What Windows, macOS and their drives do differently, simulated."""

import mimetypes
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace
from urllib.request import urlopen

import psutil
import pytest

from scenesig import Extractor
from scenesig.cli import run_command
from scenesig.collection import Index
from scenesig.files import stamps
from scenesig.files.sqlite import read_only_uri
from scenesig.labelling import LabellingPage
from scenesig.labels.examples import read_examples
from scenesig.outputs import write_table
from scenesig.workflows import extract
from tests import tables
from tests.workflows.archive import draw


def with_fields(function, **fields):
    def changed(*arguments, **options):
        status = function(*arguments, **options)
        names = [name for name in dir(status) if name.startswith("st_")]
        return SimpleNamespace(**{name: getattr(status, name) for name in names} | fields)

    return changed


def test_a_drive_whose_inode_numbers_are_all_0(tmp_path, monkeypatch):
    for name in ("a.jpg", "2020/b.jpg", "2020/may/c.jpg", "2021/d.jpg"):
        draw(tmp_path / "examples/sea" / name, "sea")
    monkeypatch.chdir(tmp_path)
    for name in ("stat", "fstat"):
        monkeypatch.setattr(os, name, with_fields(getattr(os, name), st_ino=0))
    assert len(read_examples("examples").labels) == 4
    for _ in range(2):  # no photo is taken for the index, and no output for an input
        with Extractor(0, index="index") as extractor:
            rows = [(path,) for path, _ in extract("examples", "colour", extractor=extractor)]
            write_table(rows, "out.csv", ["path"])
    assert len(tables.read("out.csv")) == 4


def test_the_page_ignores_what_the_registry_calls_a_script(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *arguments: ("text/plain", None))
    with LabellingPage(photos, tmp_path / "labels.csv", "colour", jobs=0) as page:
        threading.Thread(target=page.serve, kwargs={"open_browser": False}, daemon=True).start()
        for name, kind in [
            ("", "html"),
            ("static/main.js", "javascript"),
            ("static/style.css", "css"),
        ]:
            with urlopen(page.address + name) as answer:
                assert answer.headers.get_content_type() == f"text/{kind}"


def test_a_table_that_excel_has_open_is_refused_before_any_work(
    examples, photos, tmp_path, monkeypatch, capsys
):
    table = tmp_path / "labels.csv"
    table.touch()
    open_file = os.open

    def unless_in_excel(path, flags, *arguments, **options):
        if Path(path) == table and flags & (os.O_WRONLY | os.O_RDWR):
            raise PermissionError(13, "Permission denied")
        return open_file(path, flags, *arguments, **options)

    monkeypatch.setattr(os, "open", unless_in_excel)
    command = ["classify", photos, "--examples", examples, "--out", table, "--no-index"]
    assert run_command(list(map(str, command))) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "is open in another program" in message


def test_a_scanner_that_holds_a_file_for_a_moment_is_waited_for(tmp_path, monkeypatch):
    refusals = [PermissionError(13, "Access is denied")] * 3
    replace = Path.replace

    def scanned(draft, target):
        if refusals:
            raise refusals.pop()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", scanned)
    write_table([("a.jpg",)], tmp_path / "out.csv", ["path"])
    assert tables.read(tmp_path / "out.csv") == [{"path": "a.jpg"}]


def test_files_are_known_again_where_stat_disagrees_with_fstat_on_ctime(tmp_path, monkeypatch):
    draw(photo := tmp_path / "a.jpg", "sea")
    os.utime(photo, (1e9, 1e9))
    monkeypatch.setattr(stamps, "_IS_WINDOWS", True)
    monkeypatch.setattr(os, "stat", with_fields(os.stat, st_ctime_ns=1))
    monkeypatch.setattr(os, "fstat", with_fields(os.fstat, st_ctime_ns=2))

    def is_known_after_a_run():
        with Extractor(0, index=tmp_path / "index") as extractor:
            list(extract(photo, "colour", extractor=extractor))
            return bool(extractor.index.recall([str(photo)])[0].digest)

    assert is_known_after_a_run()
    draw(photo, "wood")  # it may change again within this tick, however old the file is
    assert not is_known_after_a_run()


@pytest.mark.slow
def test_a_worker_ends_with_its_parent_although_getppid_never_changes():
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent:
        program = f"""import os, time
from scenesig.collection.processes import _settle_in
os.getppid = lambda: {parent.pid}
_settle_in({parent.pid})
time.sleep(0.5)
print("alive", flush=True)
time.sleep(60)"""
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as worker:
            assert worker.stdout.readline().strip() == b"alive"
            parent.kill()
            assert worker.wait(30) == 1


@pytest.mark.parametrize(("system", "folder"), [("Windows_NT", "Scripts"), ("", "bin")])
def test_the_makefile_finds_the_environments_programs(system, folder):
    if not shutil.which("make"):
        pytest.skip("needs make")
    command = ["make", "--dry-run", "test", f"OS={system}"]
    steps = subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
    assert f".venv/{folder}/pytest" in steps


def test_sqlite_accepts_the_uri_of_a_unc_path(tmp_path):
    Index(tmp_path / "my #1 index").close()
    unc = PureWindowsPath(f"/{tmp_path}/my #1 index")  # POSIX reads //tmp as /tmp
    assert unc.drive.startswith("\\\\")
    with closing(sqlite3.connect(read_only_uri(unc), uri=True)) as connection:
        assert connection.execute("SELECT count(*) FROM files").fetchall() == [(0,)]


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("nfs4", "delete"), ("cifs", "delete"), ("fuse.sshfs", "delete"), ("ext4", "wal")],
)
def test_an_index_on_a_network_drive_has_no_write_ahead_log(kind, mode, tmp_path, monkeypatch):
    Index(tmp_path / "index").close()  # as an earlier release left it
    mounts = [(str(tmp_path), kind), ("/", "nfs"), (f"{tmp_path}/in", "nfs")]
    listed = [SimpleNamespace(mountpoint=place, fstype=name) for place, name in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    with Index(tmp_path / "index") as index, index.database.transaction() as connection:
        assert connection.execute("PRAGMA journal_mode").fetchall() == [(mode,)]

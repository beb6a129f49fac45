import os
import shutil
import subprocess
import sys

import pytest

from scenesig import ScenesigError
from scenesig.files.atomic import clear_leftovers, replacing
from scenesig.outputs import write_table

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


def write(path, **options):
    with replacing(path, **options) as draft:
        assert draft.stat().st_mode & 0o777 == 0o600
        draft.write_text("new")
    return path.stat()


def test_a_killed_runs_files_are_cleared_by_the_next_but_not_a_live_runs(tmp_path):
    program = """
import sys
from scenesig.files.atomic import replacing
with replacing(sys.argv[1]) as draft:
    print(flush=True)
    input()
"""
    (tmp_path / ".scenesig-notes.txt").write_text("mine")
    command = [sys.executable, "-c", program, tmp_path / "a.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        during = sorted(os.listdir(tmp_path))
        clear_leftovers(tmp_path)
        assert (sorted(os.listdir(tmp_path)), len(during)) == (during, 3)
        process.kill()
    write_table([], tmp_path / "b.csv")
    assert sorted(os.listdir(tmp_path)) == [".scenesig-notes.txt", "b.csv"]


def test_a_temporary_file_without_a_lock_goes_only_once_it_is_old(tmp_path):
    live = tmp_path / ".scenesig-000000000000.csv"
    old = tmp_path / ".scenesig-111111111111.csv"
    live.touch()
    old.touch()
    os.utime(old, (0, 0))
    clear_leftovers(tmp_path)
    assert list(tmp_path.iterdir()) == [live]


def test_a_missing_folder_is_not_made(tmp_path):
    with pytest.raises(ScenesigError, match="there is no folder"):
        write(tmp_path / "unplugged/file")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("source_mode", "folder_mode", "expected"),
    [
        (0o644, 0o755, 0o644),
        (0o444, 0o755, 0o644),
        (0o640, 0o755, 0o640),
        (0o600, 0o755, 0o600),
        (0o644, 0o750, 0o640),
        (0o644, 0o700, 0o600),
    ],
)
def test_a_file_is_no_more_readable_than_its_source(source_mode, folder_mode, expected, tmp_path):
    (tmp_path / "home").mkdir(folder_mode)
    (tmp_path / "home/photo").touch(source_mode)
    assert write(tmp_path / "copy", sources=[tmp_path / "home/photo"]).st_mode & 0o777 == expected


@pytest.mark.skipif(not shutil.which("setfacl"), reason="needs setfacl")
@pytest.mark.parametrize(
    ("mode", "on_source", "on_folder", "expected"),
    [
        (0o644, "u:1234:-", None, 0o600),
        (0o600, "u:1234:r", None, 0o600),
        (0o644, "u:1234:r", None, 0o644),
        (0o640, None, "u:1234:r,g::r", 0o600),
        (0o640, "u:1234:r", "u:1234:r,g::r", 0o640),
    ],
)
def test_access_lists_let_nobody_new_read(mode, on_source, on_folder, expected, tmp_path):
    source = tmp_path / "photo"
    source.touch(mode)
    for path, entries, options in [(source, on_source, []), (tmp_path, on_folder, ["-d"])]:
        if entries and subprocess.run(["setfacl", *options, "-m", entries, path]).returncode:
            pytest.skip("this drive has no access lists")
    assert write(tmp_path / "copy", sources=[source]).st_mode & 0o777 == expected


@needs_root
def test_another_groups_right_to_read_does_not_pass_to_ours(tmp_path):
    source = tmp_path / "photo"
    source.touch(0o640)
    os.chown(source, 1234, 5678)
    assert write(tmp_path / "report", sources=[source]).st_mode & 0o777 == 0o600
    status = write(tmp_path / "copy", sources=[source], owned_like=source)
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o640)


@needs_root
def test_a_rewritten_file_keeps_its_owner_or_is_not_rewritten(tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.touch()
    path.chmod(0o660)
    os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    status = write(path)
    assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == (1234, 5678, 0o660)
    assert status.st_mtime > 0

    def refuse(*arguments):
        raise PermissionError

    path.write_text("theirs")
    monkeypatch.setattr(os, "chown", refuse)
    with pytest.raises(ScenesigError, match="belongs to another account"):
        write(path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("theirs", ["file"])

"""Whatever happens between runs, and wherever one is killed, no run costs the user anything."""

import io
import os
import re
import shutil
import sys
import tempfile
import traceback
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
from PIL import Image

from scenesig import ScenesigError
from scenesig.catalogues.xmp_packet import Packet
from scenesig.files.link_record import read_record
from scenesig.images.walk import find_images
from scenesig.outputs import link_into, remove_tags, write_sidecars, write_table
from tests.catalogues.rows import row
from tests.catalogues.sidecars import field, lists, sidecar

pytestmark = pytest.mark.slow

FOLDERS = ["a", "b", "b/deep"]
LABELS = ["sea", "wood", "unsure"]
CHANGING = {"open", "os.rename", "os.remove", "os.symlink", "os.mkdir", "os.rmdir", "os.chmod"}
picks = st.integers(0, 99)
folders = st.sampled_from(FOLDERS)
scopes = st.sampled_from(["", *FOLDERS])
models = st.integers(0, 2)


def label_of(photo, model):
    return LABELS[(zlib.crc32(Path(photo).read_bytes()) + model) % 3]


def packet_with(caption):
    packet = Packet()
    packet.set_text("dc:description", caption)
    return packet.to_bytes()


def words_in(data):
    return set(re.findall(rb"word-\d+-", data))


class Archive(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp()).resolve()
        self.archive = self.root / "photos"
        self.out = self.root / "sorted"
        self.count = 0
        self.withdrawn = set()  # words that the user has replaced where they wrote them
        self.typed = set()
        self.own_files = set()
        self.edited_in_place = set()
        self.is_unplugged = False

    @initialize(copy=st.sampled_from([True, True, False]))
    def start(self, copy):
        self.copy = copy
        for folder in FOLDERS * 2:
            self.add(folder)
        self.duplicate(0, "b")
        self.run("", 0, None)

    def word(self):
        self.count += 1
        return f"word-{self.count}-"

    def new_picture(self):
        buffer = io.BytesIO()
        Image.new("L", (8, 8)).save(buffer, "JPEG", xmp=packet_with(self.word()))
        return buffer.getvalue()

    def photos(self):
        return sorted(path for path in self.archive.rglob("*.jpg") if path.exists())

    def pick(self, number):
        """Return a photo that is a file of its own, and that no link but ours leads to."""
        targets = self.link_targets()
        real = [x for x in self.photos() if not x.is_symlink() and x not in targets]
        return real[number % len(real)] if real else None

    def every_photo(self):
        return [path for path in self.root.rglob("*.jpg") if path.exists()]

    def supersede_a_last_copy(self, photo):
        """A new caption replaces one that we copied, but not one typed in the catalogue."""
        if sidecar(photo).exists():
            self.withdrawn |= {field(photo, "dc:description").encode()} - self.typed

    def free_name(self, folder):
        if self.is_unplugged and folder != "a":
            folder = "a"
        (self.archive / folder).mkdir(parents=True, exist_ok=True)
        names = (self.archive / folder / f"{number}.jpg" for number in range(999))
        return next(x for x in names if not list(x.parent.glob(f"{x.stem}.*")))

    @rule(folder=folders)
    def add(self, folder):
        self.free_name(folder).write_bytes(self.new_picture())

    @rule(number=picks, folder=folders)
    def duplicate(self, number, folder):
        if photo := self.pick(number):
            shutil.copyfile(photo, self.free_name(folder))

    @rule(number=picks, folder=folders, with_sidecar=st.booleans())
    def move(self, number, folder, with_sidecar):
        if photo := self.pick(number):
            moved = photo.rename(self.free_name(folder))
            if with_sidecar and sidecar(photo).exists():
                sidecar(photo).rename(sidecar(moved))

    @rule(number=picks)
    def delete(self, number):
        if photo := self.pick(number):
            photo.unlink()

    @rule(number=picks, is_in_place=st.booleans())
    def edit_photo(self, number, is_in_place):
        if photo := self.pick(number):
            self.withdrawn |= words_in(photo.read_bytes())
            for twin in filter(photo.samefile, self.every_photo()):
                self.supersede_a_last_copy(twin)
                if is_in_place and not twin.is_symlink():
                    self.edited_in_place.add(twin)
            if not is_in_place:
                photo.unlink()
            photo.write_bytes(self.new_picture())

    @rule(number=picks, is_deleted=st.booleans())
    def edit_in_lightroom(self, number, is_deleted):
        if photo := self.pick(number):
            other = photo.with_suffix(".xmp")
            if is_deleted:
                other.unlink(missing_ok=True)
                return
            self.withdrawn |= words_in(other.read_bytes() if other.exists() else b"")
            self.supersede_a_last_copy(photo)
            other.write_bytes(packet_with(self.word()))

    @rule(number=picks, name=st.sampled_from(["dc:title", "dc:description", "dc:subject"]))
    def edit_in_the_catalogue(self, number, name):
        if photo := self.pick(number):
            packet = Packet(sidecar(photo).read_bytes() if sidecar(photo).exists() else None)
            if name != "dc:subject":
                packet.delete(name)
            word = self.word()
            self.typed.add(word.encode())
            packet.add(name, [word])
            sidecar(photo).write_bytes(packet.to_bytes())

    @rule(number=picks, is_in_place=st.booleans())
    def put_own_file_among_the_links(self, number, is_in_place):
        entries = sorted(x for x in self.out.glob("*/[!.]*.jpg") if x not in self.link_targets())
        if entries:
            path = entries[number % len(entries)]
            path = path if is_in_place else path.with_name(f"{self.count % 9}.jpg")
            if path not in self.link_targets():
                path.unlink(missing_ok=True)
                path.write_bytes(self.new_picture())
                self.own_files.add(path)

    @rule(link=st.sampled_from([os.link, os.symlink]), keeps_copies=st.booleans())
    def deduplicate(self, link, keeps_copies):
        copies = sorted(set(self.out.glob("*/*.jpg")) - self.own_files)
        first = {}
        for path in copies + self.photos() if keeps_copies else self.photos() + copies:
            if not path.is_symlink() and first.setdefault(path.read_bytes(), path) != path:
                master = first[path.read_bytes()]
                if path not in self.link_targets():
                    path.unlink()
                    link(master, path)

    @rule(leaves_mount_point=st.booleans())
    def unplug_or_plug_in(self, leaves_mount_point):
        drive = self.archive / "b"
        away = self.root / "away"
        if self.is_unplugged:
            with suppress(FileNotFoundError):
                drive.rmdir()
            away.rename(drive)
        else:
            drive.rename(away)
            if leaves_mount_point:
                drive.mkdir()
        self.is_unplugged = not self.is_unplugged

    @rule(scope=scopes, model=models, killed_at=st.none() | st.integers(0, 150))
    def run(self, scope, model, killed_at):
        self.checked(lambda: self.classify(scope, model), scope, killed_at)

    @rule(scope=scopes, killed_at=st.none() | st.integers(0, 30))
    def untag(self, scope, killed_at):
        if (self.archive / scope).exists():
            self.checked(lambda: remove_tags(self.archive / scope), scope, killed_at)

    def classify(self, scope, model):
        try:
            paths = find_images(self.archive / scope).paths
        except ScenesigError:
            return []
        labels = {path: label_of(path, model) for path in paths if os.path.exists(path)}
        rows = [row(x, y, "unsure" if y == "unsure" else "ok") for x, y in labels.items()]
        write_table(rows, self.root / "labels.csv", rows[0]._fields if rows else None)
        searched = self.archive / scope
        changes = link_into(rows, self.out, copy=self.copy, searched=searched, force=True)
        return changes + write_sidecars(rows, force=True)

    def link_targets(self):
        links = [
            x for x in self.root.rglob("*.jpg") if x.is_symlink() and self.out not in x.parents
        ]
        return {path.resolve() for path in links}

    def files(self):
        paths = (x for x in self.root.rglob("*") if x.is_file() and not x.name.startswith("."))
        return {path: path.read_bytes() for path in paths}

    def checked(self, job, scope, killed_at):
        before = self.files()
        entries = [x for x in read_record(self.out).files if os.path.lexists(x.path(self.out))]
        job() if killed_at is None else run_until_killed(job, killed_at)
        after = self.files()

        def pictures(files):
            return {data for path, data in files.items() if path.suffix == ".jpg"}

        def words(files):
            return words_in(b"".join(files.values()))

        assert pictures(before) <= pictures(after)
        assert words(before) - self.withdrawn <= words(after)
        for path, data in before.items():
            is_entry = self.out in path.parents and path not in self.own_files
            is_sidecar = path.name.endswith(".jpg.xmp") and self.archive / scope in path.parents
            if not (is_entry or is_sidecar or path.name == "labels.csv"):
                assert after.get(path) == data
        for entry in entries:
            source = Path(entry.source)
            if source.exists() and self.archive / scope not in source.parents:
                assert os.path.lexists(entry.path(self.out))

    def teardown(self):
        try:
            if self.count and sys.exception() is None:
                self.check_a_full_rerun()
        finally:
            shutil.rmtree(self.root)

    def check_a_full_rerun(self):
        if self.is_unplugged:
            self.unplug_or_plug_in(False)
        for folder in FOLDERS:  # an empty folder cannot be told from an absent drive
            self.add(folder)
        self.run("", 1, None)
        assert {change.action for change in self.classify("", 1)} <= {"keep"}
        needed = {x.resolve() for x in self.root.rglob("*") if x.is_symlink()}
        needed |= {path.with_name(f"{path.stem}-lock") for path in needed}
        assert [x.name for x in set(self.root.rglob(".*")) - needed] == [".scenesig-links.json"]

        contents = {photo.read_bytes() for photo in self.photos()}
        unmatched = [(label_of(x, 1), x.read_bytes()) for x in self.photos()]
        recorded = read_record(self.out).paths(self.out)
        for path in sorted(set(self.out.glob("*/[!.]*")) - self.own_files):
            if str(path) not in recorded:  # a hard link, which may now alone hold an edit
                assert path.resolve() in self.edited_in_place
                continue
            if (entry := (path.parent.name, path.read_bytes())) in unmatched:
                unmatched.remove(entry)
            else:
                holders = [x.resolve() for x in self.photos() if x.read_bytes() == entry[1]]
                is_last = entry[1] not in contents or all(self.out in x.parents for x in holders)
                assert not path.is_symlink()
                assert is_last or path in self.link_targets()
        assert unmatched == []

        for photo in self.photos():
            label = label_of(photo, 1)
            tags = [x for x in lists(photo)[2] if "Scene" in x] if sidecar(photo).exists() else []
            assert tags == ([] if label == "unsure" else [f"Scene/{label}"])
            if tags and field(photo, "scenesig:Created"):
                assert field(photo, "dc:description")


def run_until_killed(job, step):
    """Run in a child that dies, with no cleaning up, just before that change to a file."""
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    steps = iter(range(step))

    def die_in_time(event, arguments):
        is_reading = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in CHANGING and not is_reading and next(steps, None) is None:
            os._exit(0)

    try:
        sys.addaudithook(die_in_time)
        job()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


TestArchive = Archive.TestCase
TestArchive.settings = settings(
    max_examples=int(os.environ.get("ARCHIVE_LIVES", "60")),
    stateful_step_count=30,
    phases=[Phase.generate],
)

"""The real darktable, on a virtual screen and with a library of its own."""

import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

needs_darktable = pytest.mark.skipif(
    not all(map(shutil.which, ["darktable", "xvfb-run", "xdotool", "exiftool"])),
    reason="needs darktable, Xvfb, xdotool and ExifTool",
)


class Darktable:
    def __init__(self, home):
        self.home = home
        (home / "config").mkdir(parents=True)
        settings = "ui/show_welcome_screen=false\nperformance_configuration_version_completed=99\n"
        (home / "config/darktablerc").write_text(settings)

    def run(self, script, *, sidecars="never", check_sidecars=False, beside=":"):
        """Start it, run Lua and quit. `beside` is a shell command that shares its screen."""
        (self.home / "config/luarc").write_text(
            'local dt = require "darktable"\n'
            "dt.control.dispatch(function()\n"
            "  dt.control.sleep(1000)\n"
            f"  {script}\n"
            "  dt.control.sleep(1500)\n"
            '  dt.gui.action("global/quit", 0, "", "", 1)\n'
            "end)\n"
        )
        command = ["darktable", "--configdir", "config", "--cachedir", "cache", "--disable-opencl"]
        command += ["--conf", f"write_sidecar_files={sidecars}"]
        command += ["--conf", f"run_crawler_on_start={str(check_sidecars).upper()}"]
        on_screen = ["xvfb-run", "-a", "sh", "-c", f'({beside}) & exec "$@"', "sh", *command]
        # On a busy machine, its Lua and its main thread can deadlock before a window is shown.
        assert any(self._ends(on_screen, x) for x in (20, 40, 80)), "darktable hung three times"

    def _ends(self, command, seconds):
        environment = os.environ | {"HOME": str(self.home), "LANGUAGE": "en"}
        with subprocess.Popen(
            command, cwd=self.home, env=environment, start_new_session=True
        ) as process:
            try:
                assert process.wait(seconds) == 0
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                for lock in self.home.glob("config/*.lock"):
                    lock.unlink()
                return False
        return True

    def import_photos(self, photos, **options):
        self.run(" ".join(f"dt.database.import([==[{path}]==])" for path in photos), **options)

    def photos(self):
        """Return what its library says of each photo, by name."""
        with closing(sqlite3.connect(self.home / "config/library.db")) as library:
            library.execute("ATTACH ? AS data", [str(self.home / "config/data.db")])
            library.text_factory = lambda data: data.decode(errors="replace")
            facts = (
                "flags & 15, datetime_taken, round(latitude, 4), round(longitude, 4), orientation"
            )
            rows = library.execute(f"SELECT id, filename, {facts} FROM images").fetchall()
            return {name: _photo(library, number, *rest) for number, name, *rest in rows}


def _photo(library, number, stars, taken, latitude, longitude, orientation):
    def select(query):
        return library.execute(query, [number]).fetchall()

    tags = select("SELECT name FROM tagged_images JOIN data.tags ON tagid = id WHERE imgid = ?")
    return {
        "stars": stars,
        "taken": taken,
        "place": (latitude, longitude),
        "orientation": orientation,
        "texts": dict(select("SELECT key, value FROM meta_data WHERE id = ?")),
        "colours": sorted(select("SELECT color FROM color_labels WHERE imgid = ?")),
        "tags": {name for (name,) in tags if not name.startswith("darktable|")},
        "history": [name for (name,) in select("SELECT operation FROM history WHERE imgid = ?")],
    }

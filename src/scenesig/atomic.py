"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scenesig.errors import OutputError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(target: StrPath) -> Iterator[Path]:
    """Yield an empty file beside `target`, which takes its place if the block succeeds."""
    final = Path(os.path.realpath(target))
    # Hidden, so that no walk finds it; the same ending, for writers that go by it.
    temporary = final.with_name(f".scenesig-{secrets.token_hex(6)}{final.suffix}")
    try:
        if final.exists() and not final.is_file():
            raise OutputError(f"cannot write {target}: it is not an ordinary file")
        temporary.touch(exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(OSError):  # there is no earlier file, or the drive has no permissions
            shutil.copymode(final, temporary)
        temporary.replace(final)
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()

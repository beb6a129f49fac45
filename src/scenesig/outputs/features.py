"""Features as a NumPy archive, written without holding them in memory."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable

import numpy as np

from scenesig.arrays import Floats
from scenesig.files.guard import guarded
from scenesig.files.kinds import Kind
from scenesig.files.paths import StrPath


def write_features(
    rows: Iterable[tuple[str, Floats]], path: StrPath, names: Iterable[str], *, force: bool = False
) -> None:
    """Write the arrays `paths`, `features` and `feature_names`, none of them pickled."""
    columns = np.array(list(names), dtype=str)
    paths: list[str] = []
    with (
        guarded(path, Kind.FEATURES, force=force, sources=paths) as temporary,
        tempfile.TemporaryFile(dir=temporary.parent) as spool,
    ):
        # The array's header holds the number of rows, which is known only at the end.
        for image, features in rows:
            paths.append(image)
            spool.write(features.astype("<f4").tobytes())
        spool.seek(0)
        header = {"descr": "<f4", "fortran_order": False, "shape": (len(paths), len(columns))}
        with zipfile.ZipFile(temporary, "w") as archive:
            with archive.open("features.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array_header_1_0(member, header)
                shutil.copyfileobj(spool, member)
            for name, array in [("paths", np.array(paths, dtype=str)), ("feature_names", columns)]:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

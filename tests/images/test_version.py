"""Stored features are known by `READER_VERSION`, so a file's pixels may change only with it."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from scenesig.images.inputs import as_picture
from scenesig.images.reader import READER_VERSION
from tests.images.forms import FORMS, LOSSY, PHOTO, PIXELS, encode, tiff
from tests.images.frames import FRAMES
from tests.images.previews import PREVIEWS, multi_picture

RECORD = Path(__file__).parents[1] / "fixtures" / f"reader-{READER_VERSION}.json"


def files():
    """Yield each name, its bytes, and how far another release of its encoder may move it."""
    for name, (make, loss) in FORMS.items():
        yield name, make(), 0.004 if loss == LOSSY else 0.0005
    for name, frame in FRAMES.items():
        yield name, encode(frame(PHOTO), "PNG"), 0.0005
    yield "large", encode(PHOTO.resize((1100, 1030), Image.NEAREST), "PNG"), 0.0005
    yield "preview", multi_picture(PREVIEWS["true"]), 0.004
    holed = np.where(np.indices(PIXELS.shape)[1] < 70, 0, PIXELS).astype("u1")
    yield "hole", tiff(holed, extratags=[(42113, "s", 0, "0")]), 0.0005


def summary(data, path):
    path.write_bytes(data)
    pixels = as_picture(path).rgb().astype(float)
    detail = abs(np.diff(pixels, axis=1)).mean()
    figures = [*pixels.mean(axis=(0, 1)), pixels[:60, :60].mean(), pixels.std(), detail]
    return [*pixels.shape[:2], *np.round(figures, 4).tolist()]


def test_pixels_are_those_on_record_for_this_version(tmp_path):
    """If this fails, raise the version and run `python -m tests.images.test_version`."""
    recorded = json.loads(RECORD.read_text())
    for name, data, tolerance in files():
        found = summary(data, tmp_path / "photo.jpg")
        np.testing.assert_allclose(found, recorded[name], atol=tolerance, err_msg=name)


if __name__ == "__main__":
    import tempfile

    with tempfile.TemporaryDirectory() as folder, RECORD.open("x") as record:
        rows = ((name, summary(data, Path(folder, "photo.jpg"))) for name, data, _ in files())
        record.write("{\n" + ",\n".join(f'"{name}": {row}' for name, row in rows) + "\n}\n")

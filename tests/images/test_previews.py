"""A preview stands in for its picture only if it is large enough, and is the same picture."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from scenesig.images.reader import read_picture
from tests.images.forms import encode
from tests.images.previews import LARGE, PREVIEWS, multi_picture

REDUCED = 288, 384  # what the picture itself gives


def shape_read(data, tmp_path, loss=0.03):
    (tmp_path / "photo.jpg").write_bytes(data)
    picture = read_picture(tmp_path / "photo.jpg")
    assert picture.size == (1152, 1536)
    expected = np.asarray(LARGE.resize(picture.pixels.shape[1::-1], Image.BOX)) / 255
    assert abs(picture.rgb() - expected).mean() < loss
    return picture.pixels.shape[:2]


@pytest.mark.parametrize("kind", PREVIEWS)
def test_a_cameras_preview(kind, tmp_path):
    expected = (240, 320) if kind == "true" else REDUCED
    assert shape_read(multi_picture(PREVIEWS[kind]), tmp_path) == expected


@pytest.mark.parametrize("layout", [{"tile": (128, 128)}, {"rowsperstrip": 4}])
@pytest.mark.parametrize("kind", [*PREVIEWS, "nearest"])
def test_a_tiffs_overview(kind, layout, tmp_path):
    overview = PREVIEWS.get(kind, LARGE.resize((320, 240), Image.NEAREST))
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(np.asarray(LARGE), compression="zstd", **layout)
        writer.write(np.asarray(overview), subfiletype=1)
    assert shape_read(buffer.getvalue(), tmp_path) == ((240, 320) if kind == "true" else REDUCED)


@pytest.mark.parametrize(("side", "expected"), [(320, (240, 320)), (160, REDUCED)])
def test_a_heics_thumbnail(side, expected, tmp_path):
    data = encode(LARGE, "HEIC", thumbnails=[side], enc_params={"preset": "ultrafast"})
    # libheif makes its thumbnails of the nearest pixels, and so keeps the grain.
    assert shape_read(data, tmp_path, loss=0.05) == expected


@pytest.mark.parametrize("levels", [1, 6])
def test_a_jpeg_2000_of_odd_size_is_decoded_at_a_coarser_level(levels, tmp_path):
    odd = LARGE.crop((0, 0, 1025, 1029))
    odd.save(tmp_path / "a.jp2", num_resolutions=levels, quality_layers=[20])
    expected = np.asarray(odd.reduce(4)) / 255
    assert abs(read_picture(tmp_path / "a.jp2").rgb() - expected).mean() < 0.04

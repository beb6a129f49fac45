import numpy as np
import pytest
from PIL import Image, ImageOps

from scenesig.descriptors import Scene
from scenesig.images.inputs import as_picture
from tests.images.forms import PHOTO, PIXELS, encode, tiff
from tests.images.frames import FRAMES


@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_is_cut_off_however_the_image_is_given(frame, tmp_path):
    framed = FRAMES[frame](PHOTO)
    (tmp_path / "a.jpg").write_bytes(encode(framed, "JPEG", quality=85))
    for image in (tmp_path / "a.jpg", framed, np.asarray(framed)):
        lost = np.subtract(PIXELS.shape[:2], as_picture(image).size)
        assert 0 <= lost.min() <= lost.max() <= 12


def test_a_white_sky_within_a_margin_stays():
    pixels = PIXELS.copy()
    pixels[:60] = 255
    assert as_picture(ImageOps.expand(Image.fromarray(pixels), 15, "white")).size[0] > 215


def scenes_without_a_frame():
    sky, night, shape = PIXELS.copy(), np.zeros_like(PIXELS), np.zeros_like(PIXELS)
    sky[:70] = 255
    down, along = np.indices(PIXELS.shape[:2])
    is_lit = (down > 100 + 30 * np.sin(along / 20)) & (down < 170 + 25 * np.cos(along / 13))
    night[is_lit] = PIXELS[is_lit]
    shape[50:170, 60:200] = 200
    fading = np.hypot(down - 112, along - 128)[..., None] / 115
    return [sky, night, shape, (PIXELS * (1 - fading).clip(0)).astype("u1")]


@pytest.mark.parametrize("pixels", scenes_without_a_frame())
def test_a_plain_edge_of_the_scene_itself_is_not_a_frame(pixels):
    assert as_picture(pixels).size == PIXELS.shape[:2]


def test_a_map_is_never_trimmed(tmp_path):
    framed = np.asarray(FRAMES["bars"](PHOTO))
    (tmp_path / "a.tif").write_bytes(tiff(framed, extratags=[(33550, "d", 3, (1, 1, 0))]))
    assert as_picture(tmp_path / "a.tif").size == framed.shape[:2]
    assert not np.allclose(*Scene().transform([tmp_path / "a.tif", framed]), atol=0.01)

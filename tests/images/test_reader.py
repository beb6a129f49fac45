import importlib.util
import io
import shutil
import struct
import warnings
import zlib

import imagecodecs
import numpy as np
import pylibjxl
import pytest
import rawpy
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from scenesig import Extractor, SceneClassifier, UnreadableImage, read_image
from scenesig.descriptors import Scene
from scenesig.images.resize import resize
from scenesig.images.walk import find_images
from scenesig.workflows import extract, train
from tests.images.forms import (
    CLEAN,
    FORMS,
    GREY,
    PHOTO,
    PIXELS,
    STORED,
    deep,
    dng,
    encode,
    in_space,
    linear,
    profile,
    profiled,
    tiff,
)
from tests.shared import SHARED, needs_shared

GEOREFERENCED = [(33550, "d", 3, (1, 1, 0))]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")

    def save(data, name="photo.JPG"):  # the ending is wrong for most, on purpose
        (folder / name).write_bytes(data)
        return folder / name

    return save


def refusal(path, **options):
    with pytest.raises(UnreadableImage) as caught:
        read_image(path, **options)
    assert str(path) in str(caught.value)
    return caught.value


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reads_as_the_clean_photo(form, saved):
    make, loss = FORMS[form]
    path = saved(make())
    pixels = read_image(path)
    assert (pixels.shape, pixels.dtype) == (CLEAN.shape, np.float32)
    assert abs(pixels - CLEAN).mean() < loss


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gets_the_label_of_the_clean_photo(form, saved, model_file):
    make, _ = FORMS[form]
    path = saved(make())
    assert SceneClassifier.load(model_file).predict([path, PHOTO]).tolist() == ["city", "city"]


@pytest.mark.parametrize("space", ["Display P3", "Adobe RGB"])
def test_strong_colours_are_converted_by_their_profile(space, saved):
    colours = np.array([[[0.9, 0.2, 0.2], [0.2, 0.9, 0.2], [0.2, 0.2, 0.9]]])
    data = profiled(space, clean=colours)
    assert abs(np.asarray(Image.open(io.BytesIO(data))) / 255 - colours).max() > 0.1
    np.testing.assert_allclose(read_image(saved(data)), colours, atol=0.02)


@pytest.mark.parametrize("hidden", [0, 200])
@pytest.mark.parametrize("kind", ["RGBA", "LA", "palette", "colour key", "TIFF", "16-bit key"])
def test_transparency_is_shown_on_white_whatever_it_hides(kind, hidden, saved):
    grey = np.array([[hidden, 102]], "u1")
    rgba = np.dstack([grey, grey, grey, np.array([[0, 255]], "u1")])
    data = {
        "RGBA": lambda: encode(Image.fromarray(rgba), "PNG"),
        "LA": lambda: encode(Image.fromarray(rgba[..., 2:]), "PNG"),
        "palette": lambda: encode(Image.fromarray(grey).convert("P"), "PNG", transparency=hidden),
        "colour key": lambda: encode(Image.fromarray(grey), "PNG", transparency=hidden),
        "TIFF": lambda: encode(Image.fromarray(rgba), "TIFF"),
        "16-bit key": lambda: encode(
            Image.fromarray(grey * np.uint16(257)), "PNG", transparency=257 * hidden
        ),
    }[kind]()
    np.testing.assert_allclose(read_image(saved(data)), [[[1] * 3, [0.4] * 3]], atol=1e-6)


@pytest.mark.parametrize("mode", ["1", "P"])
@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_packed_pixels_are_expanded_before_they_are_reduced(mode, kind, saved):
    board = Image.fromarray((np.indices((64, 64)).sum(axis=0) % 2 * 255).astype("u1"))
    reduced = read_image(saved(encode(board.convert(mode), kind)), side=16)
    np.testing.assert_allclose(reduced, np.full((16, 16, 3), 0.5), atol=0.01)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "white is zero"])
def test_16_bit_grey_reads_as_8_bit(kind, saved):
    wide = GREY * np.uint16(257)
    inverted = tiff(65535 - wide, photometric="miniswhite")
    data = inverted if kind == "white is zero" else encode(Image.fromarray(wide), kind)
    np.testing.assert_allclose(read_image(saved(data))[..., 1], GREY / 255, atol=1e-6)


@pytest.mark.parametrize("values", [deep(12), (4095 * CLEAN).astype("f4"), deep(12).astype("i2")])
def test_measurements_are_stretched_only_by_a_given_range(values, saved):
    path = saved(tiff(values, photometric="rgb"))
    assert "value_range=" in refusal(path).detail
    np.testing.assert_allclose(read_image(path, value_range=(0, 4095)), CLEAN, atol=1e-3)
    assert refusal(path, value_range=(0, 1)).reason == "outside the value range"
    dark = saved(tiff((values / 10).astype(values.dtype), photometric="rgb"))
    np.testing.assert_allclose(read_image(dark, value_range=(0, 4095)), CLEAN / 10, atol=1e-3)


def test_many_bands_need_a_choice(saved):
    bands = np.dstack([GREY, PIXELS[..., ::-1], GREY, GREY])
    path = saved(tiff(bands, photometric="minisblack", planarconfig="contig"))
    assert "it has 6 bands" in refusal(path).detail
    assert refusal(path, bands=(7,)).reason == "no such band"
    np.testing.assert_allclose(read_image(path, bands=(4, 3, 2)), CLEAN, atol=1e-6)
    np.testing.assert_allclose(read_image(path, bands=(1,))[..., 2], GREY / 255, atol=1e-6)


@pytest.mark.parametrize("kind", ["GeoTIFF", "PNG"])
def test_a_band_choice_wins_over_a_band_marked_as_alpha(kind, saved):
    bands = np.dstack([PIXELS, GREY // 4])
    geotiff = tiff(bands, extrasamples=["unassalpha"], extratags=GEOREFERENCED)
    assert "looks like data" in refusal(saved(geotiff)).detail
    path = saved(geotiff if kind == "GeoTIFF" else encode(Image.fromarray(bands), "PNG"))
    np.testing.assert_allclose(read_image(path, bands=(1, 2, 3)), CLEAN, atol=1e-6)
    np.testing.assert_allclose(read_image(path, bands=(4, 1, 2)), bands[..., [3, 0, 1]] / 255, 1e-6)


RAMP = np.tile(np.linspace(0.4, 0.8, 128, dtype="f4"), (128, 1))
each_marker = pytest.mark.parametrize("marker", ["nan", "nodata", "alpha"])


def ramp_with_hole(hole, marker):
    if marker == "alpha":
        layers = np.dstack([np.where(hole, 0, RAMP), ~hole]).astype("f4")
        options = {"photometric": "minisblack", "extrasamples": ["unassalpha"]}
        return tiff(layers, extratags=GEOREFERENCED, **options)
    values = np.where(hole, np.nan if marker == "nan" else -9999, RAMP).astype("f4")
    return tiff(values, extratags=[(42113, "s", 0, "-9999")] * (marker == "nodata"))


@each_marker
def test_holes_are_filled_without_an_edge(marker, saved):
    down, along = np.indices(RAMP.shape)
    filled = read_image(saved(ramp_with_hole(down + along < 80, marker)))[..., 0]
    np.testing.assert_allclose(filled[down + along >= 80], RAMP[down + along >= 80], atol=1e-6)
    assert max(abs(np.diff(filled, axis=axis)).max() for axis in (0, 1)) < 0.015


@each_marker
def test_a_mostly_empty_tile_is_skipped(marker, saved):
    _, along = np.indices(RAMP.shape)
    assert "75% of it is nodata" in refusal(saved(ramp_with_hole(along >= 32, marker))).detail


def test_a_preview_page_is_passed_over(saved):
    buffer = io.BytesIO()
    with tifffile.TiffWriter(buffer) as writer:
        writer.write(PIXELS[::8, ::8], subfiletype=1)
        writer.write(PIXELS)
    np.testing.assert_allclose(read_image(saved(buffer.getvalue())), CLEAN, atol=1e-6)


@pytest.mark.parametrize("space", ["Adobe RGB", "Display P3"])
def test_the_profile_of_a_lossless_jpeg_xl_is_applied(space, saved):
    pixels = np.rint(255 * in_space(space)).astype("u1")
    data = pylibjxl.encode(pixels, lossless=True, icc=profile(space))
    np.testing.assert_array_equal(read_image(saved(data)), read_image(saved(profiled(space))))


def test_a_raw_whose_preview_has_an_unknown_codec_is_developed(saved, monkeypatch):
    class WithH265Preview(rawpy.RawPy):
        def extract_thumb(self):
            raise NotImplementedError("thumb type: 4")

    monkeypatch.setattr(rawpy, "RawPy", WithH265Preview)
    developed = read_image(saved(dng(PIXELS[::-1])), side=200)
    assert np.corrcoef(developed.ravel(), PIXELS.ravel())[0, 1] > 0.9


def test_camera_raw_gives_its_preview_or_is_developed_where_that_is_small(saved):
    upside_down = PIXELS[::-1, ::-1]
    assert abs(read_image(saved(dng(upside_down)), side=200) - upside_down / 255).mean() < 0.02
    developed = read_image(saved(dng(orientation=3), "a.NEF"), side=200)
    assert np.corrcoef(developed.ravel(), upside_down.ravel())[0, 1] > 0.9
    assert "LibRaw" in refusal(saved(b"FUJIFILMCCD-RAW " + bytes(999))).detail


@pytest.mark.parametrize("value_range", [None, (0, 3000)])
def test_a_profile_says_what_white_is_in_a_dark_or_float_photo(value_range, saved):
    dark = saved(tiff(deep(16) // 5, iccprofile=imagecodecs.cms_profile("srgb")))
    np.testing.assert_allclose(read_image(dark, value_range=value_range), CLEAN / 5, atol=1e-3)
    bright = linear().astype("f4")
    bright[0, 0] = 3
    path = saved(tiff(bright, photometric="rgb", iccprofile=profile("sRGB", gamma=1)))
    assert abs(read_image(path, value_range=value_range) - CLEAN).mean() < 0.002


@pytest.mark.parametrize("kind", ["PNG", "JPEG 2000", "PPM"])
def test_sensor_values_need_a_range_in_every_format(kind, saved):
    path = saved(
        {
            "PNG": imagecodecs.png_encode(deep(12)),
            "JPEG 2000": imagecodecs.jpeg2k_encode(deep(12), codecformat="jp2"),
            "PPM": b"P6 256 224 65535\n" + deep(12).astype(">u2").tobytes(),
        }[kind]
    )
    assert refusal(path).reason == "needs a value range"
    np.testing.assert_allclose(read_image(path, value_range=(0, 4095)), CLEAN, atol=1e-3)


@pytest.mark.parametrize("white", [0.4095, 4095])
def test_stored_numbers_are_converted_to_their_physical_values(white, saved):
    items = [
        f'<Item name="{name}" sample="{band}">{value}</Item>'
        for name, value in [("SCALE", 1e-4), ("OFFSET", -0.1)]
        for band in range(3)
    ]
    path = saved(tiff(deep(12) + 1000, extratags=[(42112, "s", 0, "".join(items))]))
    np.testing.assert_allclose(read_image(path, value_range=(0, white)), CLEAN, atol=1e-3)


@pytest.mark.parametrize("text", ["-3.40282e+38", "-3.402823e+038", "-3,4028234663852886e+38"])
def test_nodata_is_read_in_every_spelling(text, saved):
    values = np.full((64, 64), np.finfo("f4").min)
    values[:16] = 0.5
    assert "75% of it" in refusal(saved(tiff(values, extratags=[(42113, "s", 0, text)]))).detail


@pytest.mark.parametrize("is_internal", [True, False])
def test_what_gdal_masks_is_filled_with_mirrored_texture(is_internal, tmp_path):
    import rasterio

    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 5, 0, -1, 5)}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal),
        rasterio.open(
            tmp_path / "a.tif", "w", "GTiff", 256, 224, 3, dtype="uint8", **place
        ) as tile,
    ):
        tile.write(np.moveaxis(PIXELS, -1, 0))
        tile.write_mask(np.indices(GREY.shape)[1] >= 90)
    expected = np.hstack([CLEAN[:, 180:90:-1], CLEAN[:, 90:]])
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "own", "stated"),
    [("PNG", 1, 6), ("JPEG", 6, 6), ("JPEG", 6, 1), ("HEIC", 6, 6), ("HEIC", 8, 3)],
)
def test_a_sidecars_orientation_takes_the_place_of_the_files(kind, own, stated, tmp_path):
    exif = Image.Exif()
    exif[274] = own
    stored = Image.fromarray(STORED[stated](PIXELS))
    (tmp_path / "a.jpg").write_bytes(encode(stored, kind, exif=exif.tobytes(), quality=95))
    (tmp_path / "a.jpg.xmp").write_text(f"<tiff:Orientation>{stated}</tiff:Orientation>")
    assert abs(read_image(tmp_path / "a.jpg") - CLEAN).mean() < 0.02


def test_in_the_index_each_copy_follows_its_own_sidecar(tmp_path):
    for name in ("a.png", "b.png"):
        PHOTO.save(tmp_path / name)
    expected = Scene().transform([PHOTO, PHOTO.rotate(180)])
    with Extractor(0, index=tmp_path / ".index") as extractor:
        for orientation in (1, 3, 3, 1):
            (tmp_path / "b.png.xmp").write_text(f'<x tiff:Orientation="{orientation}"/>')
            features = [row for _, row in extract(tmp_path, "scene", extractor=extractor)]
            np.testing.assert_allclose(features, expected[[0, orientation // 3]], atol=1e-4)


def test_one_dark_example_sets_no_range(examples, tmp_path):
    folder = shutil.copytree(examples, tmp_path / "examples")
    (folder / "city/night.tif").write_bytes(tiff(deep(12)))
    assert train(folder, "colour").examples.reading.value_range is None


@pytest.mark.parametrize(("extra", "form"), [("heic", "PQ HEIC"), ("raw", "DNG")])
def test_a_missing_codec_names_the_extra(extra, form, saved, monkeypatch):
    path = saved(FORMS[form][0]())
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert f'pip install ".[{extra}]"' in refusal(path).detail


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP", "AVIF", "HEIC"])
def test_a_truncated_file_is_refused_even_if_pillow_was_told_to_fill_it(kind, saved, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = encode(PHOTO, kind)
    assert refusal(saved(data[: len(data) * 3 // 4])).reason in ("truncated file", "damaged file")
    assert ImageFile.LOAD_TRUNCATED_IMAGES is True


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize(
    "tail",
    [b"\xff\xd9", bytes(50_000), b"\xff\xd9video" + encode(PHOTO, "JPEG", progressive=True)],
    ids=["closed", "zeros", "trailer"],
)
def test_a_truncated_jpeg_in_disguise_is_refused(tail, progressive, saved):
    data = encode(PHOTO, "JPEG", progressive=progressive)
    for cut in (len(data) // 10, len(data) // 2):
        assert refusal(saved(data[:cut] + tail)).reason == "truncated file"


def test_a_jpeg_that_really_ends_in_grey_is_read(saved):
    framed = np.pad(PIXELS, ((0, 64), (0, 0), (0, 0)), constant_values=128)
    pixels = read_image(saved(encode(Image.fromarray(framed), "JPEG", quality=95)))
    assert abs(pixels - framed / 255).mean() < 0.02


def test_what_is_no_image_is_refused_with_its_reason(saved, tmp_path):
    assert refusal(saved(b"")).reason == "empty file"
    assert refusal(saved(b"<html>not found</html>")).reason == "unsupported format"
    assert refusal(tmp_path / "missing.jpg").reason == "cannot be opened"
    assert refusal(tmp_path).reason == "not an ordinary file"


def test_a_header_that_claims_an_absurd_size_is_refused(saved):
    png = bytearray(encode(PHOTO, "PNG"))
    png[16:24] = struct.pack(">II", 100_000, 100_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    jpeg = bytearray(encode(PHOTO, "JPEG", progressive=True))
    at = jpeg.index(b"\xff\xc2") + 5
    jpeg[at : at + 4] = struct.pack(">HH", 65_000, 65_000)
    deep_tiff = io.BytesIO(tiff(deep(16)))
    with tifffile.TiffFile(deep_tiff, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages.first.tags[tag].overwrite(60_000)
    for data in (png, jpeg, deep_tiff.getvalue()):
        assert refusal(saved(bytes(data)), side=256).reason == "too large"


def test_a_panorama_is_read_whole_without_changing_pillows_limits(saved):
    before = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, list(warnings.filters)
    path = saved(encode(Image.fromarray(GREY).resize((21_000, 10_500), Image.NEAREST), "JPEG"))
    pixels = read_image(path, side=256)
    assert pixels.shape == (329, 657, 3)
    assert abs(resize(pixels, GREY.shape)[..., 0] - GREY / 255).mean() < 0.02
    assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, warnings.filters) == before


def test_the_default_recipe_sees_both_ends_of_a_panorama():
    wide = np.tile(PIXELS, (1, 8, 1))
    left = wide.copy()
    right = wide.copy()
    left[:, :256] = right[:, -256:] = 0
    whole, *changed = Scene().transform([wide, left, right])
    assert (abs(changed - whole).max(axis=1) > 0.1).all()


@given(
    st.integers(1, 90),
    st.integers(1, 90),
    st.sampled_from(["1", "L", "P", "RGB", "RGBA", "LA", "CMYK"]),
    st.sampled_from([None, 1, 7, 32]),
)
def test_any_small_image_reads_as_pillow_shows_it(saved, rows, columns, mode, side):
    image = PHOTO.resize((columns, rows)).convert(mode)
    path = saved(encode(image, "TIFF" if mode == "CMYK" else "PNG"))
    factor = max(f for f in 2 ** np.arange(7) if f == 1 or min(rows, columns) // f >= (side or 99))
    expected = np.asarray(image.convert("RGB").reduce(int(factor))) / 255
    np.testing.assert_allclose(read_image(path, side=side), expected, atol=0.005)
    assert np.isfinite(Scene().transform([path])).all()


@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 70), st.integers(1, 70))
def test_resizing_equals_pillows_bilinear_filter(rows, columns, new_rows, new_columns):
    values = np.random.default_rng(0).random((rows, columns, 3), "f4")
    expected = Image.fromarray(values[..., 1]).resize((new_columns, new_rows), Image.BILINEAR)
    np.testing.assert_allclose(resize(values, (new_rows, new_columns))[..., 1], expected, 0, 1e-6)
    np.testing.assert_allclose(resize(values[..., 1], (new_rows, new_columns)), expected, 0, 1e-6)


@given(st.sampled_from(sorted(FORMS)[::5]), st.integers(0, 2**32))
def test_damaged_bytes_give_a_picture_or_a_reason(saved, form, seed):
    rng = np.random.default_rng(seed)
    data = np.frombuffer(FORMS[form][0](), "u1").copy()
    data[rng.integers(0, 300, 3)] = rng.integers(0, 256, 3)
    try:
        outcome = np.isfinite(read_image(saved(data.tobytes()), side=64)).all()
    except UnreadableImage as problem:
        outcome = bool(problem.reason)
    assert outcome


@needs_shared
def test_real_samples_are_read_unless_corrupt_or_in_need_of_a_range():
    skipped = {}
    for path in find_images(SHARED / "formats").paths:
        try:
            assert np.isfinite(Scene().transform([path])).all()
        except UnreadableImage as problem:
            skipped[path.rpartition("/")[2]] = problem.reason
    others = {name: reason for name, reason in skipped.items() if not name.startswith("x")}
    assert set(others.values()) == {"needs a value range"}, others
    assert len(others) <= 8


@needs_shared
def test_real_samples_of_each_orientation_read_alike():
    folder = SHARED / "formats" / "exif-orientation"
    upright, *others = map(read_image, find_images(folder).paths)
    assert len(others) == 7
    assert max(abs(other - upright).mean() for other in others) < 0.02


@pytest.mark.parametrize("size", [(5_000_000, 1), (3, 65_537), (80_000, 300)])
def test_a_strip_past_the_limit_is_refused_by_name(size, tmp_path):
    Image.new("1", size).save(tmp_path / "strip.png")
    with pytest.raises(UnreadableImage, match=r"too long and thin.*strip\.png"):
        read_image(tmp_path / "strip.png")


@pytest.mark.parametrize("shape", [(2, 9000), (9000, 2), (200, 5000)])
def test_a_strip_is_resized_as_pillow_does_it(shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    expected = Image.fromarray(values).resize((32, 32), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resize(values, (32, 32)), np.asarray(expected), atol=1e-5)

"""A pixel model in the model file. Its head on windows, if it has one, is stored as any head is."""

from typing import Any

from scenesig.geo.context import Spectrum
from scenesig.images.options import Reading
from scenesig.labels.names import DEFAULT_GROUP
from scenesig.learning.pixels import PixelScorer
from scenesig.model import model_file
from scenesig.model.classifier import SceneClassifier
from scenesig.model.measurement import Measurement
from scenesig.model.pixel_model import WINDOW, PixelModel, WindowView
from scenesig.paths import StrPath

# Before the names of their arrays.
_SPECTRUM, _BY_SPECTRUM, _BY_CONTEXT = "spectrum.", "by_spectrum.", "by_context."


def save_pixel_model(model: PixelModel, path: StrPath, *, force: bool = False) -> None:
    """Write a model. Without `force`, it replaces only an unedited model of ours."""
    header: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    if model.windows:
        view, head = model.windows
        reading = Reading(view.colours, view.value_range)
        title = view.descriptor.title()
        measurement = Measurement(
            view.descriptor, title, reading, (WINDOW, WINDOW), model.resolution
        )
        header, arrays = model_file.stored_parts(measurement, head, DEFAULT_GROUP)
    header |= {
        "categories": model.categories,
        "ground_resolution": model.resolution,
        "band_layout": model.layout,
        "codes": model.codes,
        "pixels": {"inverse_temperature": model.inverse_temperature},
    }
    arrays |= model_file.arrays_of(model.spectrum, _SPECTRUM)
    arrays |= model_file.arrays_of(model.by_spectrum, _BY_SPECTRUM)
    arrays |= model_file.arrays_of(model.by_context, _BY_CONTEXT)
    model_file.write_parts(header, arrays, path, force=force)


def load_map_model(path: StrPath) -> PixelModel | SceneClassifier:
    """Read a model of either kind that `map_raster` takes."""
    with model_file.reading_parts(path) as (header, arrays):
        if "pixels" in header:
            return _pixel_model(header, arrays)
    return SceneClassifier.load(path)


def _pixel_model(header: dict[str, Any], arrays: dict[str, Any]) -> PixelModel:
    categories = list(map(str, header["categories"]))
    layout = model_file.band_layout(header)
    if layout is None:
        raise ValueError("it names no bands")
    sizes = {"categories": len(categories), "bands": len(layout.names)}
    spectrum = model_file.checked(Spectrum, model_file.taken(arrays, _SPECTRUM), sizes)
    widths = {_BY_SPECTRUM: len(spectrum.axes), _BY_CONTEXT: sum(spectrum.block_sizes())}
    by_spectrum, by_context = (
        model_file.checked(PixelScorer, model_file.taken(arrays, name), sizes | {"measures": width})
        for name, width in widths.items()
    )
    windows = None
    if arrays:
        measurement, head = model_file.measurement_and_head(header, arrays)
        low, high = measurement.reading.value_range or (0, 1)
        windows = WindowView(measurement.image_descriptor(), layout.colours, (low, high)), head
    return PixelModel(
        categories,
        layout,
        model_file.ground_resolution(header),
        spectrum,
        by_spectrum,
        by_context,
        float(header["pixels"]["inverse_temperature"]),
        windows,
        model_file.class_codes(header),
    )

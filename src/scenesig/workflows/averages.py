"""Each category's mean power spectrum, and its mean TOSS and FOSS surfaces."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.pictures import map_pictures
from scenesig.descriptors.high_order import SIDE
from scenesig.descriptors.tiles import without_mean
from scenesig.errors import InputError
from scenesig.files.paths import Paths, path_list
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import Picture
from scenesig.images.walk import find_images, is_litter
from scenesig.transforms import foss, log_polar, toss
from scenesig.workflows.gathering import gather_decisions

__all__ = ["mean_power_spectra", "mean_surfaces"]

Means = dict[str, NDArray[np.float64]]


def mean_power_spectra(
    examples: Paths | Mapping[str, str],
    *,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Means:
    """Return, by category, the mean power spectrum of the windowed central square.

    Each is 256 x 256, with zero frequency at (128, 128). `examples` are as for `train`, or are
    labels by path. A folder without sub-folders is one category.
    """
    return _means(_power_spectrum, examples, reading, extractor)


def mean_surfaces(
    examples: Paths | Mapping[str, str],
    *,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Means:
    """Return, by category, the mean centred TOSS and FOSS of log-polar images: (2, 257, 257)."""
    return _means(_surfaces, examples, reading, extractor)


def labelled_files(sources: Paths, encoding: str | None = None) -> dict[str, str]:
    """Return each file's category."""
    labels: dict[str, str] = {}
    for source in path_list(sources):
        if os.path.isdir(source) and not any(
            entry.is_dir() and not is_litter(entry.name) for entry in os.scandir(source)
        ):
            name = os.path.basename(os.path.abspath(source))
            labels |= dict.fromkeys(find_images(source).paths, name)
        else:
            with Extractor(jobs=0) as inline:
                labels.update(
                    gather_decisions(source, encoding=encoding, extractor=inline).to_learn()
                )
    return labels


def _means(
    measure: Callable[[Picture], NDArray[Any]],
    examples: Paths | Mapping[str, str],
    reading: Reading,
    extractor: Extractor | None,
) -> Means:
    labels = examples if isinstance(examples, Mapping) else labelled_files(examples)
    sums = Means()
    counts = Counter[str]()
    with extractor_or_new(extractor) as extractor:
        for path, values in map_pictures(measure, list(labels), reading, extractor, "Averaging"):
            sums[labels[path]] = sums.get(labels[path], 0.0) + values.astype(float)
            counts[labels[path]] += 1
    if not sums:
        raise InputError("none of these images can be read; scenesig extract says why")
    return {label: sums[label] / counts[label] for label in sorted(sums)}


def _power_spectrum(picture: Picture) -> NDArray[Any]:
    square = without_mean(picture.grey_view(SIDE, picture.squares()[0]))
    window = np.outer(np.hanning(SIDE), np.hanning(SIDE))
    power: NDArray[Any] = abs(np.fft.fftshift(np.fft.fft2(square * window))) ** 2
    return np.asarray(power / np.sum(window**2), np.float32)


def _surfaces(picture: Picture) -> NDArray[Any]:
    image = without_mean(log_polar(picture.grey_view(SIDE).astype(float)))
    return np.stack([toss(image, centred=True), foss(image, centred=True)]).astype(np.float32)

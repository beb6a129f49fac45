"""A raster's window as a source of a picture."""

import os
from dataclasses import dataclass
from functools import partial

from scenesig.arrays import Doubles
from scenesig.errors import InputError, UnreadableImage
from scenesig.geo.raster import Raster, Window
from scenesig.images.gdal import open_raster
from scenesig.images.options import AS_STORED
from scenesig.images.picture import Picture
from scenesig.images.samples import NEEDS_RANGE
from scenesig.images.sources import ImageInfo, Loading, Source

# GDAL makes overviews of nearest neighbours, which alters the texture.
_open_for_pixels = partial(open_raster, OVERVIEW_LEVEL="NONE")


@dataclass(frozen=True)
class WindowSource(Source):
    """A window, resampled to `shape`."""

    batch_size = 128  # a striped raster is decoded across its whole width for each batch

    raster: Raster
    window: Window
    shape: tuple[int, int]

    @property
    def key(self) -> str:
        return f"{self.raster.path} at row {self.window.top}, column {self.window.left}"

    def file(self) -> str | None:
        return self.raster.path if os.path.exists(self.raster.path) else None

    def load(self, loading: Loading) -> tuple[Picture, ImageInfo]:
        value_range = self.raster.value_range or loading.reading.value_range
        if value_range is None:
            raise UnreadableImage(NEEDS_RANGE)
        dataset = loading.shared(self.raster.path, _open_for_pixels)
        return self.raster.picture(dataset, self.window, self.shape, value_range), ImageInfo(
            self.key
        )

    def sample_values(self, loading: Loading, most: int) -> Doubles:
        dataset = loading.shared(self.raster.path, _open_for_pixels)
        return self.raster.samples(dataset, self.window, self.shape).valid_values(AS_STORED, most)

    def on_crash(self, problem: UnreadableImage) -> UnreadableImage:
        raise InputError(f"cannot read {self.key}: {problem}")  # a hole would pass for nodata

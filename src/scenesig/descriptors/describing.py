"""The one function from sources to features. Everything that describes an image runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.errors import UnreadableImage, UsageError
from scenesig.images.formats import out_of_memory
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.sources import Loaded, Loading, Source
from scenesig.images.time_limit import each_within

if TYPE_CHECKING:
    from scenesig.descriptors.base import Descriptor


class Part(NamedTuple):
    """A single descriptor, and each place in a row where its features go."""

    descriptor: "Descriptor"
    columns: list[slice]

    @property
    def width(self) -> int:
        return int(self.columns[0].stop - self.columns[0].start)

    def fill(self, batch: Batch, rows: list[int], values: NDArray[Any]) -> None:
        if values.shape != (len(rows), self.width):
            raise UsageError(
                f"{type(self.descriptor).__name__}.compute gave the shape {values.shape}, but its "
                f"blocks promise {(len(rows), self.width)}"
            )
        for columns in self.columns:
            batch.features[rows, columns] = values


@dataclass(frozen=True)
class Plan:
    """What to compute for each source, and how.

    Attributes
    ----------
    parts : those to compute. The columns of any others stay 0.
    width : the length of a whole row.
    with_facts : also find each image's digest, fingerprint and caveat.
    time_limit : the seconds after which one source ends the process.
    """

    parts: list[Part]
    width: int
    reading: Reading = AS_STORED
    with_facts: bool = True
    time_limit: float | None = None

    @classmethod
    def of(cls, descriptor: "Descriptor", **options: Any) -> "Plan":
        """Lay out a descriptor's parts. One that occurs twice is computed once."""
        parts: dict[tuple[type, str], Part] = {}
        width = 0
        for single in descriptor.parts():
            part = parts.setdefault((type(single), repr(vars(single))), Part(single, []))
            part.columns.append(slice(width, width + single.width()))
            width = part.columns[-1].stop
        return cls(list(parts.values()), width, **options)


class Unfinished(NamedTuple):
    """A batch, and the stacked inputs of the parts that are still to be computed."""

    batch: Batch
    inputs: list[tuple[Part, NDArray[Any]]]

    def finished(self, device: str = "cpu") -> Batch:
        """Compute those parts, on this device."""
        rows = [row for row, image in enumerate(self.batch.images) if not image.problem]
        for part, prepared in self.inputs:
            part.fill(self.batch, rows, part.descriptor.compute_on(prepared, device))
        return self.batch


def describe_batch(sources: Sequence[Source], plan: Plan, left: Sequence[Part] = ()) -> Unfinished:
    """Load each source once, holding one picture at a time, and compute the plan's parts.

    Those in `left` are only prepared, for the caller to finish: it has the GPU, or the network.
    """
    images = []
    prepared = []
    with Loading(plan.reading, with_digests=plan.with_facts) as loading:
        for source in each_within(plan.time_limit, sources):
            try:
                loaded = source.load(loading)
                image = _info(source, loaded) if plan.with_facts else ImageInfo(source.key)
                prepared.append([part.descriptor.prepare(loaded.picture) for part in plan.parts])
            except UnreadableImage as problem:
                image = ImageInfo(source.key, problem.without_traceback())
            except MemoryError:
                image = ImageInfo(source.key, out_of_memory())
            images.append(image)
    stacks = map(np.stack, zip(*prepared, strict=True))
    inputs = list(zip(plan.parts, stacks, strict=bool(prepared)))
    here = [(part, stack) for part, stack in inputs if part not in left]
    batch = Unfinished(Batch.blank(images, plan.width), here).finished()
    return Unfinished(batch, [(part, stack) for part, stack in inputs if part in left])


def _info(source: Source, loaded: Loaded) -> ImageInfo:
    return ImageInfo(
        source.key,
        digest=loaded.digest,
        stamp=loaded.stamp,
        size=loaded.picture.size,
        fingerprint=loaded.picture.fingerprint(),
        caveat=loaded.picture.caveat(),
        is_own_output=loaded.is_own_output,
    )

"""Refusing before the work what could not be written after it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from scenesig.descriptors import Descriptor
from scenesig.descriptors.spec import DEFAULT, why_no_default
from scenesig.errors import FallbackRefused, InputError, UsageError
from scenesig.files.guard import check_replaceable, check_writable, holds_data
from scenesig.files.kinds import Kind
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.labels.examples import list_examples

Outputs = Sequence[tuple[StrPath | None, Kind]]


def check_outputs(
    outputs: Outputs,
    force: bool,
    *,
    inputs: Iterable[StrPath | None] = (),
    examples: Paths = (),
    images: Iterable[str] = (),
    encoding: str | None = None,
    size: int = 1,
    descriptors: Iterable[str | Descriptor | None] = (),
    tags: bool = False,
) -> None:
    """Refuse outputs that are inputs too, hold someone's work, or need more than the disk has.

    Also stop if one of the run's `descriptors` is the default and would fall back, where the run
    writes `tags` or replaces a result.
    """
    targets = [(path, kind) for path, kind in outputs if path]
    named = [*filter(None, inputs), *path_list(examples)]
    if len({os.path.realpath(path) for path, _ in targets}) < len(targets):
        raise UsageError("two outputs have the same name; give each its own")

    def originals() -> Iterator[str]:
        if force:  # otherwise none could be replaced, as we did not write them
            yield from images
            with suppress(InputError):  # reported when the examples are read for the job
                yield from (x.path for x in list_examples(examples, encoding).decisions)

    for target, kind in targets:
        check_writable(target, inputs=chain(named, originals()), size=size)
        if not force:
            check_replaceable(target, kind)
    deeds = ["write tags or links"] if tags else []
    deeds += [f"replace {path}" for path, _ in targets if holds_data(path)]
    if deeds and DEFAULT in (spec or DEFAULT for spec in descriptors) and why_no_default():
        raise FallbackRefused(deeds[0], why_no_default())

"""Seeded draws of examples and of a collection, from the data sets."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.common import (
    described,
    design_rows,
)
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT_SPEC
from scenesig.learning.head import NONE, Head, fit_head
from scenesig.learning.training_set import TrainingSet

TAUGHT = ("coast", "forest", "mountain", "pets", "food")
OUTDOORS = ("coast", "forest", "mountain", "highway", "street")
BIRDS = [*range(7, 25), *range(80, 101), *range(127, 147)]  # ImageNet's class numbers
REPTILES = range(25, 69)  # with the amphibians
FIRST_DESIGN_SEED = 1000


class Task(NamedTuple):
    """A kind of collection, and how it is taught."""

    data: str  # a set's name, or "archive"
    taught: int | tuple[str, ...]  # so many random categories, or these
    spec: str = DEFAULT_SPEC
    examples: int = 20
    of_none: int = 0  # examples of none
    size: int | None = None  # of the collection, if it is cut down
    kept: float = 1  # the share of the taught categories' images that stay in it
    holds: str = "all"  # or "one" taught category alone, or "all but one"
    is_grey: bool = False  # the examples are

    def descriptor(self) -> Descriptor:
        """Return the one that training takes for these examples."""
        descriptor = as_descriptor(self.spec)
        return descriptor.in_grey() if self.is_grey else descriptor


class Draw(NamedTuple):
    head: Head  # which has seen no collection
    features: np.ndarray
    truth: list[str]
    singled_out: str  # the category that `holds` speaks of


class Pool(NamedTuple):
    paths: np.ndarray
    labels: np.ndarray
    features: np.ndarray
    groups: np.ndarray
    is_for_design: np.ndarray


@cache
def pool_of(name: str, spec: str) -> Pool:
    examples = described(name, spec, jobs=0)
    paths = np.array([image.key for image in examples.batch.images])
    labels = np.array(examples.labels, object)
    is_for_design = np.isin(np.arange(len(paths)), design_rows(name, examples.numbers))
    if name == "everyday":
        numbers = [int(Path(path).stem.rpartition("-")[2]) for path in paths]
        labels[np.isin(numbers, BIRDS)] = "birds"
        labels[np.isin(numbers, REPTILES)] = "reptiles"
    return Pool(paths, labels, examples.batch.features, examples.groups, is_for_design)


def images_of(task: Task, rng: np.random.Generator, for_design: bool) -> Pool:
    spec = task.descriptor().spec()
    if task.data != "archive":
        pool = pool_of(task.data, spec)
        return Pool(*(column[pool.is_for_design] for column in pool)) if for_design else pool
    everyday, scenes = pool_of("everyday", spec), pool_of("scene8", spec)
    # Highway has only 80 images that took no part in the design, so the others follow those.
    order = rng.permutation(len(scenes.paths))
    order = order[np.argsort(scenes.is_for_design[order] != for_design, kind="stable")]
    rows = np.concatenate([order[scenes.labels[order] == name][:100] for name in OUTDOORS])
    scenes = scenes._replace(groups=scenes.groups + len(everyday.groups))
    return Pool(*(np.concatenate([a, b[rows]]) for a, b in zip(everyday, scenes, strict=True)))


def draw(task: Task, seed: int) -> Draw:
    """Seeds from `FIRST_DESIGN_SEED` take only the images that are set aside for design."""
    rng = np.random.default_rng(seed)
    descriptor = task.descriptor()
    pool = images_of(task, rng, seed >= FIRST_DESIGN_SEED)
    taught = task.taught
    if isinstance(taught, int):
        taught = tuple(rng.permutation(np.unique(pool.labels))[:taught])
    is_taught = np.isin(pool.labels, taught)
    order = rng.permutation(len(pool.labels))
    chosen = [order[pool.labels[order] == name][: task.examples] for name in taught]
    chosen += [order[~is_taught[order]][: task.of_none]] if task.of_none else []
    train = np.concatenate(chosen)
    features = pool.features[train]
    if task.is_grey:
        features = descriptor.transform([Image.open(x).convert("L") for x in pool.paths[train]])
    numbers = np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
    examples = TrainingSet(features, numbers, pool.groups[train])
    head, _ = fit_head(examples, [*taught, NONE][: len(chosen)], descriptor.blocks(), "default")

    singled_out = taught[seed % len(taught)]
    is_single = pool.labels == singled_out
    is_held = {"all": True, "one": is_single, "all but one": ~is_single}[task.holds]
    is_held &= ~np.isin(pool.groups, pool.groups[train])
    is_held &= ~is_taught | (rng.random(len(order)) < task.kept)
    test = rng.permutation(np.flatnonzero(is_held))[: task.size]
    return Draw(head, pool.features[test], pool.labels[test].tolist(), singled_out)

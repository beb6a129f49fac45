"""Seeded draws of examples and of a collection, from the data sets."""

import csv
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.alterations import grey
from benchmarks.common import (
    DATA,
    described,
    design_rows,
    indexed,
)
from scenesig.collection.describer import Describer
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT_SPEC
from scenesig.images.options import AS_STORED
from scenesig.learning.head import NONE, Head, fit_head
from scenesig.learning.open_set.self_training import SIDEWAYS
from scenesig.learning.training_set import TrainingSet

TAUGHT = ("coast", "forest", "mountain", "pets", "food")
OUTDOORS = ("coast", "forest", "mountain", "highway", "street")
OBJECTS = ("bird", "car", "dog", "flower")
FLICKR = (*OBJECTS, "clouds", "night", "tree")
BIRDS = [*range(7, 25), *range(80, 101), *range(127, 147)]  # ImageNet's class numbers
REPTILES = range(25, 69)  # with the amphibians
FIRST_DESIGN_SEED = 1000
FIRST_HELD_OUT_SEED = 2000

Alteration = Callable[[Image.Image], Image.Image]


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
    of_examples: Alteration | None = None
    of_a_tenth: Alteration | None = None  # of the collection
    turns_examples: bool = False  # as training does; it is slow, and changes other figures little

    def descriptor(self) -> Descriptor:
        """Return the one that training takes for these examples."""
        descriptor = as_descriptor(self.spec)
        return descriptor.in_grey() if self.of_examples is grey else descriptor


class Draw(NamedTuple):
    head: Head  # which has seen no collection
    features: np.ndarray
    truth: list[set[str]]  # each image's tags
    singled_out: str  # the category that `holds` speaks of


class Pool(NamedTuple):
    paths: np.ndarray
    labels: np.ndarray  # several are joined by semicolons
    features: np.ndarray
    groups: np.ndarray
    is_for_design: np.ndarray


@cache
def pool_of(name: str, spec: str) -> Pool:
    if name == "flickr":
        return _flickr(spec)
    examples = described(name, spec, jobs=0)
    paths = np.array([image.key for image in examples.batch.images])
    labels = np.array(examples.labels, object)
    is_for_design = np.isin(np.arange(len(paths)), design_rows(name, examples.numbers))
    if name == "everyday":
        numbers = [int(Path(path).stem.rpartition("-")[2]) for path in paths]
        labels[np.isin(numbers, BIRDS)] = "birds"
        labels[np.isin(numbers, REPTILES)] = "reptiles"
    return Pool(paths, labels, examples.batch.features, examples.groups, is_for_design)


def _flickr(spec: str) -> Pool:
    with (DATA / "flickr/labels.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    paths = [str(DATA / "flickr" / row["path"]) for row in rows]
    with indexed() as extractor:
        describer = Describer(as_descriptor(spec), AS_STORED, extractor)
        features = describer.joined(describer.files(paths)).features
    labels = np.array([row["tags"] for row in rows], object)
    numbers = np.arange(len(rows))
    return Pool(np.array(paths), labels, features, numbers, numbers % 2 == 0)


def images_of(task: Task, rng: np.random.Generator, for_design: bool | None) -> Pool:
    """Return the images that are set aside for design, the others, or with `None` all."""
    spec = task.descriptor().spec()
    if task.data != "archive":
        pool = pool_of(task.data, spec)
        is_taken = slice(None) if for_design is None else pool.is_for_design == for_design
        return Pool(*(column[is_taken] for column in pool))
    everyday, scenes = pool_of("everyday", spec), pool_of("scene8", spec)
    # Highway has only 80 images that took no part in the design, so the others follow those.
    order = rng.permutation(len(scenes.paths))
    order = order[np.argsort(scenes.is_for_design[order] != bool(for_design), kind="stable")]
    rows = np.concatenate([order[scenes.labels[order] == name][:100] for name in OUTDOORS])
    scenes = scenes._replace(groups=scenes.groups + len(everyday.groups))
    return Pool(*(np.concatenate([a, b[rows]]) for a, b in zip(everyday, scenes, strict=True)))


def draw(task: Task, seed: int) -> Draw:
    """Seeds from `FIRST_DESIGN_SEED` take the design images, and later ones all the others."""
    rng = np.random.default_rng(seed)
    descriptor = task.descriptor()
    pool = images_of(task, rng, None if seed < FIRST_DESIGN_SEED else seed < FIRST_HELD_OUT_SEED)
    taught = task.taught
    if isinstance(taught, int):
        taught = tuple(rng.permutation(np.unique(pool.labels))[:taught])
    tags = [set(label.split(";")) for label in pool.labels]
    is_taught = np.array([not x.isdisjoint(taught) for x in tags])
    order = rng.permutation(len(pool.labels))
    chosen = [order[pool.labels[order] == name][: task.examples] for name in taught]
    chosen += [order[~is_taught[order]][: task.of_none]] if task.of_none else []
    train = np.concatenate(chosen)
    features = pool.features[train]
    if task.of_examples:
        features = descriptor.transform(
            [task.of_examples(Image.open(x)) for x in pool.paths[train]]
        )
    numbers = np.repeat(np.arange(len(chosen)), list(map(len, chosen)))
    examples = TrainingSet(features, numbers, pool.groups[train])
    head, _ = fit_head(examples, [*taught, NONE][: len(chosen)], descriptor.blocks(), "default")
    if task.turns_examples:
        halves = [(1, -90), (3, 90)]
        images = [
            Image.open(x).rotate(y, expand=True)
            for at, y in halves
            for x in pool.paths[train[at::4]]
        ]
        columns = np.concatenate([numbers[at::4] for at, _ in halves])
        answers = SIDEWAYS * np.eye(len(chosen), dtype=np.int8)[columns]
        head = head.with_hints(descriptor.transform(images), answers)

    singled_out = taught[seed % len(taught)]
    is_single = pool.labels == singled_out
    is_held = {"all": True, "one": is_single, "all but one": ~is_single}[task.holds]
    is_held &= ~np.isin(pool.groups, pool.groups[train])
    is_held &= ~is_taught | (rng.random(len(order)) < task.kept)
    test = rng.permutation(np.flatnonzero(is_held))[: task.size]
    features = pool.features[test]
    if task.of_a_tenth:
        altered = [task.of_a_tenth(Image.open(x)) for x in pool.paths[test[::10]]]
        features[::10] = descriptor.transform(altered)
    return Draw(head, features, [tags[row] for row in test], singled_out)

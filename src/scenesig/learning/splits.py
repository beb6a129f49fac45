"""Seeded, stratified and grouped splits: a group of near-duplicates stays on one side."""

from collections.abc import Iterator

import numpy as np

from scenesig.arrays import Integers

Split = tuple[Integers, Integers]  # rows to train on, rows to test on


def distinct_counts(categories: Integers, groups: Integers) -> Integers:
    """Return the number of different pictures in each category."""
    stride = groups.max() + 1
    return np.bincount(np.unique(categories * stride + groups) // stride)


def few_shot_split(
    categories: Integers, groups: Integers, per_category: int, rng: np.random.Generator
) -> Split:
    """Train on this many different pictures of each category, and test on all the others.

    A copy of a training picture is on neither side.
    """
    order = rng.permutation(len(categories))
    order = order[np.sort(np.unique(groups[order], return_index=True)[1])]
    picks = [order[categories[order] == category] for category in np.unique(categories)]
    train = np.sort(np.concatenate([rows[: min(per_category, len(rows) - 1)] for rows in picks]))
    return train, np.flatnonzero(~np.isin(groups, groups[train]))


def fold_splits(
    categories: Integers, groups: Integers, folds: int, rng: np.random.Generator
) -> Iterator[Split]:
    """Deal each category's groups out to the folds in turn, and hold out one fold at a time."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = rng.permutation(len(first))
    order = order[np.argsort(categories[first][order], kind="stable")]
    fold_of = (np.argsort(order) % folds)[group_of]
    for fold in np.unique(fold_of):
        yield np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)


def even_sample(categories: Integers, most: int) -> Integers:
    """Return at most this many rows, in order, shared evenly between the categories."""
    order = np.random.default_rng(0).permutation(len(categories))
    order = order[np.argsort(categories[order], kind="stable")]
    turn = np.arange(len(order)) - np.searchsorted(categories[order], categories[order])
    return np.sort(order[np.argsort(turn, kind="stable")[:most]])

"""Active learning: uncertainty sampling, with a share of cluster-based exploration."""

from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.solvers import LowRankRidge

OUTSIDE = -1
"""The label of an example that is in no category."""

_EDGE_SCORE = 0.6
_EDGE_WIDTH = 0.2
_RIDGE = 0.1
_MOST_WEIGHT = 0.05  # of an unlabelled image, beside an example's 1
_MOST_TOTAL_WEIGHT = 75
_LEAST_MEDIAN = 0.02
_KINDS = 40
_MOST_CLUSTERED = 1500
_EXPLORED_SHARE = 0.25


class Questions(NamedTuple):
    """Images to ask about, each with its best category."""

    rows: Integers
    guesses: Integers


def varied_groups(embeddings: Floats, groups: int, each: int) -> list[Integers]:
    """Run k-means on a subsample; return the nearest few to each centroid, largest first."""
    rows = np.random.default_rng(0).permutation(len(embeddings))[:_MOST_CLUSTERED]
    clusters, distances = _nearest(embeddings[rows], _centres(embeddings[rows], groups))
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    members.sort(key=len, reverse=True)
    return [rows[x[np.argsort(distances[x], kind="stable")[:each]]] for x in members]


def worth_asking(unlabelled: Floats, examples: Floats, labels: Integers, count: int) -> Questions:
    """Choose images from k-means clusters that have no example, and near each decision boundary.

    Typical positives would teach little, and would bias a model that takes its examples for a
    random sample of them. `labels` are `OUTSIDE`, or 0, 1, ... of which every one occurs.
    """
    rng = np.random.default_rng(len(examples))
    scores = rough_scores(unlabelled, examples, labels)
    guesses = scores.argmax(axis=1)
    chosen = _unexplored(unlabelled, examples, rng)[: int(_EXPLORED_SHARE * count)]

    # All that are near the edge have the same chance; after them come the others, nearest first.
    gaps = abs(scores.max(axis=1) - _EDGE_SCORE)
    order = np.argsort(np.where(gaps < _EDGE_WIDTH, rng.random(len(gaps)) * _EDGE_WIDTH, gaps))
    order = order[~np.isin(order, chosen)]
    sizes = np.bincount(labels[labels != OUTSIDE])
    turns = np.empty(len(order))
    for category, size in enumerate(sizes):  # the smallest go first
        places = np.flatnonzero(guesses[order] == category)
        turns[places] = size + 2 * np.arange(len(places))
    rows = np.concatenate([chosen, order[np.argsort(turns, kind="stable")]])[:count]
    return Questions(rows, guesses[rows])


def rough_scores(unlabelled: Floats, examples: Floats, labels: Integers) -> Doubles:
    """Score each image for each category, on a scale where its median example has 1.

    It is linear positive-unlabelled ridge regression, with the unlabelled as negatives of low
    weight: much less accurate than the model's, but instant on a whole collection.
    """
    weight = min(_MOST_WEIGHT, _MOST_TOTAL_WEIGHT / len(unlabelled))
    others, own = (np.column_stack([x, np.ones(len(x), x.dtype)]) for x in (unlabelled, examples))
    weights = np.repeat([1, weight], [len(own), len(others)])
    regression = LowRankRidge(np.vstack([own, others]), weights, _RIDGE)
    is_member = labels[:, None] == np.arange(labels.max() + 1)
    coefficients = regression.coefficients(is_member)
    fitted = own @ coefficients
    held_out = regression.held_out(is_member)
    usual = np.where(is_member.sum(axis=0) > 2, held_out, fitted)
    medians = np.nanmedian(np.where(is_member, usual, np.nan), axis=0)
    scores: Doubles = others @ (coefficients / medians.clip(_LEAST_MEDIAN))
    return scores


def _unexplored(unlabelled: Floats, examples: Floats, rng: np.random.Generator) -> Integers:
    """Return a typical image of each cluster that has no example, the largest first."""
    rows = rng.permutation(len(unlabelled))[:_MOST_CLUSTERED]
    centres = _centres(unlabelled[rows], _KINDS)
    clusters, distances = _nearest(unlabelled[rows], centres)
    new = np.setdiff1d(clusters, _nearest(examples, centres)[0])
    new = new[np.argsort(-np.bincount(clusters)[new], kind="stable")]
    return rows[[np.where(clusters == cluster, distances, np.inf).argmin() for cluster in new]]


def _centres(embeddings: Floats, count: int) -> Floats:
    if len(embeddings) <= count:
        return embeddings
    from scipy.cluster.vq import kmeans

    centres: Floats = kmeans(embeddings, count, iter=3, seed=np.random.default_rng(0))[0]
    return centres


def _nearest(embeddings: Floats, centres: Floats) -> tuple[Integers, Doubles]:
    from scipy.cluster.vq import vq

    clusters, distances = vq(embeddings, centres)
    return clusters, distances

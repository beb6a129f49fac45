"""Which images are most worth labelling next."""

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers

_SHORTLIST = 12  # candidates for each suggestion


def varied_groups(embeddings: Floats, groups: int, each: int) -> list[Integers]:
    """Cluster the images, and return the most typical few of each cluster, the largest first."""
    clusters, distances = _cluster(embeddings, groups)
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    members.sort(key=len, reverse=True)
    return [rows[np.argsort(distances[rows], kind="stable")[:each]] for rows in members]


def most_informative(probabilities: Doubles, embeddings: Floats, count: int) -> Integers:
    """Return close calls that differ from each other, and are typical of their kind.

    The closest calls alone would be a few odd pictures and their near-copies.
    """
    runner_up, best = np.sort(probabilities, axis=1)[:, -2:].T
    shortlist = np.argsort(best - runner_up, kind="stable")[: _SHORTLIST * count]
    return shortlist[[rows[0] for rows in varied_groups(embeddings[shortlist], count, 1)]]


def _cluster(embeddings: Floats, count: int) -> tuple[Integers, Doubles]:
    if len(embeddings) <= count:
        return np.arange(len(embeddings)), np.zeros(len(embeddings))
    from scipy.cluster.vq import kmeans, vq

    centres, _ = kmeans(embeddings, count, iter=3, rng=0)
    clusters, distances = vq(embeddings, centres)
    return clusters, distances

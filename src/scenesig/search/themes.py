"""A collection's themes: k-means clusters of its embeddings, ranked by how tight they are."""

from typing import NamedTuple

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.descriptors import Descriptor, Dinov2
from scenesig.runtime.process_state import one_blas_thread

MOST_THEMES = 60
TYPICAL = 24

_MOST_CLUSTERED = 12_000
_LEAST_SIZE = 20  # on average


class Cluster(NamedTuple):
    rows: Integers  # the most typical first
    tightness: float  # the mean cosine between its typical images


def looks_of(descriptor: Descriptor) -> tuple[Descriptor, slice]:
    """Return the part that groups photos best, and its columns: DINOv2, or else the whole."""
    start = 0
    for part in descriptor.parts():
        if isinstance(part, Dinov2):
            return part, slice(start, start + part.width())
        start += part.width()
    return descriptor, slice(None)


def find_clusters(vectors: Floats, most: int = MOST_THEMES) -> list[Cluster]:
    """Put every row in a cluster, fitted on a seeded sample. The tightest come first."""
    from sklearn.cluster import KMeans

    sample = np.unique(np.random.default_rng(0).permutation(vectors)[:_MOST_CLUSTERED], axis=0)
    count = max(1, min(most, len(sample) // _LEAST_SIZE))
    with one_blas_thread:
        centres = KMeans(count, n_init=3, random_state=0).fit(sample).cluster_centers_
        cosines = vectors @ centres.T
    nearest = (2 * cosines - np.vecdot(centres, centres)).argmax(axis=1)
    clusters = []
    for number in np.unique(nearest):
        rows = np.flatnonzero(nearest == number)
        rows = rows[np.argsort(-cosines[rows, number], kind="stable")]
        # Of the typical half, so that a small cluster does not win by its size.
        core = vectors[rows[: max(TYPICAL, len(rows) // 2)]]
        total = np.square(core.sum(axis=0)).sum() - len(core)
        clusters.append(Cluster(rows, float(total / max(len(core), TYPICAL) ** 2)))
    return sorted(clusters, key=lambda cluster: -cluster.tightness)

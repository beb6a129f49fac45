"""Open-set recognition by positive-unlabelled learning: is an image in a category at all?

The examples are the positives, and a sample of the collection is the unlabelled set (Elkan and Noto
2008). Both are embedded by half-whitened PCA, and `self_training` fits their scores. Those are
smoothed over the k-nearest-neighbour graph, and a fixed logistic model makes probabilities of them.
"""

from dataclasses import dataclass

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.components import half_whitening_axes, unit_length
from scenesig.learning.confidence import sigmoid
from scenesig.learning.scorer import Scorer, StoredArrays, stored
from scenesig.learning.self_training import MEMBER_SCORE, UNLABELLED, self_train
from scenesig.learning.splits import even_sample
from scenesig.runtime.batching import slices
from scenesig.runtime.process_state import one_blas_thread

SAMPLE_SIZE = 3000
LEAST_SAMPLE = 60
"""With fewer different images besides the examples, nothing is learnt from a collection."""

LEAST_COHESION = 0.58
"""Below this, a category cannot be told from the rest."""

_LEAST_EXAMPLE_COHESION = 0.53
_MOST_EXAMPLES = 1000
_MOST_AXES = 160
_ROWS_PER_AXIS = 4
_NEIGHBOURS = 10
_COPY_SIMILARITY = 0.95
_KERNEL_DECAY = 0.4
_VARIANCE_FLOOR = 0.01  # as a share of the mean
_FAR_SCORE = 0.4
_ROWS = 512


WEIGHTS = (8.19, 0.36, -0.57, -4.93)
"""Of the `terms` of the log odds. They are fitted by `benchmarks.collection weights`."""


@dataclass(eq=False)
class OpenSetModel(StoredArrays):
    """The examples and the sample as unit vectors, called anchors, and a regression on them.

    Attributes
    ----------
    held_out
        Each anchor's leave-one-out scores.
    cohesion
        The k-nearest-neighbour purity of a category's members. It is low where the features do not
        separate the category from the rest.
    abundance
        The log of a category's members in the sample over its examples, up to 1.
    outside
        The log of the share of the sample that is far from every category.
    weights
        `WEIGHTS` as they were, so that a saved model keeps its answers.
    """

    centre: Floats = stored("features", dtype="float32")
    axes: Floats = stored("features", "embedding", dtype="float32")
    anchors: Floats = stored("anchors", "embedding", dtype="float32")
    coefficients: Floats = stored("anchors", "categories", dtype="float32")
    held_out: Floats = stored("anchors", "categories", dtype="float32")
    cohesion: Doubles = stored("categories")
    abundance: Doubles = stored("categories")
    outside: Doubles = stored()
    weights: Doubles = stored("terms")

    def chances(self, points: Floats) -> Doubles:
        """Return each image's chance of being in each category, from a scorer's points."""
        return sigmoid(np.vecdot(self.terms(points), self.weights))

    def terms(self, points: Floats) -> Doubles:
        """Return (images, categories, terms) of which the log odds are a weighted sum."""
        likeness = self.scores(points) * self.cohesion
        return np.stack(np.broadcast_arrays(likeness, self.abundance, self.outside, 1), axis=-1)

    def scores(self, points: Floats) -> Floats:
        """Return the mean of an image's own scores and those of its neighbours.

        An anchor, or a near-duplicate of one, gets its leave-one-out scores.
        """
        similarities = unit_length((points - self.centre) @ self.axes) @ self.anchors.T
        nearest = _most_similar(similarities)
        is_copy = similarities.max(axis=1, keepdims=True) > _COPY_SIMILARITY
        own = np.where(
            is_copy, self.held_out[nearest[:, 0]], _kernel(similarities) @ self.coefficients
        )
        neighbours = np.where(is_copy, nearest[:, 1:], nearest[:, :-1])
        blended: Floats = (own + self.held_out[neighbours].mean(axis=1)) / 2
        return blended

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        return sizes["anchors"] > _NEIGHBOURS and sizes["terms"] == len(WEIGHTS)


@one_blas_thread
def fit_positive_unlabelled(
    scorer: Scorer, sample: Floats, is_taught: Floats
) -> OpenSetModel | None:
    """Learn from the scorer's examples and the features of at most `SAMPLE_SIZE` other images.

    Returns nothing if the sample is too small. `is_taught` is 0 for the category `none`, else 1.
    """
    if len(sample) < LEAST_SAMPLE:
        return None
    points, labels, guesses = _gather(scorer, sample, is_taught)
    centre = points.mean(axis=0)
    points -= centre
    gains = _evening_gains(points, labels)
    points *= gains
    axes = half_whitening_axes(points, min(_MOST_AXES, len(points) // _ROWS_PER_AXIS))
    vectors = unit_length(points @ axes)
    del points

    kept = _without_copies(vectors, labels)
    anchors, labels, guesses = vectors[kept], labels[kept], guesses[kept]
    if np.count_nonzero(labels == UNLABELLED) < LEAST_SAMPLE:
        return None
    similarities = anchors @ anchors.T
    pieces = slices(len(anchors), _ROWS)
    neighbours = np.concatenate([_most_similar(similarities[rows])[:, 1:] for rows in pieces])
    coefficients, held_out = self_train(
        _kernel(similarities), neighbours, labels, guesses, is_taught
    )

    is_example = labels != UNLABELLED
    rows = np.arange(len(labels))
    scores = held_out[rows, guesses]
    members = np.where(is_example | (scores > MEMBER_SCORE), guesses, UNLABELLED)
    agreement = (members[neighbours] == members[:, None]).mean(axis=1)
    of_members = _means(agreement, members, len(is_taught))
    of_examples = _means(agreement, labels, len(is_taught))
    # Self-training can drift to another tight cluster; the examples' own purity shows that.
    cohesion = np.where(of_examples < _LEAST_EXAMPLE_COHESION, of_examples, of_members)
    # Where a person has said what an image is, that outranks its held-out scores.
    held_out[is_example] = np.diag(is_taught)[labels[is_example]] * scores[is_example, None].clip(1)

    found = np.bincount(guesses[~is_example & (scores > MEMBER_SCORE)], minlength=len(is_taught))
    given = np.bincount(labels[is_example], minlength=len(is_taught))
    far = np.count_nonzero(scores[~is_example] < _FAR_SCORE)
    return OpenSetModel(
        centre=centre,
        axes=axes * gains[:, None],
        anchors=anchors,
        coefficients=np.ascontiguousarray(coefficients),
        held_out=np.ascontiguousarray(held_out),
        cohesion=cohesion,
        abundance=np.log((found + 3) / given.clip(1)).clip(max=1),
        outside=np.log(np.array((far + 1) / (np.count_nonzero(~is_example) + 2))),
        weights=np.array(WEIGHTS),
    )


def _gather(scorer: Scorer, sample: Floats, is_taught: Floats) -> tuple[Floats, Integers, Integers]:
    """Return the points of the examples and then of the sample, their labels, and the best taught
    category of each. The points are averaged over the scorer's symmetries.
    """
    chosen = even_sample(scorer.labels, max(_MOST_EXAMPLES, 2 * len(is_taught)))
    examples = _symmetric(scorer.examples()[0][chosen], scorer)
    gathered = np.empty((len(chosen) + len(sample), examples.shape[1]), np.float32)
    gathered[: len(chosen)] = examples
    guesses = [scorer.labels[chosen]]
    for rows in slices(len(sample), _ROWS):
        points = scorer.transform(sample[rows])
        values = scorer.score_points(points).values
        guesses.append(np.where(is_taught, values, -np.inf).argmax(axis=1))
        gathered[len(chosen) :][rows] = _symmetric(points[0], scorer)
    labels = np.concatenate([scorer.labels[chosen], np.full(len(sample), UNLABELLED)])
    return gathered, labels, np.concatenate(guesses)


def _symmetric(points: Floats, scorer: Scorer) -> Floats:
    """Average over the symmetries. Principal axes of the result are invariant under them too."""
    orders = scorer.symmetries()
    total = sum(points.take(order, axis=1) for order in orders)
    return np.asarray(total / len(orders), np.float32)


def _evening_gains(points: Floats, labels: Integers) -> Floats:
    """Return factors that standardise centred points on all rows, and not on the examples alone.

    The examples' sampling noise in each variance would otherwise set them apart from the sample.
    """
    of_examples = points[labels != UNLABELLED].var(axis=0)
    of_all = np.einsum("ij,ij->j", points, points) / len(points)
    floor = _VARIANCE_FLOOR * of_all.mean() + 1e-12
    gains: Floats = ((of_examples + floor) / (of_all + floor)) ** 0.25
    return gains


def _without_copies(vectors: Floats, labels: Integers) -> Integers:
    """Drop near-duplicates, which would leak into each other's leave-one-out scores.

    Clusters of more than ten near-duplicates are kept: they are a kind of picture, not copies.
    """
    is_kept = np.ones(len(vectors), bool)
    for row, twins in enumerate(vectors @ vectors.T > _COPY_SIMILARITY):
        if 1 < np.count_nonzero(twins) <= _NEIGHBOURS:
            earlier = labels[:row][twins[:row] & is_kept[:row]]
            is_copy = len(earlier) > 0 if labels[row] == UNLABELLED else labels[row] in earlier
            is_kept[row] = not is_copy
    return np.flatnonzero(is_kept)


def _means(values: Doubles, categories: Integers, count: int) -> Doubles:
    """Return the mean value in each category."""
    is_labelled = categories != UNLABELLED
    totals = np.bincount(categories[is_labelled], values[is_labelled], count)
    means: Doubles = totals / np.bincount(categories[is_labelled], minlength=count).clip(1)
    return means


def _most_similar(similarities: Floats) -> Integers:
    """Return the columns of one more than `_NEIGHBOURS` for each row, the most similar first."""
    columns = np.argpartition(similarities, -_NEIGHBOURS - 1, axis=1)[:, -_NEIGHBOURS - 1 :]
    order = np.argsort(-np.take_along_axis(similarities, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def _kernel(similarities: Floats) -> Floats:
    """Turn the cosines of unit vectors into a Gaussian kernel, in place."""
    similarities -= 1
    similarities *= _KERNEL_DECAY
    return np.exp(similarities, out=similarities)

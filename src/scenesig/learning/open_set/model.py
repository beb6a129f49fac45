"""What was learnt from a collection, and each image's chance of each category by it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.components import unit_length
from scenesig.learning.confidence import sigmoid
from scenesig.learning.open_set.settings import USUAL, Settings
from scenesig.learning.scorer import StoredArrays, stored

_LEAST_SHARE = 0.02  # so that the examples' choice of one category never rules out another
_LEAST_TO_COMPARE = 20
_MOST_SHIFT = 3  # that statistic is near 1 for another sample of the same collection


@dataclass(eq=False)
class OpenSetModel(StoredArrays):
    """The examples and the sample as unit vectors, called anchors, and a regression on them.

    Attributes
    ----------
    copy_similarity
        The cosine above which an image is a near-duplicate of an anchor.
    usual_similarity
        The median cosine between an anchor and its nearest.
    coefficients
        The last row holds the intercepts.
    sideways
        The same for each category as it looks on its side, and then for any that lies so.
    held_out
        Each anchor's leave-one-out scores; but 0 or at least 1 where a person has answered.
    is_example
        1 where an anchor is an example of a category.
    likeness
        The cosine between the means of two categories' members, where it is positive.
    cohesion
        The share of its members' neighbours that are members too, or of its examples' if lower.
        It is low where the features do not separate a category from the rest.
    abundance
        The log of a category's members in the sample over its examples, up to a limit.
    outside
        The log of the share of the sample that is far from every category.
    found
        How many images of the sample are sure to be in a category.
    offered_from
        For a category that finds nothing, the chance of the last of its best candidates; else 1.
    threshold
        The least chance of a tag that is `ok`.
    weights
        Those of `Settings` as they were, so that a saved model keeps its answers.
    """

    centre: Floats = stored("features", dtype="float32")
    axes: Floats = stored("features", "embedding", dtype="float32")
    anchors: Floats = stored("anchors", "embedding", dtype="float32")
    copy_similarity: Doubles = stored()
    usual_similarity: Doubles = stored()
    coefficients: Floats = stored("coefficients", "categories", dtype="float32")
    sideways: Floats = stored("coefficients", "sideways", dtype="float32")
    held_out: Floats = stored("anchors", "categories", dtype="float32")
    is_example: NDArray[np.uint8] = stored("anchors", "categories", dtype="uint8")
    likeness: Floats = stored("categories", "categories", dtype="float32")
    cohesion: Doubles = stored("categories")
    abundance: Doubles = stored("categories")
    outside: Doubles = stored()
    found: Integers = stored("categories", dtype="int64")
    offered_from: Doubles = stored("categories")
    threshold: Doubles = stored()
    weights: Doubles = stored("terms")
    settings: Settings = USUAL

    def embed(self, points: Floats) -> Floats:
        """Return the unit vectors of a scorer's points."""
        return unit_length((points - self.centre) @ self.axes)

    def chances(self, vectors: Floats, shares: Doubles) -> Doubles:
        """Return each image's chance of each category.

        `shares` are its probabilities by the examples alone, if it were in exactly one.
        """
        return sigmoid(np.vecdot(self.terms(vectors, shares), self.weights))

    def terms(self, vectors: Floats, shares: Doubles) -> Doubles:
        """Return (images, categories, terms) of which the log odds are a weighted sum."""
        settings = self.settings
        similarities = vectors @ self.anchors.T
        own, around = self._own_and_neighbours_scores(vectors, similarities)
        scores = (1 - settings.smoothing) * own + settings.smoothing * around
        first = scores.argmax(axis=1, keepdims=True)
        best = np.take_along_axis(scores, first, axis=1)
        is_second = (best > settings.member_score) & (np.arange(scores.shape[1]) != first)
        # A second subject fills less of a picture, and few of its neighbours have it. But a
        # look-alike of the first category scores high without being there, and is explained away.
        raised = np.minimum(settings.second_tag_gain * np.maximum(own, scores), best)
        explained = settings.competition * self.likeness[first[:, 0]] * best
        scores = np.where(is_second, raised - explained, scores)
        of_others = (1 - np.take_along_axis(shares, first, axis=1)).clip(1e-9)
        shares = np.where(is_second, shares / of_others, shares).clip(max=1)
        near = self._nearness(similarities)
        of_image = scores, near, np.log(shares + _LEAST_SHARE)
        of_category = self.cohesion, self.abundance
        outside = np.where(is_second, 0, self.outside)  # the first tag has accounted for the image
        return np.stack(np.broadcast_arrays(*of_image, *of_category, outside, 1), axis=-1)

    def may_lie_sideways(self, vectors: Floats) -> NDArray[np.bool_]:
        """Tell for each image and category whether it looks like that category on its side."""
        scores = vectors @ self.sideways[:-1] + self.sideways[-1]
        return np.asarray(np.minimum(scores[:, :-1], scores[:, -1:]) > self.settings.sideways_score)

    def is_unlike(self, vectors: Floats) -> bool:
        """Tell whether some images are of another collection, for which the sample says little.

        Their mean has moved, by a two-sample test, and they lie farther from the anchors than those
        do from each other. One folder of the same collection shows only the first.
        """
        if len(vectors) < _LEAST_TO_COMPARE:
            return False
        shift = vectors.mean(axis=0) - self.anchors.mean(axis=0)
        has_moved = shift @ shift / (1 / len(vectors) + 1 / len(self.anchors)) > _MOST_SHIFT
        nearest = (vectors @ self.anchors.T).max(axis=1)
        return bool(has_moved and np.median(nearest) < self.usual_similarity)

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        expected = sizes["embedding"] + 1, sizes["categories"] + 1, len(USUAL.weights)
        found = sizes["coefficients"], sizes["sideways"], sizes["terms"]
        return found == expected and sizes["anchors"] > USUAL.neighbours

    def _nearness(self, similarities: Floats) -> Floats:
        """Return the mean cosine to each category's few nearest examples, but for a copy."""
        means = np.zeros((len(similarities), self.is_example.shape[1]), np.float32)
        for category in np.flatnonzero(self.is_example.any(axis=0)):
            cosines = similarities[:, np.flatnonzero(self.is_example[:, category])]
            cosines[cosines > self.copy_similarity] = 0
            means[:, category] = np.sort(cosines)[:, -self.settings.nearest_examples :].mean(axis=1)
        return means

    def _own_and_neighbours_scores(
        self, vectors: Floats, similarities: Floats
    ) -> tuple[Floats, Floats]:
        """An anchor, or a near-duplicate of one, gets its leave-one-out scores."""
        nearest = most_similar(similarities, self.settings.neighbours + 1)
        is_copy = similarities.max(axis=1, keepdims=True) > self.copy_similarity
        fitted = vectors @ self.coefficients[:-1] + self.coefficients[-1]
        neighbours = np.where(is_copy, nearest[:, 1:], nearest[:, :-1])
        own = np.where(is_copy, self.held_out[nearest[:, 0]], fitted)
        return own, self.held_out[neighbours].mean(axis=1)


def most_similar(similarities: Floats, count: int) -> Integers:
    """Return so many columns for each row, the most similar first."""
    columns = np.argpartition(similarities, -count, axis=1)[:, -count:]
    order = np.argsort(-np.take_along_axis(similarities, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)

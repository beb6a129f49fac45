"""From a person's answers and a sample of the collection to an `OpenSetModel`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.components import half_whitening_axes, unit_length
from scenesig.learning.open_set.model import OpenSetModel, most_similar
from scenesig.learning.open_set.self_training import NO, SIDEWAYS, YES, regress, self_train
from scenesig.learning.open_set.settings import Settings
from scenesig.runtime.batching import slices

SAMPLE_SIZE = 3000
LEAST_SAMPLE = 60
"""With fewer different images besides the examples, nothing is learnt from a collection."""

_ROWS = 512
_LIKELY = 0.5
_COMMON = 0.1  # as a share of the sample
_STEPS = 12  # of the threshold
_VARIANCE_FLOOR = 0.01  # as a share of the mean
_USUAL_EXAMPLES = 20  # more must not make a category seem rarer
_PRIOR_MEMBERS = 3  # so that a category with none has a finite abundance

Answers = NDArray[np.int8]  # (rows, categories) of those in `self_training`
Flags = NDArray[np.bool_]


class Embedding(NamedTuple):
    """Half-whitened principal components, and the unit vectors of the rows that gave them."""

    centre: Floats
    axes: Floats
    vectors: Floats


def embed(points: Floats, examples: int, settings: Settings) -> Embedding:
    """Fit on points, which are overwritten. They begin with so many `examples`.

    The points were standardised on the examples, whose sampling noise in each variance would set
    them apart from the rest. So they are evened towards the variances of all rows.
    """
    centre = points.mean(axis=0)
    points -= centre
    of_examples = points[:examples].var(axis=0)
    of_all = np.einsum("ij,ij->j", points, points) / len(points)
    floor = _VARIANCE_FLOOR * of_all.mean() + 1e-12
    gains = ((of_examples + floor) / (of_all + floor)) ** settings.evening
    points *= gains
    count = min(settings.most_axes, len(points) // settings.rows_per_axis)
    axes = half_whitening_axes(points, count)
    return Embedding(centre, axes * gains[:, None], unit_length(points @ axes))


def fit_open_set(embedding: Embedding, answers: Answers, settings: Settings) -> OpenSetModel | None:
    """`answers` are those of the first rows, and the others are the sample.

    Returns nothing if the sample is too small.
    """
    answers = np.pad(answers, [(0, len(embedding.vectors) - len(answers)), (0, 0)])
    is_turned = (answers == SIDEWAYS).any(axis=1)
    turned, of_turned = embedding.vectors[is_turned], answers[is_turned]
    upright, answers = embedding.vectors[~is_turned], answers[~is_turned]
    copy_similarity = 1 - settings.copy_share * _usual_distance(upright, answers)
    sampled = upright[~answers.any(axis=1)]
    anchors, answers = _without_copies(upright, answers, copy_similarity)
    is_labelled = np.asarray(answers.any(axis=1))
    if np.count_nonzero(~is_labelled) < LEAST_SAMPLE:
        return None
    similarities = (anchors[rows] @ anchors.T for rows in slices(len(anchors), _ROWS))
    count = settings.neighbours + 1
    neighbours = np.concatenate([most_similar(x, count)[:, 1:] for x in similarities])

    features = _with_intercept(anchors)
    coefficients = np.zeros((features.shape[1], answers.shape[1]), np.float32)
    held_out = np.zeros(answers.shape, np.float32)
    for category in np.flatnonzero((answers == YES).any(axis=0)):
        fit = self_train(features, neighbours, answers[:, category], is_labelled, settings)
        coefficients[:, category], held_out[:, category] = fit
    held_out[answers == YES] = held_out[answers == YES].clip(1)
    held_out[answers == NO] = 0

    is_member = held_out > settings.member_score
    is_example = answers == YES
    examples = is_example.sum(axis=0).clip(1)
    means = unit_length(is_member.T.astype(np.float32) @ anchors)
    members = is_member[~is_labelled].sum(axis=0)
    # An example that is in the sample is a member of it too, though it has been set apart.
    is_sampled = (anchors[is_labelled] @ sampled.T > copy_similarity).any(axis=1)
    present = members + is_example[is_labelled][is_sampled].sum(axis=0)
    abundance = (present + _PRIOR_MEMBERS) / examples.clip(max=_USUAL_EXAMPLES)
    is_far = held_out[~is_labelled].max(axis=1) < settings.far_score
    return OpenSetModel(
        centre=embedding.centre,
        axes=embedding.axes,
        anchors=anchors,
        copy_similarity=np.array(copy_similarity),
        usual_similarity=np.array(np.median(np.vecdot(anchors, anchors[neighbours[:, 0]])), float),
        coefficients=coefficients,
        sideways=_fit_sideways(turned, of_turned, anchors, is_labelled, settings),
        held_out=held_out,
        is_example=is_example.astype(np.uint8),
        likeness=(means @ means.T).clip(0),
        cohesion=_cohesion(is_member, is_example, neighbours),
        abundance=np.log(abundance).clip(max=settings.most_abundance),
        outside=np.log(np.array((is_far.sum() + 1) / (len(is_far) + 2))),
        found=members,
        threshold=np.array(settings.least_threshold),
        offered_from=np.ones(answers.shape[1]),
        weights=np.array(settings.weights),
        settings=settings,
    )


def checked_on_sample(model: OpenSetModel, chances: Doubles, shares: Doubles) -> OpenSetModel:
    """Set the threshold, and deal with each category that is likely for no image, or for many.

    The first offers its best candidates. The second is only as distinct as the examples alone say.
    """
    settings = model.settings
    ranked = np.sort(chances, axis=0)
    is_likely = chances > _LIKELY
    agreement = (shares * is_likely).sum(axis=0) / is_likely.sum(axis=0).clip(1)
    is_common = is_likely.mean(axis=0) > _COMMON
    return replace(
        model,
        offered_from=np.where(ranked[-1] < _LIKELY, ranked[-settings.candidates], 1),
        cohesion=np.where(is_common, np.minimum(model.cohesion, agreement), model.cohesion),
        found=(chances > settings.least_threshold).sum(axis=0),
        threshold=np.array(_threshold(chances, settings)),
    )


def _threshold(chances: Doubles, settings: Settings) -> float:
    """Return the lowest at which the tags' mean chance is high enough, within the limits.

    This controls the Bayesian false discovery rate (Newton and others 2004).
    """
    for threshold in np.linspace(settings.least_threshold, settings.most_threshold, _STEPS):
        given = chances[chances >= threshold]
        if len(given) and given.mean() >= settings.expected_precision:
            return float(threshold)
    return settings.most_threshold


def _fit_sideways(
    turned: Floats, answers: Answers, anchors: Floats, is_labelled: Flags, settings: Settings
) -> Floats:
    """Regress each category's turned examples, and then all of them, against the anchors."""
    features = _with_intercept(np.vstack([turned, anchors]))
    weights = np.where([*np.ones(len(turned), bool), *is_labelled], 1, settings.first_weight)
    targets = np.column_stack([answers == SIDEWAYS, np.ones(len(turned), bool)])
    targets = np.pad(targets, [(0, len(anchors)), (0, 0)])
    coefficients = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    for column in np.flatnonzero(targets.any(axis=0)):
        is_turned = targets[:, column]
        coefficients[:, column], _ = regress(features, is_turned, is_turned, weights, settings)
    return coefficients


def _with_intercept(vectors: Floats) -> Floats:
    return np.column_stack([vectors, np.ones(len(vectors), np.float32)])


def _usual_distance(vectors: Floats, answers: Answers) -> float:
    """Return the cosine distance between two examples of one category: its mean, in the median."""
    members = (vectors[column == YES] for column in answers.T)
    distances = [x.var(axis=0, ddof=1).sum() for x in members if len(x) > 1]
    return max(float(np.median(distances or [0])), 1e-3)


def _without_copies(vectors: Floats, answers: Answers, similarity: float) -> tuple[Floats, Answers]:
    """Keep one of each burst or set of copies, which would leak into each other's held-out scores.

    This is leader clustering. The first row takes the answers of its followers, but for those that
    contradict it, which stay.
    """
    answers = answers.copy()
    is_kept = np.ones(len(vectors), bool)
    for rows in slices(len(vectors), _ROWS):
        are_twins = vectors[rows] @ vectors[: rows.stop].T > similarity
        for row, twins in enumerate(are_twins, rows.start):
            for leader in np.flatnonzero(twins[:row] & is_kept[:row]):
                if (answers[leader] * answers[row] >= 0).all():
                    answers[leader] = np.where(answers[leader], answers[leader], answers[row])
                    is_kept[row] = False
                    break
    return vectors[is_kept], answers[is_kept]


def _cohesion(is_member: Flags, is_example: Flags, neighbours: Integers) -> Doubles:
    """Self-training can drift to another tight cluster, which the examples' own neighbours show."""
    purity = sum(is_member[column] for column in neighbours.T) / neighbours.shape[1]
    means = [np.sum(purity * x, axis=0) / x.sum(axis=0).clip(1) for x in (is_member, is_example)]
    cohesion: Doubles = np.minimum(*means)
    return cohesion

"""Finding the images that a costly teacher would score highest, with few queries to it.

It is batched GP-UCB (Srinivas and others 2010) on the search embeddings.
"""

from collections.abc import Callable

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.solvers import ExactRidge
from scenesig.runtime.batching import slices
from scenesig.runtime.process_state import one_blas_thread

_MOST_KNOWN = 2000
_RIDGE = 0.1
_DECAY = 1.0
_OPTIMISM = 1.0  # the weight of exploration, in standard deviations
_SHORTLIST = 5000
_FIRST_SHARE = 0.2
_ROUNDS = 8


def ask_in_rounds(
    embeddings: Floats,
    scores: Doubles,
    ask: Callable[[Integers], Doubles],
    budget: int,
) -> None:
    """Fill in up to `budget` rows of (images, questions) `scores`, which are NaN where unknown.

    The first are drawn at random. After that, each question in turn takes its highest bound.
    """
    is_open = np.isnan(scores[:, 0])
    budget = min(budget, int(is_open.sum()))
    at_random = max(0, int(_FIRST_SHARE * budget) - int(np.sum(~is_open)))
    if budget == is_open.sum():
        at_random = budget
    sizes = [at_random, *map(len, np.array_split(np.arange(budget - at_random), _ROUNDS))]
    for number, size in enumerate(sizes):
        if not size:
            continue
        others = np.flatnonzero(is_open)
        if number == 0 or is_open.all():
            rows = np.random.default_rng(0).permutation(others)[:size]
        else:
            ranks = np.argsort(
                -upper_confidence_bound(embeddings, scores, others), axis=0, kind="stable"
            )
            rows = others[list(dict.fromkeys(ranks[:size].ravel().tolist()))[:size]]
        scores[rows] = ask(rows)
        is_open[rows] = False


@one_blas_thread
def upper_confidence_bound(embeddings: Floats, scores: Doubles, rows: Integers) -> Doubles:
    """Return the posterior mean plus a standard deviation; for all but a shortlist, the mean."""
    known = np.flatnonzero(np.isfinite(scores[:, 0]))
    if len(known) == 0:
        return np.zeros((len(rows), scores.shape[1]))
    if len(known) > _MOST_KNOWN:  # the best, and a fair sample of the rest
        by_score = known[np.argsort(-scores[known].max(axis=1), kind="stable")]
        rest = np.random.default_rng(0).permutation(by_score[_MOST_KNOWN // 2 :])
        known = np.concatenate([by_score[: _MOST_KNOWN // 2], rest[: _MOST_KNOWN // 2]])

    def kernel(some: Integers) -> Floats:
        return np.asarray(np.exp(_DECAY * (embeddings[some] @ embeddings[known].T - 1)))

    process = ExactRidge(kernel(known).astype(float), _RIDGE)
    centre, spread = scores[known].mean(axis=0), scores[known].std(axis=0)
    coefficients = process.coefficients(scores[known] - centre)
    guesses = np.concatenate([kernel(rows[x]) @ coefficients for x in slices(len(rows), 4096)])
    ranks = np.argsort(-guesses, axis=0, kind="stable")[: max(1, _SHORTLIST // scores.shape[1])]
    likeness = kernel(rows[shortlist := np.unique(ranks)])
    doubt = np.sqrt((1 - process.explained_variance(likeness)).clip(0))
    guesses[shortlist] += _OPTIMISM * doubt[:, None] * spread
    return np.asarray(guesses + centre)

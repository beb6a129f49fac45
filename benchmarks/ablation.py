"""What each step of the open-set method earns. The figures are in docs/learning.md."""

import numpy as np

from benchmarks.collection import HARD, MAIN, WEIGHT_FREE, prepare
from benchmarks.common import in_parallel, run_sections
from benchmarks.tasks import FIRST_DESIGN_SEED, OBJECTS, Task, draw


def evidence(task: Task, seed: int) -> list[np.ndarray]:
    """Return the terms of each pair of image and tag that has some score, and which are true.

    Then come each image's remoteness, and whether its predicted category is true.
    """
    head, features, truth, _ = draw(task, seed)
    model = head.fit_unlabelled(features).open_set
    scores = head.scorer.score(features)
    shares = head.shares(head.calibration.probabilities(scores.values))
    terms = model.terms(model.embed(head.scorer.transform(features)[0]), shares)
    is_true = np.array([[name in tags for name in head.categories] for tags in truth])
    # Many photos of flickr show clouds, night or trees without the tag.
    is_reliable = [task.data != "flickr" or name in OBJECTS for name in head.categories]
    is_kept = (terms[..., 0] > 0.2) & is_reliable
    remoteness = np.column_stack(
        [scores.distance / head.calibration.max_distance, np.ones(len(truth))]
    )
    is_right = is_true[np.arange(len(truth)), shares.argmax(axis=1)]
    return [terms[is_kept], is_true[is_kept], remoteness, is_right]


def weights() -> None:
    """The weights of the chances, by logistic regression on the design images."""
    from sklearn.linear_model import LogisticRegression

    main = [x for x in MAIN.values() for _ in range(4)]
    others = [x for x in [*HARD.values(), *WEIGHT_FREE.values()] if x.size != 40]
    prepare([*main, *others])
    calls = [
        (x, FIRST_DESIGN_SEED + 2 * at + y) for at, x in enumerate(main + others) for y in (0, 1)
    ]
    draws = in_parallel(evidence, calls)
    for name, column, chosen in [
        ("weights", 0, draws),
        ("NEARNESS_WEIGHTS", 2, draws[: 2 * len(main)]),
    ]:
        terms, is_true = (np.concatenate([x[at] for x in chosen]) for at in (column, column + 1))
        shares = np.concatenate([np.full(len(x[column]), 1000 / len(x[column])) for x in chosen])
        fitted = LogisticRegression(C=100, fit_intercept=False, solver="newton-cholesky")
        print(name, fitted.fit(terms, is_true, shares).coef_[0].round(2).tolist())


if __name__ == "__main__":
    run_sections(weights)

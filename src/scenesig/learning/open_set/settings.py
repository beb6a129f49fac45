"""Every constant of the method. `benchmarks.ablation` takes each step away in turn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Scores are on a scale where a category's median example has 1. Weights are those of rows."""

    # The embedding
    most_axes: int = 320
    rows_per_axis: int = 4
    evening: float = 0.25  # the power of the ratio of variances by which a feature is scaled
    copy_share: float = 0.2  # a near-duplicate's distance, as a share of that between examples

    # Self-training
    rounds: int = 5
    ridge: float = 0.2
    first_weight: float = 0.02  # of an unlabelled row in the first fit, beside an example's 1
    noise_floor: float = 2.0  # the least score of the median example, in the negatives' deviations
    member_score: float = 0.75
    outsider_score: float = 0.55
    outsider_neighbourhood: float = 0.5  # the most that its neighbours may score on average
    prior_margin: float = 1.26  # on the estimated share of members, which are never outsiders
    least_prior: float = 0.12  # below it, that estimate is too rough to use
    most_prior: float = 0.5  # unless the category alone is taught
    example_weight: float = 0.4
    member_weight: float = 0.05
    outsider_weight: float = 0.8
    rejected_weight: float = 2.0  # of a row to which a person said no

    # Scoring
    neighbours: int = 10
    nearest_examples: int = 3
    smoothing: float = 0.35  # the neighbours' share in a score
    second_tag_gain: float = 1.4
    competition: float = 2.0

    # From scores to chances
    far_score: float = 0.4
    most_abundance: float = 1.3
    expected_precision: float = 0.945
    least_threshold: float = 2 / 3
    most_threshold: float = 0.78
    least_cohesion: float = 0.42
    sideways_score: float = 0.65
    candidates: int = 10  # how many a category offers that finds nothing
    weights: tuple[float, ...] = (5.28, 6.41, 0.91, 3.12, 0.68, -0.59, -7.49)
    """Of the `terms` of the log odds. They are fitted by `benchmarks.ablation weights`."""


USUAL = Settings()

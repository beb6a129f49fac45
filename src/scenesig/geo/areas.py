"""Stratified estimators of accuracy and area from an error matrix (Olofsson and others 2014)."""

from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles

_Z = 1.96


class Interval(NamedTuple):
    """Estimates, and the half-widths of their 95% intervals. NaN is for what cannot be told."""

    value: Doubles
    margin: Doubles


class AreaEstimates(NamedTuple):
    shares: Doubles  # [mapped, true], of the whole area
    overall: Interval
    users: Interval  # of what is mapped as a class, the share that is that class
    producers: Interval  # of what is a class, the share that is mapped as it
    areas: Interval


def estimate_areas(counts: Doubles, mapped: Doubles) -> AreaEstimates:
    """`counts` are the sample's, as [mapped, true], and `mapped` is each class's area on the map.

    A class on the map that the sample misses is left out of all totals.
    """
    sizes = counts.sum(axis=1, keepdims=True)
    strata = np.where(sizes > 0, mapped[:, None], 0)
    within = counts / np.where(sizes > 0, sizes, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # One sample says nothing of the spread, which is then taken to be the largest possible.
        spreads = np.where(sizes > 1, within * (1 - within) / (sizes - 1), 0.25)
        cells, variances = strata * within, strata**2 * spreads
        areas, area_variances = cells.sum(axis=0), variances.sum(axis=0)
        right, right_variances = cells.diagonal(), variances.diagonal()
        producers = right / areas
        of_others = area_variances - right_variances
        of_producers = (1 - producers) ** 2 * right_variances + producers**2 * of_others
        total = strata.sum()
        return AreaEstimates(
            cells / total,
            _interval(right.sum() / total, right_variances.sum() / total**2),
            _interval(right / strata[:, 0], right_variances / strata[:, 0] ** 2),
            _interval(producers, of_producers / areas**2),
            _interval(areas, area_variances),
        )


def _interval(value: Doubles, variance: Doubles) -> Interval:
    return Interval(value, _Z * np.sqrt(variance))

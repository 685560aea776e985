"""Covariances from influence values of (k, rows)."""

import numpy as np

from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.codes import combine_codes
from equipoise.numerics.weighted import totals


def sandwich(influence: Floats, groups: Codes | None = None) -> Floats:
    """The sum of outer products over rows or, times G / (G - 1), over G groups' totals (Liang and Zeger 1986)."""
    if groups is None:
        return np.asarray(influence @ influence.T)
    sums = np.array([totals(groups, row) for row in influence])
    count = max(int(np.any(sums != 0, axis=0).sum()), 2)
    return np.asarray(sums @ sums.T * count / (count - 1))


def two_way_sandwich(influence: Floats, sets: Codes, clusters: Codes, contrasts: Floats) -> Floats:
    """V(sets) + V(clusters) - V(both) (Cameron, Gelbach and Miller 2011).

    Where that is not positive definite, it is the one that gives the `contrasts` the larger variance.
    """
    one_way = [sandwich(influence, sets), sandwich(influence, clusters)]
    both = one_way[0] + one_way[1] - sandwich(influence, combine_codes([sets, clusters]))
    if is_positive_definite(both):
        return both
    return max(one_way, key=lambda covariance: np.trace(contrasts @ covariance @ contrasts.T))


def is_positive_definite(covariance: Floats) -> bool:
    """Whether its least eigenvalue is above 0."""
    return bool(np.linalg.eigvalsh(covariance)[0] > 0)

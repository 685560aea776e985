"""Weighted sums and means. All arrays are (rows,)."""

import numpy as np

from equipoise.numerics.arrays import Codes, Floats


def totals(groups: Codes, values: Floats, count: int = 0) -> Floats:
    """The sum of the values in each of at least `count` groups."""
    return np.asarray(np.bincount(groups, values, minlength=count), dtype=np.float64)


def divide(top: Floats, bottom: Floats) -> Floats:
    """The quotient, or 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def group_means(groups: Codes, values: Floats, count: int = 0) -> Floats:
    """Of at least `count` groups. An empty one has 0."""
    return totals(groups, values, count) / np.maximum(np.bincount(groups, minlength=count), 1)


def mean(values: Floats, weights: Floats) -> float:
    """sum(w y) / sum(w)."""
    return float(weights @ values / weights.sum())


def effective_size(weights: Floats) -> float:
    """sum(w)^2 / sum(w^2) (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))

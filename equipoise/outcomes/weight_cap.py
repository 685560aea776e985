"""Relieving the residuals of extreme weights, where an outcome model can speak for their rows."""

import numpy as np

from equipoise.design.design import Design
from equipoise.numerics.arrays import Floats

# Empirical; see benchmarks/ablation.py. A residual weighs at most max(LEAST_CAP, CAP_GROWTH m^CAP_POWER) / m,
# where the smallest arm has m rows.
LEAST_CAP, CAP_GROWTH, CAP_POWER = 3, 0.85, 0.25


def weight_cap(design: Design) -> Floats:
    """(rows,): a few times an average row's share of the smallest arm. The multiple grows with the sample.

    Where overlap is thin the outcome model then decides, and not a row or two. The estimate stays doubly robust
    because that model has terms in the score for each arm, which do the work of the weight that was cut.
    """
    sample = design.sample
    kept = sample.weight * (design.weights > 0)
    smallest = min(sample.arms, key=lambda arm: kept[arm].sum())
    multiple = max(LEAST_CAP, CAP_GROWTH * np.count_nonzero(kept[smallest]) ** CAP_POWER)
    return np.asarray(multiple * sample.weight / kept[smallest].sum())

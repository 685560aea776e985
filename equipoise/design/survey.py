"""Survey weights for designs whose sets are too small to weight within.

A lone match stands in for its set whatever its own survey weight, so weights inside sets would leave the
sample's make-up in the estimate. Rows are matched as if equal, and weighted afterwards.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, DesignOptions
from equipoise.design.scores import Scores
from equipoise.numerics.weighted import divide, totals


def match_then_weight(
    match: Callable[[Sample, Scores, DesignOptions], Adjusted], sample: Sample, scores: Scores, options: DesignOptions
) -> Adjusted:
    """Each row's matching weight times its survey weight, then scaled so that, in broad bands of the score,
    each arm sums to the target population. The scaling matters where sampling depends on the treatment.
    """
    matched = match(replace(sample, weight=np.ones(len(sample))), scores, options)
    if not matched.target.any():
        return matched
    weights, target, arms = matched.weights * sample.weight, matched.target * sample.weight, sample.arms
    count = max(1, round(min(np.count_nonzero(weights[arm]) for arm in arms) ** (1 / 3)))
    cuts = np.quantile(scores.values[target > 0], np.arange(1, count) / count)
    bands = np.searchsorted(cuts, scores.values, side="right")
    cells = arms.cell_of(bands)
    factors = divide(np.repeat(totals(bands, target, count), len(arms)), totals(cells, weights, len(arms) * count))
    weights *= np.where(factors > 0, factors, 1)[cells]
    for arm in arms:
        weights[arm] *= target.sum() / weights[arm].sum()
    return replace(matched, weights=weights, target=target)

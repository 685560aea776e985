"""Survey weights for designs whose sets are too small to weight within.

A lone match stands in for its set whatever its own survey weight, so weights inside sets would leave the
sample's make-up in the estimate. Rows are matched as if equal, and weighted afterwards.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from api_schemas.spec import Spec
from equipoise.adjustments.design import Design, cells_of
from equipoise.arrays import divide, totals
from equipoise.data.sample import Sample
from equipoise.scores import Scores

Adjuster = Callable[[Sample, Scores, Spec], Design]


def weighted_afterwards(match: Adjuster) -> Adjuster:
    """Each row's matching weight times its survey weight, then scaled so that, in broad bands of the score,
    each arm sums to the target population. The scaling matters where sampling depends on the treatment.
    """

    def adjust(sample: Sample, scores: Scores, spec: Spec) -> Design:
        if not sample.is_weighted:
            return match(sample, scores, spec)
        design = match(replace(sample, weight=np.ones(len(sample))), scores, spec)
        weights, target = design.weights * sample.weight, design.target * sample.weight
        if not target.any():
            return design
        count = max(1, round(min(np.count_nonzero(weights[arm]) for arm in sample.arms) ** (1 / 3)))
        cuts = np.quantile(scores.values[target > 0], np.arange(1, count) / count)
        bands = np.searchsorted(cuts, scores.values, side="right")
        cells = cells_of(bands, sample)
        factors = divide(np.repeat(totals(bands, target, count), 2), totals(cells, weights, 2 * count))
        weights *= np.where(factors > 0, factors, 1)[cells]
        for arm in sample.arms:
            weights[arm] *= target.sum() / weights[arm].sum()
        return replace(design, weights=weights, target=target)

    return adjust

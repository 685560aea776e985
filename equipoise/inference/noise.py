"""How each arm's mean errs, beyond its variance: on which side its tail lies, and how few rows it rests on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equipoise.inference.arm_means import ArmMeans
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.weighted import divide, effective_size, totals

# Away from its tail, a mean's variance is let fall at only this share of the full rate. For a count of events,
# that brings Wilson's lower limit close to the exact one.
SHORT_SIDE_RATE = 2 / 3
# The most that a variance grows for each unit of the mean, in standard errors: a very long tail would otherwise give
# limits far wider than their level needs. It is empirical; run `benchmarks/intervals.py` after changing it.
MAX_GROWTH = 0.55
LEAST_DF = 3


@dataclass(frozen=True)
class ArmNoise:
    """Each array but the first is (arms,)."""

    row_errors: Floats  # (rows,): each weighted residual
    variance: Floats  # of the weighted residuals
    # What the variance would gain for each unit by which the true mean lay above, or below, the estimate.
    growth_above: Floats
    growth_below: Floats
    df: Floats  # that the variance is estimated on


class _Sums(NamedTuple):
    """By arm, over rows or clusters with weights w and residuals r. Means are under those weights."""

    effective_size: Floats
    effective_rows: Floats  # had there been no clusters
    df: Floats  # sum(w^2)^2 / sum(w^4) (Satterthwaite 1946)
    variance: Floats  # sum((w r)^2)
    row_variance: Floats  # had there been no clusters
    own_growth: Floats  # 2 sum(w r |w r|) / sum(|w r|)
    mean_size: Floats  # of |r|
    mean_square: Floats  # of r^2
    mean_signed_square: Floats  # of r |r|


def describe_noise(means: ArmMeans, outcomes: Floats, is_probability: bool, clusters: Codes | None) -> ArmNoise:
    """`outcomes` are the observed ones. A risk p on n effective rows has the binomial growth, (1 - 2 p) / n."""
    own_weights = means.arms.own(means.weights + means.model_weights)
    weights, errors = np.abs(own_weights * means.standing_for), own_weights * means.residuals
    by_arm = [_sums(weights[arm], errors[arm], None if clusters is None else clusters[arm]) for arm in means.arms]
    sums = _Sums(*np.array(by_arm).T)
    if is_probability:
        pooled = sums.effective_rows**2
        design_effect = max(1, pooled @ sums.variance / (pooled @ sums.row_variance + 1e-300))
        rates = [design_effect * (1 - 2 * means.values.clip(0, 1)) / sums.effective_rows]
    else:
        rates = _growth_of_amounts(sums, outcomes)
    above, below = (
        np.max([np.maximum(side * rate, SHORT_SIDE_RATE * side * rate) for rate in rates], axis=0) for side in (1, -1)
    )
    # Satterthwaite's alone errs on the wide side, as the variance's growth allows for heavy rows too.
    df = np.maximum(np.sqrt(sums.df * sums.effective_size), LEAST_DF)
    return ArmNoise(errors, sums.variance, above, below, df)


def _growth_of_amounts(sums: _Sums, outcomes: Floats) -> list[Floats]:
    """An arm's own rate, and the one that all arms' residuals would have under its weights.

    A small arm seldom holds a long tail, so it must borrow one. The rate is 2 E[r |r|] / E[|r|] over the arm's size,
    which is the binomial's for two values, and 0 for symmetric noise.
    """
    size, share = sums.effective_size, sums.effective_size / sums.effective_size.sum()
    spread = divide(sums.mean_size, np.asarray(share @ sums.mean_size))
    # Smaller residuals than the others' may only mean that the tail was missed, so they count for less than larger.
    scale = np.maximum(spread, np.sqrt(spread))
    borrowed = divide(2 * share @ sums.mean_signed_square, np.asarray(share @ sums.mean_size)) / size
    se = np.sqrt(np.maximum(sums.variance, scale**2 * (share @ sums.mean_square) / size))
    # Where a single event is large beside the standard error, as with sparse counts, its size is what counts.
    most = np.maximum(MAX_GROWTH * se, _usual_jump(outcomes) / sums.effective_rows)
    return [rate.clip(-most, most) for rate in (sums.own_growth, borrowed * np.maximum(spread, 1))]


def _usual_jump(outcomes: Floats) -> float:
    """How much further from their mean the outcomes on one side of it lie than those on the other."""
    deviations = outcomes - outcomes.mean()
    above = np.clip(np.count_nonzero(deviations > 0), 1, len(outcomes) - 1)
    return float(np.abs(deviations).sum() / 2 * abs(1 / above - 1 / (len(outcomes) - above)))


def _sums(weights: Floats, errors: Floats, clusters: Codes | None) -> list[Floats | float]:
    effective_rows, row_variance = effective_size(weights), errors @ errors
    if clusters is not None:
        weights, errors = totals(clusters, weights), totals(clusters, errors)
    squares, sizes, total = weights * weights, np.abs(errors), weights.sum()
    residual_sizes = sizes / (weights + 1e-300)
    return [
        effective_size(weights),
        effective_rows,
        effective_size(squares),
        errors @ errors,
        row_variance,
        2 * (errors @ sizes) / (sizes.sum() + 1e-300),
        sizes.sum() / total,
        sizes @ residual_sizes / total,
        errors @ residual_sizes / total,
    ]

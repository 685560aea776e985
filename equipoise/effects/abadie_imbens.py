"""Standard errors for matching with replacement."""

import numpy as np

from equipoise.adjustments.design import Neighbours
from equipoise.adjustments.neighbours import (
    by_group_and_score,
    nearest_windows,
    search,
    spread_over_windows,
    window_sums,
)
from equipoise.adjustments.weighting import tilt
from equipoise.arrays import Codes, Floats
from equipoise.data.sample import Sample
from equipoise.effects.means import Means
from equipoise.effects.outcome_fit import by_arm
from equipoise.regression import cross, solve
from equipoise.scores import Likelihood, Scores

# Conditional variances and covariances come from so many rows of one arm with the nearest scores.
LOCAL_ROWS = 2


def matching_covariance(sample: Sample, scores: Floats, matches: Neighbours, means: Means) -> Floats:
    """Abadie and Imbens (2006), theorem 7.

    The spread of the imputed outcomes counts each row's noise once for each use. A row used K times
    adds K^2 times its noise, so the rest is added from a local estimate of that noise.
    """
    rows, pool, start, stop = matches.rows, matches.pool, matches.start, matches.stop
    residuals, own = means.residuals, by_arm(sample)
    borrowed = np.zeros(len(sample))
    borrowed[rows] = window_sums(residuals[pool], start, stop) / (stop - start)
    imputed = means.predictions + own * residuals + (1 - own) * borrowed - means.values[:, None]
    counted = means.target**2
    counted[pool] += spread_over_windows((means.target[rows] / (stop - start)) ** 2, start, stop, len(pool))

    noise = np.empty(len(sample))
    for arm in sample.arms:
        ordered, low, high = _local_windows(scores, arm, arm)
        size, values = high - low, residuals[ordered]
        noise[ordered] = (window_sums(values**2, low, high) - window_sums(values, low, high) ** 2 / size) / (size - 1)
    noise *= means.inflation**2
    weights = means.weights if means.through_model is None else means.weights + means.through_model
    spread = imputed * means.target
    return spread @ spread.T + (weights * noise) @ weights.T - np.diag(own @ (counted * noise))


def fitted_score_correction(
    sample: Sample, scores: Scores, likelihood: Likelihood, means: Means, estimand: str
) -> Floats:
    """Abadie and Imbens (2016), theorems 1 and 2: -c'Vc + d'Vd, for each arm's mean.

    V is the covariance of the score's coefficients, c the estimate's covariance with their likelihood
    score, and d the derivative in them of the target's mean, which is 0 for the ATE. E[x y | score]
    comes from neighbours on the score, so no matching on the covariates is needed.
    """
    density, slope = tilt(scores.values, estimand)
    scale = likelihood.density / density.sum()
    c, d = [], []
    for index, (arm, sign) in enumerate(zip(sample.arms, (1, -1), strict=True)):
        other = sample.arms[1 - index]
        chance = np.maximum(scores.values if sign == 1 else 1 - scores.values, 1e-12)
        own_windows, other_windows = (
            _local_windows(scores.values, arm, arm),
            _local_windows(scores.values, other, arm),
        )
        pool = own_windows[0]
        # Each row's outcome under this arm: its own, or its neighbours'.
        level, (ordered, low, high) = means.residuals.copy(), other_windows
        level[ordered] = window_sums(means.residuals[pool], low, high) / (high - low)
        moved = cross(likelihood.x, scale * slope * level)
        balancing = scale * sign * density / chance
        d.append(moved + _covariance_sum(likelihood.x, means.residuals, pool, other_windows, scale * slope))
        c.append(
            moved
            + _covariance_sum(likelihood.x, means.residuals, pool, other_windows, balancing)
            + _covariance_sum(likelihood.x, means.residuals, pool, own_windows, balancing - scale * slope)
        )
    gain, loss = (np.array(part) @ solve(likelihood.information, np.array(part).T) for part in (c, d))
    return np.asarray(loss - gain)


def _local_windows(scores: Floats, rows: slice, pool: slice) -> tuple[Codes, Codes, Codes]:
    """The rows in the order of their scores, and each one's nearest in the pool, itself included."""
    groups = np.zeros(len(scores), np.intp)
    ordered, ordered_pool = (by_group_and_score(np.arange(arm.start, arm.stop), scores, groups) for arm in (rows, pool))
    return ordered, *nearest_windows(search(ordered, ordered_pool, scores, groups), scores, LOCAL_ROWS)


def _covariance_sum(x: Floats, y: Floats, pool: Codes, windows: tuple[Codes, Codes, Codes], factors: Floats) -> Floats:
    """The sum over rows of factor times the covariance of x and y in the row's window."""
    rows, low, high = windows
    amounts = factors[rows] / (high - low - 1)
    local_means = window_sums(y[pool], low, high) / (high - low)
    loadings = np.zeros(len(y))
    loadings[pool] = y[pool] * spread_over_windows(amounts, low, high, len(pool))
    loadings[pool] -= spread_over_windows(amounts * local_means, low, high, len(pool))
    return cross(x, loadings)

"""Standard errors for matching with replacement."""

import numpy as np

from equipoise.adjustments.design import Neighbours
from equipoise.adjustments.neighbours import (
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


def matching_covariance(sample: Sample, scores: Scores, matches: Neighbours, means: Means) -> Floats:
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
    for ordered in sample.split(scores.order):
        low, high = _local_windows(scores, ordered, ordered)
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
    c, d, arms = [], [], sample.split(scores.order)
    for own, other, sign in ((*arms, 1), (*arms[::-1], -1)):
        chance = np.maximum(scores.values if sign == 1 else 1 - scores.values, 1e-12)
        moving, balancing = scale * slope, scale * sign * density / chance
        y, (low, high) = means.residuals[own], _local_windows(scores, other, own)
        # Each row's outcome under this arm: its own, or its neighbours'.
        level = means.residuals.copy()
        level[other] = window_sums(y, low, high) / (high - low)
        for_c, for_d = moving * level, moving * level
        for_d[own] += _covariance_loadings(y, low, high, moving[other])
        with_own = _covariance_loadings(y, *_local_windows(scores, own, own), (balancing - moving)[own])
        for_c[own] += _covariance_loadings(y, low, high, balancing[other]) + with_own
        c.append(cross(likelihood.x, for_c))
        d.append(cross(likelihood.x, for_d))
    gain, loss = (np.array(part) @ solve(likelihood.information, np.array(part).T) for part in (c, d))
    return np.asarray(loss - gain)


def _local_windows(scores: Scores, rows: Codes, pool: Codes) -> tuple[Codes, Codes]:
    """Each row's nearest in the pool, itself included. Both are in the order of their scores."""
    one_group = np.broadcast_to(0, len(scores.values))
    return nearest_windows(search(rows, pool, scores.values, one_group), scores.values, LOCAL_ROWS)


def _covariance_loadings(y: Floats, low: Codes, high: Codes, factors: Floats) -> Floats:
    """x . loadings is the sum over windows of factor times the covariance of x and y in the window."""
    amounts = factors / (high - low - 1)
    local_means = window_sums(y, low, high) / (high - low)
    return y * spread_over_windows(amounts, low, high, len(y)) - spread_over_windows(
        amounts * local_means, low, high, len(y)
    )

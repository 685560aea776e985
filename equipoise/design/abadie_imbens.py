"""Matches made with replacement, and their variance (Abadie and Imbens 2006, 2016)."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from equipoise.design.design import Design, Structure
from equipoise.design.estimands import CONTROL, TREATED
from equipoise.design.neighbours import find_candidates, nearest_windows, spread_over_windows, window_sums
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates
from equipoise.inference.likelihood import Likelihood
from equipoise.inference.sandwich import is_positive_definite
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.least_squares import cross, solve
from equipoise.numerics.weighted import divide

# Conditional variances and covariances come from so many rows of one arm with the nearest scores.
LOCAL_ROWS = 2


class _Neighbourhoods:
    """`rows` has each arm's, by exact group and score. `of(a, b)` gives, for those of a, windows into those of b."""

    def __init__(self, design: Design) -> None:
        self.scores, self.groups = design.scores.values, design.sample.exact
        self.rows = design.sample.arms.split(design.scores.order_within(self.groups))
        self.of = cache(self._windows)

    def _windows(self, seeking: int, pool: int) -> tuple[Codes, Codes]:
        candidates = find_candidates(self.rows[seeking], self.rows[pool], self.scores, self.groups)
        return nearest_windows(candidates, self.scores, LOCAL_ROWS)


@dataclass(frozen=True)
class MatchesWithReplacement(Structure):
    """Row `rows[i]` is matched to `pool[start[i]:stop[i]]`."""

    rows: Codes
    pool: Codes
    start: Codes
    stop: Codes
    distance: float

    def estimates(self, design: Design, means: ArmMeans, units: Codes) -> Estimates:
        """Their formulas are for independent rows that count alike. Otherwise the weights are taken as fixed."""
        sample, likelihood = design.sample, design.scores.likelihood
        if sample.is_weighted or sample.cluster is not None or means.censoring_influence is not None:
            return super().estimates(design, means, units)
        nearby = _Neighbourhoods(design)
        covariance = self._covariance(means, nearby)
        # The correction is derived for a plain analysis of the whole population. An outcome model needs none.
        whole = len(self.rows) == np.count_nonzero(design.population.weights(sample))
        if likelihood and means.is_plain and whole and not sample.exact.any():
            corrected = covariance + _fitted_score_correction(design, likelihood(), means, nearby)
            if is_positive_definite(corrected):
                return Estimates(means.values, corrected, "abadie_imbens_fitted_score")
        return Estimates(means.values, covariance, "abadie_imbens")

    def summary(self, design: Design) -> dict[str, Any]:
        return {"total_distance": self.distance}

    def pair_count(self) -> int:
        return int((self.stop - self.start).sum())

    def pairs(self) -> tuple[Codes, Codes, Floats]:
        sizes = self.stop - self.start
        places = np.arange(sizes.sum()) + np.repeat(self.start - (np.cumsum(sizes) - sizes), sizes)
        return np.repeat(self.rows, sizes), self.pool[places], np.repeat(1 / sizes, sizes)

    def among(self, kept: Mask) -> Self:
        places = np.flatnonzero(kept)
        return replace(self, rows=places[self.rows], pool=places[self.pool])

    def _covariance(self, means: ArmMeans, nearby: _Neighbourhoods) -> Floats:
        """(arms, arms), by theorem 7 of 2006.

        The spread of the imputed outcomes counts each row's noise once for each use. A row used K times
        adds K^2 times its noise, so the rest is added from a local estimate of that noise.
        """
        rows, pool, start, stop = self.rows, self.pool, self.start, self.stop
        residuals, in_arm = means.residuals, means.arms.indicators
        borrowed = np.zeros(len(residuals))
        borrowed[rows] = window_sums(residuals[pool], start, stop) / (stop - start)
        imputed = means.predictions + np.where(in_arm, residuals, borrowed) - means.values[:, None]
        counted = means.target**2
        counted[pool] += spread_over_windows((means.target[rows] / (stop - start)) ** 2, start, stop, len(pool))

        noise = np.empty(len(residuals))
        for arm, ordered in enumerate(nearby.rows):
            low, high = nearby.of(arm, arm)
            size, local = high - low, residuals[ordered]
            found = divide(window_sums(local**2, low, high) - window_sums(local, low, high) ** 2 / size, size - 1.0)
            # A row that is its arm's only one in an exact group takes the others' mean.
            noise[ordered] = np.where(size > 1, found, found[size > 1].mean() if size.max() > 1 else local.var())
        noise *= means.inflation**2
        weights, spread = means.weights + means.model_weights, imputed * means.target
        return np.asarray(spread @ spread.T + (weights * noise) @ weights.T - np.diag(in_arm @ (counted * noise)))


def _fitted_score_correction(
    design: Design, likelihood: Likelihood, means: ArmMeans, nearby: _Neighbourhoods
) -> Floats:
    """(arms, arms): -c'Vc + d'Vd, by theorems 1 and 2 of 2016.

    V is the covariance of the score's coefficients, c the estimate's covariance with their likelihood
    score, and d the derivative in them of the target's mean, which is 0 for the ATE. E[x y | score]
    comes from neighbours on the score, so no matching on the covariates is needed.
    """
    scores = design.scores.values
    density, slope = design.population.tilt(scores)
    scale = likelihood.density / density.sum()
    c, d = [], []
    for arm, other_arm, chance, sign in ((TREATED, CONTROL, scores, 1), (CONTROL, TREATED, 1 - scores, -1)):
        own, other = nearby.rows[arm], nearby.rows[other_arm]
        moving, balancing = scale * slope, scale * sign * density / np.maximum(chance, 1e-12)
        y, (low, high) = means.residuals[own], nearby.of(other_arm, arm)
        # Each row's outcome under this arm: its own, or its neighbours'.
        level = means.residuals.copy()
        level[other] = window_sums(y, low, high) / (high - low)
        for_c, for_d = moving * level, moving * level
        for_d[own] += _covariance_loadings(y, low, high, moving[other])
        with_own = _covariance_loadings(y, *nearby.of(arm, arm), (balancing - moving)[own])
        for_c[own] += _covariance_loadings(y, low, high, balancing[other]) + with_own
        c.append(cross(likelihood.x, for_c))
        d.append(cross(likelihood.x, for_d))
    gain, loss = (np.array(part) @ solve(likelihood.information, np.array(part).T) for part in (c, d))
    return np.asarray(loss - gain)


def _covariance_loadings(y: Floats, low: Codes, high: Codes, factors: Floats) -> Floats:
    """x . loadings is the sum over windows of factor times the covariance of x and y in the window."""
    amounts = factors / (high - low - 1)
    local_means = window_sums(y, low, high) / (high - low)
    return y * spread_over_windows(amounts, low, high, len(y)) - spread_over_windows(
        amounts * local_means, low, high, len(y)
    )

"""Tests on several estimates at once. Each `Estimates` here holds one."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from equipoise.inference.estimates import Estimates, correlation
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import solve

DRAWS = 20_000


def wald_test_of_equality(each: Sequence[Estimates]) -> tuple[float, int, float]:
    """Wald's statistic d' (C V C')^-1 d, where d = C v holds the differences; its degrees of freedom; its p-value."""
    values, errors = np.array([[estimate.values[0], estimate.se[0]] for estimate in each]).T
    contrasts = np.diff(np.eye(len(each)), axis=0)
    differences, covariance = contrasts @ values, correlation(each) * np.outer(errors, errors)
    statistic = float(differences @ solve(contrasts @ covariance @ contrasts.T, differences))
    return statistic, len(differences), float(chdtrc(len(differences), statistic))


def adjusted_p_values(each: Sequence[Estimates], p_values: Floats) -> Floats:
    """(m,): by the step-down test of the largest |z| (Westfall and Young 1993), for jointly normal estimates.

    The chance of any false finding stays at the level, and estimates that move together pay less than by Holm's rule.
    """
    if len(each) < 2:
        return p_values
    order = np.argsort(p_values, kind="stable")
    ordered = correlation(each)[np.ix_(order, order)]
    eigenvalues, vectors = np.linalg.eigh(ordered)
    random = np.random.default_rng(0)
    draws = random.standard_normal((DRAWS, len(each))) @ (vectors * np.sqrt(eigenvalues.clip(0)) @ vectors.T)
    steps = [_chance_of_any(p_values[row], ordered[step:, step:], draws[:, step:]) for step, row in enumerate(order)]
    return np.maximum.accumulate(np.minimum(steps, 1))[np.argsort(order)]


def _chance_of_any(p_value: float, correlations: Floats, draws: Floats) -> float:
    """P(max |Z| >= z) = m p E[1 / N], where N of the m pass z in draws in which one is made to.

    This is the importance sampler of Owen, Maximov and Chertkov (2019). It stays accurate however small p is.
    """
    count, numbers = draws.shape[1], np.arange(len(draws))
    if p_value < 1e-290:
        return float(count * p_value)
    forced = numbers % count
    own = draws[numbers, forced]
    beyond = -ndtri(ndtr(own) * p_value / 2)
    given = draws + correlations[forced] * (beyond - own)[:, None]
    passing = np.maximum((np.abs(given) >= -ndtri(p_value / 2)).sum(axis=1), 1)
    return max(p_value, count * p_value * float(np.mean(1 / passing)))

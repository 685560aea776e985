"""Standardised mean differences of the covariates, their squares and their products.

All come from a few cross-product matrices, so no column of products is ever formed.
"""

from dataclasses import dataclass

import numpy as np

from api_schemas.balance import Asamd, BeforeAfter
from equipoise.arrays import Floats, divide, row_blocks
from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.regression import gram
from equipoise.run import SERIAL, Run

NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class Differences:
    """Square matrices over [1, covariates]: entry (0, j) is a covariate, (j, j) its square, (j, k) a product."""

    before: Floats
    after: Floats
    noise: Floats  # the standard error that `after` would have by chance alone
    spread: Floats  # the denominators
    kinds: dict[str, tuple[np.ndarray, np.ndarray]]  # the entries that count as main, squares, interactions
    # Arms by covariates.
    variances_before: Floats
    variances_after: Floats

    def asamd(self) -> Asamd:
        """Keller, Kim and Steiner (2013), table 1."""
        figures = {
            kind: np.array([np.abs(matrix[entries]).mean() for matrix in (self.before, self.after)])
            for kind, entries in self.kinds.items()
            if entries[0].size
        }
        figures["overall"] = np.mean(list(figures.values()), axis=0) if figures else np.full(2, np.nan)
        pairs = {kind: figures.get(kind, (None, None)) for kind in Asamd.model_fields}
        return Asamd(**{kind: BeforeAfter(before=pair[0], after=pair[1]) for kind, pair in pairs.items()})


def standardised_differences(sample: Sample, weights: Floats, estimand: str, run: Run = SERIAL) -> Differences:
    """Over the unadjusted standard deviation, before and after alike, as in MatchIt."""
    x = sample.covariates.values
    binary = np.array([term.binary for term in sample.covariates.terms])
    arms = run.map(lambda arm: _arm_moments(x[arm], sample.weight[arm], weights[arm], binary), sample.arms, x.size)
    before, variance, after, variance_after, noise = (np.array(part) for part in zip(*arms, strict=True))
    pooled = variance.mean(axis=0)
    preferred = {"att": variance[0], "atc": variance[1]}.get(estimand, pooled)
    # A level that the target arm lacks has no spread there.
    denominator = np.where(preferred > NO_VARIANCE, preferred, pooled)
    spread = np.sqrt(np.where(denominator > NO_VARIANCE, denominator, 0))
    return Differences(
        before=divide(before[0] - before[1], spread),
        after=divide(after[0] - after[1], spread),
        noise=divide(np.sqrt(noise.sum(axis=0)), spread),
        spread=spread,
        kinds=_kinds(sample.covariates, spread > 0),
        variances_before=variance[:, 0, 1:],
        variances_after=variance_after,
    )


def _arm_moments(x: Floats, base: Floats, weights: Floats, binary: np.ndarray) -> tuple[Floats, ...]:
    before_shares, after_shares = base / base.sum(), weights / weights.sum()
    before, fourth, after, noisy, noisy_fourth = np.zeros((5, x.shape[1] + 1, x.shape[1] + 1))
    for rows in row_blocks(*x.shape):
        block, squares, squared_shares = x[rows], x[rows] ** 2, after_shares[rows] ** 2
        before += gram(block, before_shares[rows])
        fourth += gram(squares, before_shares[rows])
        after += gram(block, after_shares[rows])
        noisy += gram(block, squared_shares)
        noisy_fourth += gram(squares, squared_shares)
    variance = np.maximum(fourth - before**2, 0)
    # A two-valued column has p (1 - p); the others the unbiased weighted variance.
    correction = np.full_like(variance, 1 / max(1 - before_shares @ before_shares, 1e-12))
    correction[0, 1:][binary] = 1
    variance_after = (np.diag(after)[1:] - after[0, 1:] ** 2) / max(1 - noisy[0, 0], 1e-12)
    # The larger of what the weighted rows show and what the arm's spread implies, as few rows can hide noise.
    shown = noisy_fourth - 2 * after * noisy + after**2 * noisy[0, 0]
    return before, variance * correction, after, variance_after, np.maximum(shown, variance * noisy[0, 0])


def _kinds(covariates: Features, varies: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Without the squares of two-valued columns, or products within one covariate."""
    source = np.unique([term.name for term in covariates.terms], return_inverse=True)[1]
    continuous = np.array([not term.binary for term in covariates.terms])
    main = np.flatnonzero(varies[0, 1:]) + 1
    squares = np.flatnonzero(np.diag(varies)[1:] & continuous) + 1
    first, second = np.nonzero(np.triu(varies[1:, 1:] & (source[:, None] != source), 1))
    return {"main": (0 * main, main), "squares": (squares, squares), "interactions": (first + 1, second + 1)}

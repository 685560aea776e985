"""Standardised mean differences of the covariates, their squares and their products.

All come from a few cross-product matrices, so no column of products is ever formed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from api_schemas.balance import Asamd, BeforeAfter
from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.design.estimands import TargetPopulation
from equipoise.numerics.arrays import Codes, Floats, row_blocks
from equipoise.numerics.least_squares import gram
from equipoise.numerics.weighted import divide, effective_size, totals
from equipoise.runtime.threads import ONE_THREAD, Threads

NO_VARIANCE = 1e-12


@dataclass(frozen=True)
class Differences:
    """Square matrices over [1, covariates]: entry (0, j) is a covariate, (j, j) its square, (j, k) a product."""

    before: Floats
    after: Floats
    noise: Floats  # the standard error that `after` would have by chance alone
    spread: Floats  # the denominators
    kinds: dict[str, tuple[np.ndarray, np.ndarray]]  # the entries that count as main, squares, interactions
    # (arms, covariates)
    means_before: Floats
    variances_before: Floats
    variances_after: Floats
    sizes_before: Floats  # effective
    # (covariates,): the noise of a difference in the means of standardised values, by the weights alone.
    least_noise: Floats

    def asamd(self) -> Asamd:
        """The mean absolute difference over each kind of term (Keller, Kim and Steiner 2013, table 1)."""
        figures = {
            kind: np.array([np.abs(matrix[entries]).mean() for matrix in (self.before, self.after)])
            for kind, entries in self.kinds.items()
            if entries[0].size
        }
        figures["overall"] = np.mean(list(figures.values()), axis=0) if figures else np.full(2, np.nan)
        pairs = {kind: figures.get(kind, (None, None)) for kind in Asamd.model_fields}
        return Asamd(**{kind: BeforeAfter(before=pair[0], after=pair[1]) for kind, pair in pairs.items()})


def standardised_differences(
    sample: Sample, weights: Floats, population: TargetPopulation, threads: Threads = ONE_THREAD
) -> Differences:
    """(treated mean - control mean) / s, under the survey weights and under `weights`, which is (rows,).

    s is the unadjusted SD before and after alike, as in MatchIt: the target arm's, or sqrt((v1 + v0) / 2).
    """
    x = sample.covariates.values
    binary = np.array([term.binary for term in sample.covariates.terms])

    def sums_of(part: tuple[slice, slice]) -> Floats:
        arm, rows = part
        return _sums(x[arm][rows], sample.weight[arm][rows], weights[arm][rows])

    # In a few parts of like size, so that threads share the work whatever the sizes of the arms.
    parts = [(arm, rows) for arm in sample.arms for rows in row_blocks(arm.stop - arm.start, 8, least=len(x) // 8)]
    sums = threads.map(sums_of, parts, x.size)
    arms = [
        _arm_moments(
            np.sum([found for found, part in zip(sums, parts, strict=True) if part[0] == arm], axis=0),
            sample.weight[arm],
            binary,
        )
        for arm in sample.arms
    ]
    before, variance, after, variance_after, noise = (np.array(part) for part in zip(*arms, strict=True))
    pooled = variance.mean(axis=0)
    preferred = pooled if population.arm is None else variance[population.arm]
    # A level that the target arm lacks has no spread there.
    denominator = np.where(preferred > NO_VARIANCE, preferred, pooled)
    spread = np.sqrt(np.where(denominator > NO_VARIANCE, denominator, 0))
    return Differences(
        before=divide(before[0] - before[1], spread),
        after=divide(after[0] - after[1], spread),
        noise=divide(np.sqrt(noise.sum(axis=0)), spread),
        spread=spread,
        kinds=_kinds(sample.covariates, spread > 0),
        means_before=before[:, 0, 1:],
        variances_before=np.where(variance[:, 0, 1:] > NO_VARIANCE, variance[:, 0, 1:], 0),
        variances_after=variance_after,
        sizes_before=np.outer([effective_size(sample.weight[arm]) for arm in sample.arms], np.ones(len(binary))),
        least_noise=np.full(len(binary), np.sqrt(sum(1 / effective_size(weights[arm]) for arm in sample.arms))),
    )


def observed_differences(
    sample: Sample, weights: Floats, population: TargetPopulation, threads: Threads
) -> Differences:
    """The same, but a covariate's own difference is of its observed values, and the noise allows for clusters."""
    whole = standardised_differences(sample, weights, population, threads)
    for columns, seen in sample.covariates.with_gaps():
        part = replace(sample, covariates=sample.covariates.select(columns), weight=sample.weight * seen)
        # An arm may have no values at all.
        with np.errstate(divide="ignore", invalid="ignore"):
            own = standardised_differences(part, weights * seen, population, threads)
        entries, undefined = 1 + np.array(columns), np.isnan(own.after[0, 1:])
        for field in ("before", "after", "noise", "spread"):
            getattr(whole, field)[0, entries] = np.where(undefined, 0, getattr(own, field)[0, 1:])
        for field in ("means_before", "variances_before", "variances_after", "sizes_before", "least_noise"):
            getattr(whole, field)[..., columns] = getattr(own, field)
    if sample.cluster is None:
        return whole
    factors = np.sqrt([1, *_design_effects(sample, weights, sample.cluster)])
    noise = whole.noise * np.maximum.outer(factors, factors)
    return replace(whole, noise=noise, least_noise=whole.least_noise * factors[1:])


def _design_effects(sample: Sample, weights: Floats, clusters: Codes) -> Iterator[float]:
    """For each covariate, how many times clusters raise the variance of its difference (Kish 1965). At least 1."""
    shares = np.concatenate([weights[arm] / weights[arm].sum() for arm in sample.arms])
    signed = np.where(sample.treated, shares, -shares)
    for values in sample.covariates.values.T:
        errors = signed * (values - shares @ values / len(sample.arms))
        yield max(1, float(np.sum(totals(clusters, errors) ** 2) / (errors @ errors + 1e-300)))


def _sums(x: Floats, base: Floats, weights: Floats) -> Floats:
    """Cross-products of x and x^2 under the survey weights, of x under the weights, and of both under their squares."""
    sums = np.zeros((5, x.shape[1] + 1, x.shape[1] + 1))
    for rows in row_blocks(*x.shape):
        block, squares, squared = x[rows], x[rows] ** 2, weights[rows] ** 2
        pairs = (
            (block, base[rows]),
            (squares, base[rows]),
            (block, weights[rows]),
            (block, squared),
            (squares, squared),
        )
        for total, (columns, by) in zip(sums, pairs, strict=True):
            total += gram(columns, by)
    return sums


def _arm_moments(sums: Floats, base: Floats, binary: np.ndarray) -> tuple[Floats, ...]:
    """Each product's mean and variance before, and mean after; the covariates' variances after; the means' noise."""
    base_total, total = sums[0, 0, 0], sums[2, 0, 0]
    before, fourth, after, noisy, noisy_fourth = (
        sums / np.array([base_total, base_total, total, total**2, total**2])[:, None, None]
    )
    variance = np.maximum(fourth - before**2, 0)
    # A two-valued column has p (1 - p); the others the unbiased weighted variance.
    correction = np.full_like(variance, 1 / max(1 - 1 / effective_size(base), 1e-12))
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

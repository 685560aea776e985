"""Tests that a covariate's observed means are equal in the arms, within groups (Godfrey 2021, section 1.5.2)."""

import numpy as np
import polars as pl
from scipy.special import stdtr

from equipoise.data.features import Term
from equipoise.data.sample import Sample
from equipoise.diagnostics.differences import Differences
from equipoise.numerics.arrays import Codes, Floats
from equipoise.runtime.threads import Threads

# On standardised columns, a smaller standard error is rounding noise in a constant.
NO_ERROR = 1e-10


def tests_in_strata(sample: Sample, strata: Codes, threads: Threads) -> pl.DataFrame:
    """Welch's t, or for a two-valued column the two-proportion z: a row for each stratum and covariate."""
    x, cells = sample.covariates.values, sample.arms.cells(strata, sample.weight)
    seen = sample.covariates.observed_by_column()

    def moments(column: int) -> tuple[Floats, ...]:
        own = sample.arms.cells(strata, sample.weight * seen[column]) if column in seen else cells
        means, spreads = own.moments(x[:, column])
        return np.where(own.sizes > 0, means, np.nan), spreads, own.sizes

    by_column = threads.map_columns(moments, range(x.shape[1]), len(x))
    return _tests(sample.covariates.terms, *(np.stack(part, axis=1) for part in zip(*by_column, strict=True)))


def tests_before(sample: Sample, differences: Differences) -> pl.DataFrame:
    """The same tests on the whole unadjusted sample."""
    terms = sample.covariates.terms
    sizes = differences.sizes_before.T
    spreads = differences.variances_before.T * np.where([[term.binary] for term in terms], 1, 1 - 1 / sizes)
    return _tests(terms, differences.means_before.T[None], spreads[None], sizes[None])


def _tests(terms: list[Term], means: Floats, spreads: Floats, sizes: Floats) -> pl.DataFrame:
    """From (groups, covariates, arms), a row for each group and covariate. Sizes are effective sizes."""
    binary = np.array([term.binary for term in terms])
    difference = means[..., 0] - means[..., 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = spreads / np.where(binary[:, None], sizes, sizes - 1)
        welch_df = errors.sum(axis=2) ** 2 / (errors**2 / (sizes - 1)).sum(axis=2)
        statistic = _ratio(difference, errors.sum(axis=2))
        pooled_df = sizes.sum(axis=2) - 2
        pooled_variance = (spreads * sizes).sum(axis=2) / pooled_df
        pooled = np.where(binary, np.nan, _ratio(difference, pooled_variance * (1 / sizes).sum(axis=2)))
    original = np.stack([term.unstandardised(means[:, column]) for column, term in enumerate(terms)], axis=1)
    labels = pl.DataFrame(
        {
            "name": [term.name for term in terms],
            "level": [term.level for term in terms],
            "test": np.where(binary, "z", "t"),
        },
        schema_overrides={"level": pl.String},
    )
    figures = {
        "mean_treated": original[..., 0],
        "mean_control": original[..., 1],
        "statistic": statistic,
        "p_value": 2 * stdtr(np.where(binary, np.inf, welch_df), -np.abs(statistic)),
        "pooled_statistic": pooled,
        "pooled_p_value": 2 * stdtr(pooled_df, -np.abs(pooled)),
    }
    group, term = np.divmod(np.arange(difference.size), len(terms))
    numbers = pl.DataFrame({name: values.ravel() for name, values in figures.items()}, nan_to_null=True)
    return pl.DataFrame({"stratum": group + 1}).hstack(labels[term]).hstack(numbers)


def _ratio(difference: Floats, variance: Floats) -> Floats:
    return np.where(variance > NO_ERROR**2, difference / np.sqrt(variance), np.nan)

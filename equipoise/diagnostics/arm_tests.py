"""Tests that the arms' means of each covariate are equal, within groups (Godfrey 2021, section 1.5.2)."""

import numpy as np
import polars as pl
from scipy.special import stdtr

from equipoise.adjustments.design import cells_of
from equipoise.arrays import Codes, Floats
from equipoise.cells import make_cells
from equipoise.data.sample import Sample
from equipoise.run import Run

# On standardised columns, a smaller standard error is rounding noise in a constant.
NO_ERROR = 1e-10


def arm_tests(sample: Sample, groups: Codes, run: Run) -> pl.DataFrame:
    """A row for each group and covariate. With survey weights, sizes are effective sizes."""
    x, terms = sample.covariates.values, sample.covariates.terms
    cells = make_cells(cells_of(groups, sample), sample.weight)
    # Groups by covariates by arms.
    means, spreads = (np.stack(part, axis=1) for part in zip(*run.map(cells.moments, x.T, x.size), strict=True))
    sizes = cells.sizes[:, None, :]
    binary = np.array([term.binary for term in terms])
    difference = means[..., 0] - means[..., 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        errors = spreads / np.where(binary[:, None], sizes, sizes - 1)
        welch_df = errors.sum(axis=2) ** 2 / (errors**2 / (sizes - 1)).sum(axis=2)
        statistic = _ratio(difference, errors.sum(axis=2))
        pooled_df = sizes.sum(axis=2) - 2
        pooled_variance = (spreads * sizes).sum(axis=2) / pooled_df
        pooled = np.where(binary, np.nan, _ratio(difference, pooled_variance * (1 / sizes).sum(axis=2)))
    scales, centres = np.array([[term.scale, term.centre] for term in terms]).T[:, :, None]
    original = means * scales + centres
    original[np.abs(original) < 1e-13 * scales] = 0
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

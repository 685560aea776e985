"""Finding rows that are one unit measured again, where no cluster was named.

Rows that tie on a covariate by chance differ in treatment as often as rows with neighbouring values do. One unit's
rows seldom do.
"""

from dataclasses import replace

import numpy as np

from equipoise.data.columns import Numbers
from equipoise.data.features import Features
from equipoise.data.probe import Probe, distinct
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.codes import combine_codes
from equipoise.numerics.least_squares import cross, gram, predict, solve
from equipoise.numerics.weighted import totals

# Of the groups of tied rows, chance would split so many between the arms.
LEAST_EXPECTED = 12
# The share of that which may be split: of ties in one column, and in all, where coarse values put several units in one.
MOST_SPLIT, MOST_SPLIT_IN_ALL = 0.2, 0.55
LEAST_REPEATED_SHARE = 0.05
MOST_KEY_COLUMNS, MOST_UNIT_ROWS = 12, 20


def with_repeated_units(columns: StudyColumns, rows: Codes, probe: Probe, predictors: Features) -> StudyColumns:
    """With such units as its clusters, if there are any. `rows` has the columns' row for each of the sample."""
    codes = {name: found.codes for name, found in probe.covariates.items() if found.codes.max() + 1 < len(found.codes)}
    # With the richest column last, neighbouring groups are alike.
    tied = sorted(codes, key=lambda name: codes[name].max())[-MOST_KEY_COLUMNS:]
    treated = columns.treatment.values[rows] > 0
    for key in [*([name] for name in reversed(tied)), *[tied] * (len(tied) > 1)]:
        groups, most = combine_codes([codes[name] for name in key]), MOST_SPLIT_IN_ALL if key[1:] else MOST_SPLIT
        if _share_their_arm(groups, treated[probe.rows], most) and (
            not key[1:] or _residual_correlation(groups, treated[probe.rows], predictors.values[probe.rows]) > 1 - most
        ):
            units = _units(columns, rows, key, treated)
            if np.mean(units[rows] != columns.input_rows[rows]) >= LEAST_REPEATED_SHARE:
                return replace(columns, cluster=Numbers("unit", units), repeated_in=key)
    return columns


def _share_their_arm(groups: Codes, treated: Mask, most_split: float) -> bool:
    sizes = np.bincount(groups)
    shares = np.bincount(groups, treated) / sizes
    tied = np.flatnonzero(sizes[:-1] > 1)
    # The chance that two rows differ in arm: two of one group, and one each of it and the next.
    within = np.sum(2 * shares[tied] * (1 - shares[tied]) * sizes[tied] / (sizes[tied] - 1))
    expected = np.sum(shares[tied] + shares[tied + 1] - 2 * shares[tied] * shares[tied + 1])
    # Ties in one arm alone may only mean that its values were rounded.
    in_each_arm = min(np.sum(shares[tied] == 0), np.sum(shares[tied] == 1)) >= LEAST_EXPECTED / 2
    is_clear = (expected - within) ** 2 >= LEAST_EXPECTED * expected
    return bool(in_each_arm and is_clear and within <= most_split * expected)


def _residual_correlation(groups: Codes, treated: Mask, x: Floats) -> float:
    """Within the groups, of what a regression leaves of the treatment. Covariates that predict it well give none."""
    residuals = treated - predict(x, solve(gram(x, np.ones(len(x))), cross(x, treated.astype(np.float64))))
    sizes, squares = np.bincount(groups), totals(groups, residuals**2)
    products = (totals(groups, residuals) ** 2 - squares) / np.maximum(sizes - 1, 1)
    return float(products.sum() / (squares[sizes > 1].sum() + 1e-300))


def _units(columns: StudyColumns, rows: Codes, key: list[str], treated: Mask) -> Floats:
    """For each of the columns' rows. A unit goes by its first row, as a row that is alone does."""
    groups = combine_codes([distinct(columns.covariates[name].take(rows)).codes for name in key])
    sizes = np.bincount(groups)
    # Many rows that tie across the arms, as at 0, are not one unit.
    is_unit = ((sizes <= MOST_UNIT_ROWS) | (np.bincount(groups, treated) % sizes == 0))[groups]
    first, units = np.full(2 * len(sizes), np.inf), np.zeros(len(columns))
    np.minimum.at(first, 2 * groups + treated, columns.input_rows[rows])
    units[rows] = np.where(is_unit, first[2 * groups + treated], columns.input_rows[rows])
    return units

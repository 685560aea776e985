"""Finding rows that are one unit measured again, where no cluster was named.

Rows that tie on a covariate by chance differ in treatment as often as rows with neighbouring values do. One unit's
rows hardly ever differ in it.
"""

from dataclasses import replace

import numpy as np

from equipoise.data.columns import Numbers
from equipoise.data.probe import Probe, distinct
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes
from equipoise.numerics.codes import combine_codes

# Of the groups of tied rows, chance would split so many between the arms, and at most this share of that are split.
LEAST_EXPECTED, MOST_SPLIT = 12, 0.2
LEAST_REPEATED_SHARE = 0.05
MOST_KEY_COLUMNS = 12


def with_repeated_units(columns: StudyColumns, rows: Codes, probe: Probe) -> StudyColumns:
    """With such units as its clusters, if there are any. `rows` has the columns' row for each of the sample."""
    codes = {name: found.codes for name, found in probe.covariates.items() if found.codes.max() + 1 < len(found.codes)}
    # With the richest column last, neighbouring groups are alike.
    tied = sorted(codes, key=lambda name: codes[name].max())[-MOST_KEY_COLUMNS:]
    treated = columns.treatment.values[rows[probe.rows]] > 0
    for key in [*([name] for name in reversed(tied)), *[tied] * (len(tied) > 1)]:
        if not _share_their_arm(combine_codes([codes[name] for name in key]), treated):
            continue
        groups = combine_codes([distinct(columns.covariates[name].take(rows)).codes for name in key])
        # Rows that tie across the arms, as at 0, are not one unit.
        is_unit = np.bincount(groups, columns.treatment.values[rows] > 0) % np.bincount(groups) == 0
        # A unit goes by its first row, as a row that is alone does.
        first, units = np.full(groups.max() + 1, np.inf), np.zeros(len(columns))
        np.minimum.at(first, groups, columns.input_rows[rows])
        units[rows] = np.where(is_unit[groups], first[groups], columns.input_rows[rows])
        if np.mean(units[rows] != columns.input_rows[rows]) >= LEAST_REPEATED_SHARE:
            return replace(columns, cluster=Numbers("unit", units), repeated_in=key)
    return columns


def _share_their_arm(groups: Codes, treated: np.ndarray) -> bool:
    sizes = np.bincount(groups)
    shares = np.bincount(groups, treated) / sizes
    tied = np.flatnonzero(sizes[:-1] > 1)
    # The chance that two rows differ in arm: two of one group, and one each of it and the next.
    within = 2 * shares[tied] * (1 - shares[tied]) * sizes[tied] / (sizes[tied] - 1)
    expected = np.sum(shares[tied] + shares[tied + 1] - 2 * shares[tied] * shares[tied + 1])
    # Ties in one arm alone may only mean that its values were rounded.
    in_each_arm = min(np.sum(shares[tied] == 0), np.sum(shares[tied] == 1)) >= LEAST_EXPECTED / 2
    return bool(in_each_arm and expected >= LEAST_EXPECTED and within.sum() <= MOST_SPLIT * expected)

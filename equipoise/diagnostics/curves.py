"""Step functions of single covariates, for what a linear regression leaves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from equipoise.data.cohort import Cohort
from equipoise.data.columns import Column, Levels
from equipoise.data.probe import Distinct
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.weighted import group_means, mean, totals

ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS = 40, 4, 64
# Whole numbers may be codes, so each value gets a step too, if it has so many rows on average.
ROWS_PER_VALUE = 4
MOST_CURVES = 10


@dataclass(frozen=True)
class Curve:
    """A value on a cut goes up, and a gap has the last step."""

    cuts: Floats
    heights: Floats  # (cuts + 2,), which fitting moves in place
    steps: Codes  # of the rows that it is fitted on
    is_by_whole_number: bool

    @property
    def fitted(self) -> Floats:
        return self.heights[self.steps]

    @property
    def is_jagged(self) -> bool:
        """Whether neighbouring numbers differ by over half as much as any two do, as the codes of a category would."""
        rows = np.bincount(self.steps, minlength=len(self.heights))[:-1]
        between_neighbours = mean(np.diff(self.heights[:-1]) ** 2, np.minimum(rows[1:], rows[:-1]) + 1e-9)
        return self.is_by_whole_number and bool(between_neighbours > self.fitted.var())

    def means(self, values: Floats) -> Floats:
        """By step, of values on the rows that it is fitted on."""
        return group_means(self.steps, values, len(self.heights))

    def of(self, column: Column) -> Floats:
        return self.heights[np.where(column.gaps, -1, np.searchsorted(self.cuts, column.values, side="right"))]


def clear_curves(cohort: Cohort, seen: Mask, residuals: Floats, noise: float, level: float) -> dict[str, Curve]:
    """Flat curves for the covariates whose steps differ in their residuals, by analysis of variance.

    `residuals` are of the probe's rows that are `seen`, and `level` is the chance of any false find.
    """
    found: dict[str, Curve] = {}
    gains: dict[str, float] = {}
    for name, values in cohort.probe.covariates.items():
        is_category = isinstance(cohort.columns.covariates[name], Levels)
        if len(values.values) < 3 or (is_category and name not in cohort.pooled):
            continue
        for starts in _step_starts(values, len(residuals), is_category):
            count, widths = len(starts), np.diff(starts, append=len(values.values))
            steps = np.append(np.repeat(np.arange(count), widths), count)[values.codes[seen]]
            statistic = float(group_means(steps, residuals) @ totals(steps, residuals) / noise)
            is_clear = chdtrc(count - 1, statistic) < level / len(cohort.probe.covariates)
            # Akaike's criterion decides between two ways to cut, and among covariates.
            if is_clear and (gain := statistic - 2 * count) > gains.get(name, -np.inf):
                by_number = count == len(values.values) and values.are_whole and not is_category
                found[name], gains[name] = Curve(values.values[starts[1:]], np.zeros(count + 1), steps, by_number), gain
    return {name: found[name] for name in sorted(found, key=lambda name: -gains[name])[:MOST_CURVES]}


def _step_starts(values: Distinct, rows: int, is_category: bool) -> list[Codes]:
    """One or two ways to cut, each as the places among the distinct values where steps start."""
    count, each = int(np.clip(rows // ROWS_PER_STEP, LEAST_STEPS, MOST_STEPS)), np.arange(len(values.values))
    if is_category or len(each) <= count:
        return [each]
    bands = (np.cumsum(values.counts) - values.counts / 2) * count // values.counts.sum()
    by_quantile = np.flatnonzero(np.diff(bands, prepend=-1))
    return [by_quantile, each] if ROWS_PER_VALUE * len(each) <= rows and values.are_whole else [by_quantile]

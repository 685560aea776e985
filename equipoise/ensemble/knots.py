"""The best place for a step or a hinge in each column, from histograms."""

from dataclasses import dataclass

import numpy as np

from equipoise.ensemble.constants import LEAST_KNOTS, ROWS_PER_KNOT
from equipoise.ensemble.products import Shape
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.binning import MAX_CUTS, Bins, binned, quantile_cuts
from equipoise.runtime.compiled import compiled

# As plain numbers, for the compiled loops.
LINE, STEP_UP, STEP_DOWN, HINGE_UP, HINGE_DOWN, SEARCHED_SHAPES = map(int, Shape)
# With p the parent, x the column and r the residual, a bin holds the sums of p p, p p x, p p x x, r p and r p x.
WEIGHT, SUM_X, SUM_XX, SUM_R, SUM_RX, SUMS = range(6)
# Each side of a knot needs about so many rows, or a quarter of them all.
LEAST_SIDE_ROWS = 8


@dataclass(frozen=True)
class KnotGrid:
    values: Floats  # (columns, rows)
    bins: Bins
    knots: Floats  # (columns, knots), ascending, padded with infinity

    @property
    def has_knots(self) -> Mask:
        """(columns,): which have more than two values."""
        return np.isfinite(self.knots[:, 0])

    def take(self, rows: Codes) -> "KnotGrid":
        return KnotGrid(self.values.take(rows, axis=1), self.bins.take(rows, axis=1), self.knots)

    def scan(self, columns: list[int], parents: Floats, residual: Floats, beside_line: bool, stride: int = 1) -> Floats:
        """(2, parents, columns, shapes): how far parent * factor cuts the squared residuals at best, and that knot.

        `parents` is (parents, rows). A candidate is judged beside the parent alone, or with `beside_line`
        beside parent * column too. Every `stride`-th knot is tried, if the column has many.
        """
        return _scan(self.values, self.bins, self.knots, np.array(columns), parents, residual, beside_line, stride)


def make_grid(values: Floats) -> KnotGrid:
    """Knots at quantiles of (columns, rows), midway between neighbouring values. A two-valued column needs none."""
    count = int(np.clip(values.shape[1] // ROWS_PER_KNOT, LEAST_KNOTS, MAX_CUTS))
    knots = np.full((len(values), count), np.inf)
    for own, column in zip(knots, values, strict=True):
        ascending = np.sort(column)
        if np.count_nonzero(np.diff(ascending)) > 1:
            between = quantile_cuts(ascending, count)
            own[: len(between)] = between
    return KnotGrid(values, binned(values, list(knots)), knots)


@compiled
def _scan(
    values: Floats,
    bins: Bins,
    knots: Floats,
    columns: Codes,
    parents: Floats,
    residual: Floats,
    beside_line: bool,
    stride: int,
) -> Floats:
    """One call for all leaves the interpreter to other threads."""
    found = np.zeros((2, len(parents), len(columns), SEARCHED_SHAPES))
    sums = np.empty((knots.shape[1] + 1, SUMS))
    for index, parent in enumerate(parents):
        rows = np.flatnonzero(parent)
        squares, products = parent[rows] ** 2, parent[rows] * residual[rows]
        least_weight = squares.sum() * min(0.25, LEAST_SIDE_ROWS / max(len(rows), 1))
        for place, column in enumerate(columns):
            sums[:] = 0
            for position, row in enumerate(rows):
                x, cell = values[column, row], bins[column, row]
                sums[cell, WEIGHT] += squares[position]
                sums[cell, SUM_X] += squares[position] * x
                sums[cell, SUM_XX] += squares[position] * x * x
                sums[cell, SUM_R] += products[position]
                sums[cell, SUM_RX] += products[position] * x
            every = stride if knots[column, min(LEAST_KNOTS * stride, knots.shape[1] - 1)] < np.inf else 1
            _best_knots(
                sums, knots[column], least_weight, beside_line, every, found[0, index, place], found[1, index, place]
            )
    return found


@compiled
def _best_knots(
    sums: Floats, knots: Floats, least_weight: float, beside_line: bool, every: int, gains: Floats, best: Floats
) -> None:
    """Fills `gains` and `best` by shape. A candidate c gains (c . r)^2 / (c . c), both net of what it stands beside."""
    total, below = np.empty(SUMS), np.zeros(SUMS)
    for each in range(SUMS):
        total[each] = sums[:, each].sum()
    mean_x, mean_r = total[SUM_X] / total[WEIGHT], total[SUM_R] / total[WEIGHT]
    spread, trend = total[SUM_XX] - mean_x * total[SUM_X], total[SUM_RX] - mean_x * total[SUM_R]
    if not spread > 1e-9 * total[WEIGHT]:
        return
    gains[LINE] = trend**2 / spread
    on_line, on_parent = beside_line / spread, 1 / total[WEIGHT]
    for cell, knot in enumerate(knots):
        if knot == np.inf:
            break
        for each in range(SUMS):
            below[each] += sums[cell, each]
        if cell % every or min(below[WEIGHT], total[WEIGHT] - below[WEIGHT]) < least_weight:
            continue
        for shape in range(STEP_UP, SEARCHED_SHAPES):
            # The sums over the side of the knot on which the candidate is not 0.
            weight, sum_x, sum_xx, sum_r, sum_rx = (
                below[WEIGHT],
                below[SUM_X],
                below[SUM_XX],
                below[SUM_R],
                below[SUM_RX],
            )
            if shape in (STEP_UP, HINGE_UP):
                weight, sum_x, sum_xx = total[WEIGHT] - weight, total[SUM_X] - sum_x, total[SUM_XX] - sum_xx
                sum_r, sum_rx = total[SUM_R] - sum_r, total[SUM_RX] - sum_rx
            if shape <= STEP_DOWN:
                with_parent, with_line, with_itself, with_residual = weight, sum_x, weight, sum_r
            else:
                with_parent, with_line = sum_x - knot * weight, sum_xx - knot * sum_x
                with_itself, with_residual = with_line - knot * with_parent, sum_rx - knot * sum_r
            with_line -= mean_x * with_parent
            size = with_itself - with_parent * with_parent * on_parent - with_line * with_line * on_line
            gain = (with_residual - mean_r * with_parent - trend * with_line * on_line) ** 2
            # Some candidates gain the same. The slight bias, and not rounding, decides between them.
            gain *= 1 - 1e-7 * shape - 1e-10 * cell
            if size > 1e-9 * with_itself and gain > gains[shape] * size:
                gains[shape], best[shape] = gain / size, knot

"""The best place for a step or a hinge in each column, from histograms."""

from dataclasses import dataclass

import numpy as np

from equipoise.arrays import Floats, cuts_between
from equipoise.compiled import compiled

MAX_KNOTS = 255


@dataclass(frozen=True)
class Grid:
    values: Floats  # columns by rows
    bins: np.ndarray  # the same shape: how many of the column's knots lie below the value
    knots: Floats  # columns by knots, ascending, padded with infinity

    def take(self, rows: np.ndarray) -> "Grid":
        return Grid(self.values.take(rows, axis=1), self.bins.take(rows, axis=1), self.knots)


def make_grid(values: Floats) -> Grid:
    """Knots at quantiles, midway between neighbouring values. A two-valued column needs none."""
    rows = values.shape[1]
    count = int(np.clip(rows // 8, 8, MAX_KNOTS))
    knots, bins = np.full((len(values), count), np.inf), np.empty(values.shape, np.uint8)
    for index, column in enumerate(values):
        ascending = np.sort(column)
        between = cuts_between(ascending, count)
        if np.count_nonzero(np.diff(ascending)) > 1:
            knots[index, : len(between)] = between
        bins[index] = np.searchsorted(knots[index], column)
    return Grid(values, bins, knots)


@compiled
def scan(
    values: Floats,
    bins: np.ndarray,
    knots: Floats,
    columns: np.ndarray,
    parents: Floats,
    residual: Floats,
    beside_line: bool,
    stride: int,
) -> Floats:
    """Gains and knots, each parents by columns by kinds. One call for all leaves the interpreter to other threads."""
    found = np.empty((2, len(parents), len(columns), 5))
    for index, parent in enumerate(parents):
        found[0, index], found[1, index] = _scan_one(
            values, bins, knots, columns, parent, residual, beside_line, stride
        )
    return found


@compiled
def _scan_one(
    values: Floats,
    bins: np.ndarray,
    knots: Floats,
    columns: np.ndarray,
    parent: Floats,
    residual: Floats,
    beside_line: bool,
    stride: int,
) -> tuple[Floats, Floats]:
    """For each column and each of `products.KINDS`: how far parent * factor cuts the squared error, and its knot.

    A candidate is judged beside the parent alone, or with `beside_line` beside parent * column too.
    Every `stride`-th knot is tried, if the column has many.
    """
    gains, best_knots = np.zeros((len(columns), 5)), np.zeros((len(columns), 5))
    # With p the parent and x the column: the sums of p p, p p x, p p x x, r p and r p x in each bin.
    sums = np.empty((knots.shape[1] + 1, 5))
    total, low = np.empty(5), np.empty(5)
    rows = np.flatnonzero(parent)
    squares, products = parent[rows] ** 2, parent[rows] * residual[rows]
    least = squares.sum() * min(0.25, 8 / max(len(rows), 1))
    for place, column in enumerate(columns):
        sums[:] = 0
        for index, row in enumerate(rows):
            x, cell = values[column, row], bins[column, row]
            sums[cell, 0] += squares[index]
            sums[cell, 1] += squares[index] * x
            sums[cell, 2] += squares[index] * x * x
            sums[cell, 3] += products[index]
            sums[cell, 4] += products[index] * x
        for moment in range(5):
            total[moment], low[moment] = sums[:, moment].sum(), 0
        centre, level = total[1] / total[0], total[3] / total[0]
        spread, trend = total[2] - centre * total[1], total[4] - centre * total[3]
        if not spread > 1e-9 * total[0]:
            continue
        gains[place, 0] = trend**2 / spread
        on_line, on_parent = beside_line / spread, 1 / total[0]
        every = stride if knots[column, min(8 * stride, knots.shape[1] - 1)] < np.inf else 1
        for cell, knot in enumerate(knots[column]):
            if knot == np.inf:
                break
            for moment in range(5):
                low[moment] += sums[cell, moment]
            if cell % every or min(low[0], total[0] - low[0]) < least:
                continue
            for kind in range(1, 5):
                if kind % 2:
                    pp, ppx, ppxx = total[0] - low[0], total[1] - low[1], total[2] - low[2]
                    rp, rpx = total[3] - low[3], total[4] - low[4]
                else:
                    pp, ppx, ppxx, rp, rpx = low[0], low[1], low[2], low[3], low[4]
                # The candidate's products with the parent, parent * x, itself and the residual.
                if kind <= 2:
                    cp, cx, cc, cr = pp, ppx, pp, rp
                else:
                    cp, cx, cr = ppx - knot * pp, ppxx - knot * ppx, rpx - knot * rp
                    cc = cx - knot * cp
                cx -= centre * cp
                size = cc - cp * cp * on_parent - cx * cx * on_line
                gain = (cr - level * cp - trend * cx * on_line) ** 2
                # Some candidates gain the same. The slight bias, and not rounding, decides between them.
                gain *= 1 - 1e-7 * kind - 1e-10 * cell
                if size > 1e-9 * cc and gain > gains[place, kind] * size:
                    gains[place, kind], best_knots[place, kind] = gain / size, knot
    return gains, best_knots

"""Means and their variances within groups of rows."""

from dataclasses import dataclass

import numpy as np

from equipoise.arrays import Codes, Floats, divide
from equipoise.compiled import compiled


@dataclass(frozen=True)
class Cells:
    """Cell 2k holds the treated of group k, and cell 2k + 1 its controls. A negative cell is none."""

    index: Codes
    shares: Floats  # each row's part of its cell's weight
    rows: Codes  # groups by arms
    sizes: Floats  # effective, groups by arms

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        """Weighted means, and variances with the cell's weight as the divisor, as groups by arms."""
        means, variances = _moments(np.ascontiguousarray(values), self.index, self.shares, self.rows.size)
        return means.reshape(-1, 2), variances.reshape(-1, 2)


def make_cells(index: Codes, weights: Floats) -> Cells:
    shares, rows, squares = _shares(index, np.ascontiguousarray(weights), 2 * (index.max() // 2 + 1))
    return Cells(index, shares, rows.reshape(-1, 2), divide(np.ones(len(rows)), squares).reshape(-1, 2))


@compiled
def _shares(index: Codes, weights: Floats, count: int) -> tuple[Floats, Codes, Floats]:
    """Each row's share, and each cell's rows and sum of squared shares."""
    sums, rows, squares, shares = np.zeros(count), np.zeros(count, np.intp), np.zeros(count), np.zeros(len(index))
    for row, cell in enumerate(index):
        if cell >= 0:
            sums[cell] += weights[row]
            rows[cell] += 1
    for row, cell in enumerate(index):
        if cell >= 0 and sums[cell]:
            shares[row] = weights[row] / sums[cell]
            squares[cell] += shares[row] ** 2
    return shares, rows, squares


@compiled
def _moments(values: Floats, index: Codes, shares: Floats, count: int) -> tuple[Floats, Floats]:
    # Sums are taken about each cell's first value, which spares a second pass and keeps a constant's variance at 0.
    origins, sums, squares = np.full(count, np.nan), np.zeros(count), np.zeros(count)
    for row, cell in enumerate(index):
        if cell >= 0:
            if np.isnan(origins[cell]):
                origins[cell] = values[row]
            offset = values[row] - origins[cell]
            sums[cell] += shares[row] * offset
            squares[cell] += shares[row] * offset * offset
    return np.nan_to_num(origins) + sums, np.maximum(squares - sums * sums, 0)

"""Means and their variances within groups of rows."""

from dataclasses import dataclass

import numpy as np

from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.weighted import divide
from equipoise.runtime.compiled import compiled


@dataclass(frozen=True)
class GroupCells:
    """Rows by group and arm. Cell `arms * k + a` holds those of group k in arm a. A negative cell is none."""

    index: Codes  # (rows,)
    shares: Floats  # (rows,): each one's part of its cell's weight
    rows: Codes  # (groups, arms)
    sizes: Floats  # (groups, arms): effective, 1 / sum(shares^2)

    def moments(self, values: Floats) -> tuple[Floats, Floats]:
        """sum(share y) and sum(share (y - mean)^2), each as (groups, arms)."""
        means, variances = _moments(np.ascontiguousarray(values), self.index, self.shares, self.rows.size)
        return means.reshape(self.rows.shape), variances.reshape(self.rows.shape)


def group_cells(index: Codes, weights: Floats, arms: int) -> GroupCells:
    """From each row's cell and weight."""
    shares, rows, squares = _shares(index, np.ascontiguousarray(weights), arms * (index.max() // arms + 1))
    return GroupCells(index, shares, rows.reshape(-1, arms), divide(np.ones(len(rows)), squares).reshape(-1, arms))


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

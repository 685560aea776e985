"""Means and their variances within groups of rows."""

from dataclasses import dataclass

import numpy as np

from equipoise.arrays import Codes, Floats, divide, totals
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
    count = 2 * (index.max() // 2 + 1)
    inside = np.where(index < 0, count, index)
    shares = divide(weights, totals(inside, weights, count)[inside])
    sizes = divide(np.ones(count), totals(inside, shares**2, count)[:count])
    return Cells(index, shares, np.bincount(inside, minlength=count)[:count].reshape(-1, 2), sizes.reshape(-1, 2))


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

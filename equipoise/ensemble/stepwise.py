"""Stepwise regression on a cross-product matrix, by the sweep operator (Goodnight 1979)."""

import numpy as np

from equipoise.numerics.arrays import Floats, Mask
from equipoise.runtime.compiled import compiled


@compiled
def stepwise(moments: Floats, costs: Floats, fixed: int, started: int, rows: int, most: int) -> Mask:
    """Add, drop and swap columns for as long as that lowers df log(squared residuals) + their costs.

    The response is the last column. The first `started` columns begin in the model; the first `fixed` stay.
    """
    size = len(costs)
    floors = 1e-7 * np.diag(moments)
    inside = np.zeros(size, np.bool_)
    for column in range(started):
        if moments[column, column] > floors[column]:
            _sweep(moments, inside, column)
    for _ in range(4 * size):
        left, df = max(moments[size, size], 0) + 1e-5 * floors[size], rows - inside.sum()
        best, leaving, entering = -1e-6, -1, -1
        # -1 stands for no column.
        for out in range(-1, size):
            if out >= 0 and (out < fixed or not inside[out]):
                continue
            precision = -1 / moments[out, out] if out >= 0 else 0.0
            without = left + moments[out, size] ** 2 * precision
            saved = costs[out] if out >= 0 else 0.0
            if df * np.log(without / left) - saved < best:
                best, leaving, entering = df * np.log(without / left) - saved, out, -1
            if out < 0 and inside.sum() >= most:
                continue
            for new in range(fixed, size):
                own = moments[new, new] + moments[out, new] ** 2 * precision
                if inside[new] or own <= floors[new]:
                    continue
                gain = (moments[new, size] + moments[out, size] * moments[out, new] * precision) ** 2 / own
                change = df * np.log(max(without - gain, 1e-5 * floors[size]) / left) + costs[new] - saved
                if change < best:
                    best, leaving, entering = change, out, new
        if leaving < 0 and entering < 0:
            break
        for column in (leaving, entering):
            if column >= 0:
                _sweep(moments, inside, column)
    return inside


@compiled
def _sweep(moments: Floats, inside: Mask, column: int) -> None:
    """Move a column into the model, or out of it."""
    pivot, old = moments[column, column], moments[column].copy()
    for row in range(len(moments)):
        share = old[row] / pivot
        for other in range(len(moments)):
            moments[row, other] -= share * old[other]
    for other in range(len(moments)):
        moments[column, other] = moments[other, column] = (-old[other] if inside[column] else old[other]) / pivot
    moments[column, column] = -1 / pivot
    inside[column] = not inside[column]

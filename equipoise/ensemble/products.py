"""Model terms that are products of lines, steps, hinges and bumps."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from equipoise.ensemble.constants import BUMP_WIDTH, BUMPS_PER_SIDE
from equipoise.numerics.arrays import Floats


class Shape(IntEnum):
    LINE = 0
    STEP_UP = 1
    STEP_DOWN = 2
    HINGE_UP = 3
    HINGE_DOWN = 4
    # The only one that is not searched for, so it comes last.
    BUMP = 5


class Factor(NamedTuple):
    column: int
    shape: int = Shape.LINE
    knot: float = 0.0

    @property
    def is_step(self) -> bool:
        return self.shape in (Shape.STEP_UP, Shape.STEP_DOWN)

    def of(self, values: Floats) -> Floats:
        """(rows,), from (columns, rows)."""
        x: Floats = values[self.column]
        if self.shape == Shape.LINE:
            return x
        if self.shape == Shape.BUMP:
            return np.exp(-(((x - self.knot) / BUMP_WIDTH) ** 2) / 2)
        if self.is_step:
            return np.asarray(x > self.knot if self.shape == Shape.STEP_UP else x <= self.knot, np.float64)
        return np.maximum(x - self.knot if self.shape == Shape.HINGE_UP else self.knot - x, 0)


# With no factors, it is the constant.
Product = tuple[Factor, ...]


def evaluate(products: list[Product], values: Floats) -> Floats:
    """(products, rows), from (columns, rows)."""
    columns = np.empty((len(products), values.shape[1]))
    for column, product in zip(columns, products, strict=True):
        if len(product) < 2:
            column[:] = product[0].of(values) if product else 1
        else:
            np.multiply(product[0].of(values), product[1].of(values), out=column)
        for factor in product[2:]:
            column *= factor.of(values)
    return columns


def with_directions(values: Floats, directions: Floats | None) -> Floats:
    """(columns, rows), and after them their sums along any `directions`, which are (directions, columns)."""
    return values if directions is None else np.vstack([values, directions @ values])


def spline(column: int) -> list[Product]:
    """A row of Gaussian bumps, which spans the smooth curves of a standardised column."""
    return [(Factor(column, Shape.BUMP, BUMP_WIDTH * place),) for place in range(-BUMPS_PER_SIDE, BUMPS_PER_SIDE + 1)]

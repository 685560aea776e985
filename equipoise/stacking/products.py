"""Model terms that are products of lines, steps, hinges and bumps."""

from typing import NamedTuple

import numpy as np

from equipoise.arrays import Floats

LINEAR, STEP_UP, STEP_DOWN, HINGE_UP, HINGE_DOWN = KINDS = range(5)
# Not searched for: a row of these spans the smooth curves of a standardised column.
BUMP, BUMP_WIDTH = 5, 0.6


class Factor(NamedTuple):
    column: int
    kind: int = LINEAR
    knot: float = 0.0

    @property
    def is_step(self) -> bool:
        return self.kind in (STEP_UP, STEP_DOWN)

    def of(self, values: Floats) -> Floats:
        x: Floats = values[self.column]
        if self.kind == LINEAR:
            return x
        if self.kind == BUMP:
            return np.exp(-(((x - self.knot) / BUMP_WIDTH) ** 2) / 2)
        if self.is_step:
            return np.asarray(x > self.knot if self.kind == STEP_UP else x <= self.knot, np.float64)
        return np.maximum(x - self.knot if self.kind == HINGE_UP else self.knot - x, 0)


Product = tuple[Factor, ...]


def evaluate(products: list[Product], values: Floats) -> Floats:
    """Products by rows."""
    columns = np.empty((len(products), values.shape[1]))
    for column, product in zip(columns, products, strict=True):
        if len(product) < 2:
            column[:] = product[0].of(values) if product else 1
        else:
            np.multiply(product[0].of(values), product[1].of(values), out=column)
        for factor in product[2:]:
            column *= factor.of(values)
    return columns


def bumps(column: int) -> list[Product]:
    return [(Factor(column, BUMP, BUMP_WIDTH * place),) for place in range(-5, 6)]

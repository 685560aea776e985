"""Each covariate's distinct values on some of the rows: enough to see what kind of column it is."""

from dataclasses import dataclass

import numpy as np

from equipoise.data.columns import Column
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.thinning import at_most

MOST_ROWS, LEAST_ROWS, MOST_CELLS = 20_000, 2_000, 2_000_000


@dataclass(frozen=True)
class Distinct:
    values: Floats  # ascending
    counts: Codes
    codes: Codes  # for each row, its place in `values`; one past the last for a gap

    @property
    def are_whole(self) -> bool:
        return bool((self.values == np.round(self.values)).all())


@dataclass(frozen=True)
class Probe:
    rows: Codes  # of the sample
    covariates: dict[str, Distinct]


def make_probe(covariates: list[Column], rows: Codes) -> Probe:
    """`rows` has the columns' row for each of the sample."""
    some = at_most(int(np.clip(MOST_CELLS // len(covariates), LEAST_ROWS, MOST_ROWS)), np.arange(len(rows)))
    return Probe(some, {column.name: distinct(column.take(rows[some])) for column in covariates})


def distinct(column: Column) -> Distinct:
    """Of the values that were observed. A category's are its codes."""
    known = np.where(column.gaps, np.inf, column.values)
    values, codes, counts = np.unique(known, return_inverse=True, return_counts=True)
    return Distinct(values[values < np.inf], counts[values < np.inf], codes)

"""Covariates as a standardised matrix: a column for each number, level and gap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from equipoise.data.columns import Column, Levels, has_two_values_at_most
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.least_squares import gram
from equipoise.runtime.threads import Threads

MISSING = "(missing)"
# A column of which less than this share of the variance is its own adds nothing to a model.
ALIASED = 1e-11


@dataclass(frozen=True)
class Term:
    name: str
    level: str | None
    binary: bool
    centre: float
    scale: float
    # The commonest level of a category, which models leave out.
    reference: bool = False
    is_gap: bool = False  # whether it marks the covariate's gaps

    @property
    def label(self) -> str:
        return self.name if self.level is None else f"{self.name} = {self.level}"

    def unstandardised(self, standardised: Floats) -> Floats:
        """In the units in which the column was given. Rounding does not turn a zero into a signal."""
        values = standardised * self.scale + self.centre
        return np.where(np.abs(values) < 1e-13 * self.scale, 0, values)


@dataclass(frozen=True)
class Features:
    values: Floats  # (rows, terms), each column contiguous, with mean 0 and variance 1
    terms: list[Term]

    def select(self, columns: list[int]) -> "Features":
        if columns == list(range(len(self.terms))):
            return self
        return Features(self.values.T[columns].T, [self.terms[column] for column in columns])

    def take(self, rows: Codes) -> "Features":
        return replace(self, values=self.values.T.take(rows, axis=1).T)

    def columns_by_name(self, first: int = 0) -> dict[str, list[int]]:
        """Each covariate's columns, numbered from `first`."""
        found: dict[str, list[int]] = {}
        for column, term in enumerate(self.terms, first):
            found.setdefault(term.name, []).append(column)
        return found

    def observed(self) -> dict[str, Mask]:
        """For each covariate with gaps, the rows that have a value of their own."""
        return {term.name: self.values[:, column] < 0 for column, term in enumerate(self.terms) if term.is_gap}

    def with_gaps(self) -> list[tuple[list[int], Mask]]:
        """For each covariate with gaps, the columns of its values, and the rows that have a value of their own."""
        columns = self.columns_by_name()
        found = [(columns[name][:-1], seen) for name, seen in self.observed().items()]
        return [(own, seen) for own, seen in found if own]

    def observed_by_column(self) -> dict[int, Mask]:
        """The same, for each of those columns."""
        return {column: seen for columns, seen in self.with_gaps() for column in columns}


def expand(columns: list[Column], rows: Codes, threads: Threads) -> Features:
    """The given rows of the columns. A level that is absent from them, or a constant, gets no term."""
    matrix = np.empty((sum(map(most_terms, columns)), len(rows)))

    def fill(job: tuple[Column, int]) -> list[tuple[int, Term]]:
        column, first = job
        filled = []
        for position, (level, values, reference) in enumerate(_parts(column.take(rows)), first):
            if term := standardise(values, matrix[position], column.name, level, reference):
                # By identity, as a category may have a level that is called so.
                filled.append((position, replace(term, is_gap=level is MISSING)))
        return filled

    starts = np.cumsum([0, *map(most_terms, columns)]).tolist()
    filled = [
        part for parts in threads.map_columns(fill, zip(columns, starts, strict=False), len(rows)) for part in parts
    ]
    for target, (position, _) in enumerate(filled):
        if target != position:
            matrix[target] = matrix[position]
    return Features(matrix[: len(filled)].T, [term for _, term in filled])


def with_products(features: Features, products: Sequence[Sequence[str]]) -> Features:
    """Add each product of covariates, in their own units, so that it is the term of a textbook formula."""
    factors = {
        tuple(sorted(choice))
        for names in products
        for choice in product(*(_columns_of(features, name) for name in names))
    }
    if not factors:
        return features
    terms = list(features.terms)
    matrix = np.empty((len(terms) + len(factors), len(features.values)))
    matrix[: len(terms)] = features.values.T
    for columns in sorted(factors):
        parts = [features.terms[column].unstandardised(features.values[:, column]) for column in columns]
        name = " * ".join(features.terms[column].label for column in columns)
        if term := standardise(np.prod(parts, axis=0), matrix[len(terms)], name, None, reference=False):
            terms.append(term)
    return Features(matrix[: len(terms)].T, terms)


def independent(features: Features, order: list[int], threads: Threads) -> list[int]:
    """Those of the columns in `order` that earlier ones do not explain, by a Cholesky factorisation.

    With about as many columns as rows any column is explained by chance, so then only copies go.
    """
    rows = len(features.values)
    moments = gram(features.values, np.broadcast_to(1 / rows, rows), threads)[1:, 1:][np.ix_(order, order)]
    if len(order) >= rows - 1:
        copies = np.tril(1 - moments**2 < ALIASED, -1).any(axis=1)
        return [order[position] for position in np.flatnonzero(~copies)]
    factor = np.zeros_like(moments)
    kept: list[int] = []
    for position, column in enumerate(order):
        known = factor[: len(kept), position:]
        remainder = moments[position, position:] - known[:, 0] @ known
        if remainder[0] > ALIASED:
            factor[len(kept), position:] = remainder / np.sqrt(remainder[0])
            kept.append(column)
    return kept


def most_terms(column: Column) -> int:
    """The columns of a matrix that it can expand to."""
    return (len(column.labels) if isinstance(column, Levels) else 1) + bool(column.gaps.any())


def _parts(column: Column) -> Iterator[tuple[str | None, Floats | Mask, bool]]:
    """Each term's level, values, and whether it is the reference."""
    missing = column.missing
    if isinstance(column, Levels):
        commonest = np.argmax(np.bincount(column.values[~missing], minlength=1))
        for code, label in enumerate(column.labels):
            yield label, column.values == code, bool(code == commonest)
    elif not missing.any():
        yield None, column.values, False
    elif not missing.all():
        median = np.quantile(column.values[~missing], 0.5, method="lower")
        yield None, np.where(missing, median, column.values), False
    if column.gaps.any():
        yield MISSING, column.gaps, False


def standardise(values: Floats | Mask, out: Floats, name: str, level: str | None, reference: bool) -> Term | None:
    """Writes to `out`. None for a constant."""
    lowest, highest = float(values.min()), float(values.max())
    if highest - lowest <= 1e-14 * abs(highest) + 1e-300:
        return None
    binary = values.dtype == bool or has_two_values_at_most(values)
    centre = float(values.mean())
    np.subtract(values, centre, out=out)
    out *= 1 / (highest - lowest)  # first, so that squares neither overflow nor vanish
    spread = float(np.sqrt(np.dot(out, out) / len(out)))
    out *= 1 / spread
    return Term(name, level, binary, centre, spread * (highest - lowest), reference)


def _columns_of(features: Features, name: str) -> list[int]:
    """A number's own column, or the levels of a category other than its reference."""
    columns = [index for index, term in enumerate(features.terms) if term.name == name and not term.reference]
    return [index for index in columns if features.terms[index].level is None] or columns

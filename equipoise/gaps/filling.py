"""Filling gaps from the other covariates. A fill that saw the treatment would give it away to a flexible score."""

from dataclasses import replace

import numpy as np

from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.least_squares import gram, inverse, solve
from equipoise.numerics.thinning import at_most

SWEEPS = 2
# More rows than these add nothing to what is learnt of gaps.
LEARNING_ROWS = 100_000
# A fill is worth making where the other covariates explain this much of a column, beyond chance.
PREDICTABLE_R2 = 0.05


class Filler:
    """Each covariate's ridge regression on the others, learnt on some of a sample's rows."""

    def __init__(self, sample: Sample) -> None:
        covariates = sample.covariates.columns_by_name()
        # A product with a median in it would give its factor's gaps away, so `terms` have no part in this.
        own = [column for column, term in enumerate(sample.predictors.terms) if term.name in covariates]
        self.predictors = sample.predictors.select(own)
        self.rows = at_most(LEARNING_ROWS, np.arange(len(sample)))
        terms = self.predictors.terms
        self.sources = np.array([column for column, term in enumerate(terms) if not term.is_gap], np.intp)
        # For each covariate with gaps: the rows that lack it, and the columns of its values.
        self.gaps: dict[str, Mask] = {}
        self.columns_of: dict[str, Codes] = {}
        by_name = self.predictors.columns_by_name()
        for name, seen in sample.covariates.observed().items():
            columns = np.intersect1d(by_name.get(name, []), self.sources).astype(np.intp)
            if columns.size and 0 < seen[self.rows].sum() < len(self.rows):
                self.gaps[name], self.columns_of[name] = ~seen, columns
        self.at_means = self._at_means(self.rows)  # (terms, learning rows)
        self.values = self.at_means.copy()  # the same, filled
        for _ in range(SWEEPS):
            self._slopes = self._learn()
            self._sweep(self.values, self.rows)

    def is_predictable(self, name: str) -> bool:
        """Whether its fill beats a constant."""
        columns, gaps = self.columns_of[name], self.gaps[name][self.rows]
        explained = np.mean((self.values[columns] - self.at_means[columns])[:, gaps] ** 2)
        chance = len(self.sources) / np.count_nonzero(~gaps)
        return bool(explained > (PREDICTABLE_R2 + chance) * self.values[columns][:, ~gaps].var(axis=1).mean())

    def predictions(self, name: str) -> Floats:
        """(its columns, learning rows): the fill that each row would get."""
        slopes = self._slopes[name]
        return np.asarray(slopes[:, :1] + slopes[:, 1:] @ self.values)

    def filled(self, features: Features, names: list[str]) -> Features:
        """One of the sample's matrices, with the fills of these covariates in place of the median."""
        rows, values = np.arange(len(features.values)), self.values
        if len(rows) > len(self.rows):
            values = self._at_means(rows)
            for _ in range(SWEEPS):
                self._sweep(values, rows)
        fills = {self.predictors.terms[column]: values[column] for name in names for column in self.columns_of[name]}
        columns = [fills.get(term, column) for term, column in zip(features.terms, features.values.T, strict=True)]
        return replace(features, values=np.array(columns).T)

    def _at_means(self, rows: Codes) -> Floats:
        values = self.predictors.values.T.take(rows, axis=1)
        for name, columns in self.columns_of.items():
            gaps = self.gaps[name][rows]
            for column in columns:
                values[column, gaps] = values[column].mean(where=~gaps)
        return values

    def _learn(self) -> dict[str, Floats]:
        """By covariate, as (its columns, 1 + terms). All follow from one inverse."""
        moments = gram(self.values[self.sources].T, np.ones(len(self.rows)))
        precision = inverse(moments + np.diag([0, *[len(self.sources)] * len(self.sources)]))
        found = {}
        for name, columns in self.columns_of.items():
            own, slopes = 1 + self.sources.searchsorted(columns), np.zeros((len(columns), 1 + len(self.values)))
            slopes[:, np.append(0, 1 + self.sources)] = -solve(precision[own[:, None], own], precision[own])
            slopes[:, 1 + columns] = 0
            found[name] = slopes
        return found

    def _sweep(self, values: Floats, rows: Codes) -> None:
        """Covariate by covariate, from the others' current values."""
        for name, slopes in self._slopes.items():
            gaps = np.flatnonzero(self.gaps[name][rows])
            # Rounded, so that equal rows stay equal whatever BLAS does to the last bit.
            fills = (slopes[:, :1] + slopes[:, 1:] @ values.take(gaps, axis=1)).round(9)
            values[self.columns_of[name][:, None], gaps] = fills

"""Filling gaps from the other covariates, and the confounding that a filled gap leaves.

A fill that saw the treatment would give it away to a flexible score, so these do not. What a row's fill misses then
still differs between the arms, and the rows that have the column show by how much.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.diagnostics.regression import TreatmentRegression
from equipoise.numerics.arrays import Floats, Mask
from equipoise.numerics.least_squares import cross, gram, inverse, solve
from equipoise.numerics.thinning import at_most
from equipoise.outcomes.outcome import Outcome

SWEEPS = 2
MANY_GAPS = 0.2
PREDICTABLE_R2 = 0.05
# Gaps of which the other columns explain this much are by design, as "years since quitting" is for those who smoke.
STRUCTURAL_R2 = 0.5
# In standard deviations, beyond which a square no longer grows.
CURVE_REACH = 3
PATTERN_ROWS = 2_000
# Rows with a gap differ in outcome if they do by so many standard errors, and by this share of the residuals' SD.
CLEAR_Z, NOTABLE_SHIFT = 3.3, 0.15


@dataclass(frozen=True)
class FilledBias:
    """Of the difference between the arms, if the gaps are at random."""

    value: float = 0.0
    se: float = 0.0


class FilledCovariates:
    """The predictors but `terms`, with a square for each number that has gaps, and each gap at its conditional mean."""

    def __init__(self, sample: Sample) -> None:
        covariates, own = sample.covariates, sample.covariates.columns_by_name()
        # A product with a median in it would give its factor's gaps away.
        predictors = sample.predictors.select(
            [at for at, term in enumerate(sample.predictors.terms) if term.name in own]
        )
        self.sample, named = (
            replace(sample, predictors=predictors),
            {term.name for term in predictors.terms if not term.is_gap},
        )
        self.gaps: dict[str, Mask] = {name: ~seen for name, seen in covariates.observed().items() if name in named}
        curved = [
            column
            for column, term in enumerate(predictors.terms)
            if term.name in self.gaps and term.level is None and not term.binary
        ]
        self.terms = predictors.terms + [replace(predictors.terms[column], level="squared") for column in curved]
        self.columns_of: dict[str, list[int]] = {name: [] for name in self.gaps}
        for column, term in enumerate(self.terms):
            if term.name in self.gaps and not term.is_gap:
                self.columns_of[term.name].append(column)
        x = predictors.values.T
        self.values = np.vstack([x, x[curved].clip(-CURVE_REACH, CURVE_REACH) ** 2])  # (terms, rows)
        for name, gaps in self.gaps.items():
            for column in self.columns_of[name]:
                self.values[column, gaps] = self.values[column, ~gaps].mean()
        sources = [column for column, term in enumerate(predictors.terms) if not term.is_gap]
        self.structural = self._structural(sources)
        self._fill(sources)
        # Where gaps are many, a column's slope must come from its own values, and not from how those rows differ.
        many = [name for name, gaps in self.gaps.items() if gaps.mean() > MANY_GAPS]
        fills = [(column, self.gaps[name]) for name in many for column in self.columns_of[name]]
        self.values = np.vstack([self.values, *(self.values[column] * gaps for column, gaps in fills)])
        self.terms += [replace(self.terms[column], is_gap=True) for column, _ in fills]

    def features(self, original: Features, names: list[str]) -> Features:
        """`original`, with the fills of these covariates in place of the median."""
        filled = {self.terms[column]: column for name in names for column in self.columns_of[name]}
        values = original.values.copy(order="F")
        for column, term in enumerate(original.terms):
            if term in filled:
                values[:, column] = self.values[filled[term]]
        return replace(original, values=values)

    def is_predictable(self, name: str) -> bool:
        """Whether the other covariates say enough of it, beyond chance, for their fill to beat the median."""
        values, gaps = self.values[self.columns_of[name][0]], self.gaps[name]
        chance = len(self.terms) / np.count_nonzero(~gaps)
        return bool(
            np.mean((values[gaps] - values[~gaps].mean()) ** 2) > (PREDICTABLE_R2 + chance) * values[~gaps].var()
        )

    def evidence_of_confounding(self, name: str) -> float:
        """How far the column's chi-squared for predicting the treatment lies above its 99.5th percentile."""
        columns, regression = 1 + np.array(self.columns_of[name]), self._on_all_rows
        slopes = regression.slopes[columns]
        explained = slopes @ solve(regression.precision[np.ix_(columns, columns)], slopes)
        spare_rows = max(len(self.sample) - len(self.terms), 0)
        return float(spare_rows * explained / max(regression.variance, 1e-9) - chdtri(len(columns), 0.005))

    def bias(self, outcome: Outcome, names: list[str]) -> FilledBias:
        """b' C g / var(treatment | covariates), by the formula for omitted variables (Cochran 1938).

        b and g are the slopes of the outcome and of the treatment. C is the covariance, given a row's other covariates,
        of those among `names` that it lacks, averaged over the rows. `outcome` has the sample's rows.
        """
        regression = self._on_all_rows if outcome.is_complete else self._regression(outcome.observed)
        if not names or not (of_outcome := regression.of_outcome(outcome.values)):
            return FilledBias()
        precision, b, g = regression.precision[1:, 1:], of_outcome.slopes, regression.slopes[1:]
        lost = self._lost_covariance(precision, names)
        variance = max(regression.variance - float(g @ lost @ g), regression.variance / 2)
        noise = sum(
            sd**2 * (lost @ slopes) @ precision @ (lost @ slopes)
            for sd, slopes in ((of_outcome.treatment_sd, b), (of_outcome.outcome_sd, g))
        )
        return FilledBias(float(b @ lost @ g / variance), float(np.sqrt(noise / len(outcome.known)) / variance))

    def following(self, outcome: Outcome, names: list[str]) -> list[str]:
        """Those of the columns whose gaps go with the outcome, given the arm and the covariates that a row has."""
        regression = self._on_all_rows if outcome.is_complete else self._regression(outcome.observed)
        if not (of_outcome := regression.of_outcome(outcome.values)):
            return []
        slopes = of_outcome.slopes * [not term.is_gap for term in self.terms]
        residuals = (outcome.values - of_outcome.effect * self.sample.treatment - slopes @ self.values)[
            outcome.observed
        ]
        found = []
        for name in (name for name in names if name in self.gaps):
            gaps = self.gaps[name][outcome.observed]
            lacking, complete = residuals[gaps], residuals[~gaps]
            if min(len(lacking), len(complete)) > 1:
                error = np.sqrt(max(lacking.var(), residuals.var()) / len(lacking) + complete.var() / len(complete))
                if abs(lacking.mean() - complete.mean()) > max(CLEAR_Z * error, NOTABLE_SHIFT * residuals.std()):
                    found.append(name)
        return found

    @cached_property
    def _on_all_rows(self) -> TreatmentRegression:
        return self._regression(True)

    def _regression(self, rows: Mask | bool) -> TreatmentRegression:
        sample = replace(self.sample, predictors=Features(self.values.T, self.terms))
        return TreatmentRegression(sample, sample.weight * rows)

    def _structural(self, sources: list[int]) -> set[str]:
        x, weight = np.vstack([self.values[sources], self.sample.treatment]).T, np.ones(len(self.sample))
        if (spare_rows := len(x) - x.shape[1] - 1) < 1:
            return set()
        precision, found = inverse(gram(x, weight)), set()
        for name, gaps in self.gaps.items():
            moments = cross(x, gaps.astype(np.float64))
            if (gaps.sum() - moments @ precision @ moments) / spare_rows < (1 - STRUCTURAL_R2) * gaps.var():
                found.add(name)
        return found

    def _fill(self, sources: list[int]) -> None:
        """Column by column, each by its ridge regression on the other covariates' current values."""
        places = {column: place for place, column in enumerate(sources, 1)}
        for _ in range(SWEEPS):
            moments = gram(self.values[sources].T, np.ones(len(self.sample)))
            precision = inverse(moments + np.diag([0, *[len(sources)] * len(sources)]))
            for name, gaps in self.gaps.items():
                columns = [column for column in self.columns_of[name] if column in places]
                own, rows = np.array([places[column] for column in columns]), np.flatnonzero(gaps)
                slopes = -solve(precision[np.ix_(own, own)], precision[own])
                slopes[:, own] = 0
                # Rounded, so that equal rows stay equal whatever BLAS does to the last bit.
                fills = (slopes[:, :1] + slopes[:, 1:] @ self.values[:, rows][sources]).round(9)
                self.values[np.array(columns)[:, None], rows] = fills

    def _lost_covariance(self, precision: Floats, names: list[str]) -> Floats:
        """(terms, terms). Filled rows add nothing to a column's own variance, so that is scaled up for them."""
        gaps = np.array([self.gaps[name] for name in names])
        rows = np.flatnonzero(gaps.any(axis=0))
        patterns, counts = np.unique(gaps[:, at_most(PATTERN_ROWS, rows)].T, axis=0, return_counts=True)
        lost, scale = np.zeros_like(precision), np.ones(len(precision))
        for pattern, share in zip(patterns, counts / counts.sum() * len(rows) / gaps.shape[1], strict=True):
            columns = np.array(
                [column for place in np.flatnonzero(pattern) for column in self.columns_of[names[place]]]
            )
            lost[columns[:, None], columns] += share * inverse(precision[columns[:, None], columns])
        for name, lacking in zip(names, gaps, strict=True):
            scale[self.columns_of[name]] = 1 / np.sqrt(1 - lacking.mean())
        return lost * np.outer(scale, scale)

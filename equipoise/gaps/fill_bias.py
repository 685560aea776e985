"""The confounding that a filled gap leaves. The rows that have the column show how much that is."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtri

from equipoise.data.arms import Arms
from equipoise.data.features import Features, Term
from equipoise.data.sample import Sample
from equipoise.diagnostics.regression import OutcomeRegression, TreatmentRegression
from equipoise.gaps.filling import Filler
from equipoise.numerics.arrays import Floats, Mask
from equipoise.numerics.least_squares import cross, explained_by, gram, inverse
from equipoise.numerics.thinning import at_most
from equipoise.outcomes.outcome import Outcome

MANY_GAPS = 0.2
# Gaps of which the other columns explain this much are by design, as those in "packs a day" are for non-smokers.
STRUCTURAL_R2 = 0.6
# In standard deviations, beyond which a square no longer grows.
CURVE_REACH = 3
PATTERN_ROWS = 1_000
# Rows with a gap differ in outcome if they do by so many standard errors, and by this share of the residuals' SD.
CLEAR_Z, NOTABLE_SHIFT = 3.3, 0.15


@dataclass(frozen=True)
class Bias:
    """Of the difference between the arms, if the gaps are at random."""

    value: float = 0.0
    se: float = 0.0


class FilledCovariates:
    """Regressions on a sample's filled covariates, with a square for each number that has gaps.

    They use the filler's rows alone. An `outcome` has all of the sample's.
    """

    def __init__(self, sample: Sample) -> None:
        self.filler = filler = Filler(sample)
        self.gaps = {name: gaps[filler.rows] for name, gaps in filler.gaps.items()}
        terms, added = list(filler.predictors.terms), []
        self.columns_of = {name: columns.tolist() for name, columns in filler.columns_of.items()}

        def add(term: Term, values: Floats) -> int:
            terms.append(term)
            added.append(values)
            return len(terms) - 1

        for name, gaps in self.gaps.items():
            for column in filler.columns_of[name]:
                term, values = terms[column], filler.values[column]
                if term.level is None and not term.binary:
                    squares = values.clip(-CURVE_REACH, CURVE_REACH) ** 2
                    squares[gaps] = squares[~gaps].mean()
                    self.columns_of[name].append(add(replace(term, level="squared"), squares))
                # Where gaps are many, a column's slope must come from its own values, and not from its fills.
                if gaps.mean() > MANY_GAPS:
                    add(replace(term, is_gap=True), values * gaps)
        self.sample = replace(
            sample.take(filler.rows), predictors=Features(np.vstack([filler.values, *added]).T, terms)
        )

    @cached_property
    def structural(self) -> set[str]:
        """The covariates whose gaps follow from the others and the arm."""
        x = np.vstack([self.filler.at_means[self.filler.sources], self.sample.treatment]).T
        if (spare_rows := len(x) - x.shape[1] - 1) < 1:
            return set()
        precision, found = inverse(gram(x, np.ones(len(x)))), set()
        for name, gaps in self.gaps.items():
            moments = cross(x, gaps.astype(np.float64))
            if (gaps.sum() - moments @ precision @ moments) / spare_rows < (1 - STRUCTURAL_R2) * gaps.var():
                found.add(name)
        return found

    def evidence_of_confounding(self, names: list[str]) -> float:
        """How far these columns' joint chi-squared for predicting the treatment lies above its 99.5th percentile."""
        columns, regression = [1 + column for name in names for column in self.columns_of[name]], self._on_all_rows
        explained = explained_by(columns, regression.slopes, regression.precision)
        spare_rows = max(len(self.sample) - len(regression.slopes), 0)
        return float(spare_rows * explained / max(regression.variance, 1e-9) - chdtri(len(columns), 0.005))

    def bias(self, outcome: Outcome, names: list[str]) -> Bias:
        """b' C g / var(treatment | covariates), by the formula for omitted variables.

        b and g are the slopes of the outcome and of the treatment. C is the covariance, given a row's other covariates,
        of those among `names` that it lacks, averaged over the rows.
        """
        if not names:
            return Bias()
        outcome, of_treatment, of_outcome = self._regressions(outcome)
        if not of_outcome:
            return Bias()
        precision, b, g = of_treatment.precision[1:, 1:], of_outcome.slopes, of_treatment.slopes[1:]
        lost = self._lost_covariance(precision, names)
        variance = max(of_treatment.variance - float(g @ lost @ g), of_treatment.variance / 2)
        noise = sum(
            sd**2 * (lost @ slopes) @ precision @ (lost @ slopes)
            for sd, slopes in ((of_outcome.treatment_sd, b), (of_outcome.outcome_sd, g))
        )
        return Bias(float(b @ lost @ g / variance), float(np.sqrt(max(noise, 0) / len(outcome.known)) / variance))

    def following(self, outcome: Outcome, names: list[str]) -> list[str]:
        """Those of the columns whose gaps go with the outcome, given the arm and the other covariates."""
        outcome, _, regression = self._regressions(outcome)
        if not regression:
            return []
        x, terms, found = self.sample.predictors.values, self.sample.predictors.terms, []
        slopes = regression.slopes * [not term.is_gap for term in terms]
        residuals = outcome.values - x @ slopes
        for name in (name for name in names if name in self.gaps):
            # With the column's own part put back, so that rows with and without it are judged alike.
            columns, linear = self.columns_of[name], self.filler.columns_of[name]
            own = x[:, columns] @ slopes[columns] - slopes[linear] @ self.filler.predictions(name)
            if _differ_within_arms(residuals + own, self.gaps[name], outcome.observed, self.sample.arms):
                found.append(name)
        return found

    @cached_property
    def _on_all_rows(self) -> TreatmentRegression:
        return TreatmentRegression(self.sample, self.sample.weight)

    def _regressions(self, outcome: Outcome) -> tuple[Outcome, TreatmentRegression, OutcomeRegression | None]:
        outcome, sample = outcome.take(self.filler.rows), self.sample
        of_treatment = (
            self._on_all_rows if outcome.is_complete else TreatmentRegression(sample, sample.weight * outcome.observed)
        )
        return outcome, of_treatment, of_treatment.of_outcome(outcome.values)

    def _lost_covariance(self, precision: Floats, names: list[str]) -> Floats:
        """(terms, terms). Filled rows add nothing to a column's own variance, so that is scaled up for them."""
        gaps: Mask = np.array([self.gaps[name] for name in names])
        rows = np.flatnonzero(gaps.any(axis=0))
        patterns, counts = np.unique(gaps[:, at_most(PATTERN_ROWS, rows)].T, axis=0, return_counts=True)
        lost, scale = np.zeros_like(precision), np.ones(len(precision))
        for pattern, share in zip(patterns, counts / counts.sum() * len(rows) / gaps.shape[1], strict=True):
            columns = np.array([each for place in np.flatnonzero(pattern) for each in self.columns_of[names[place]]])
            lost[columns[:, None], columns] += share * inverse(precision[columns[:, None], columns])
        for name, lacking in zip(names, gaps, strict=True):
            scale[self.columns_of[name]] = 1 / np.sqrt(1 - lacking.mean())
        return lost * np.outer(scale, scale)


def _differ_within_arms(values: Floats, gaps: Mask, observed: Mask, arms: Arms) -> bool:
    """Arms count by their complete rows, which cancels what a value that guided nobody does to each."""
    shift = variance = spread = 0.0
    for arm in arms:
        lacking, complete = (values[arm][rows[arm] & observed[arm]] for rows in (gaps, ~gaps))
        if min(len(lacking), len(complete)) > 1:
            share = len(complete) / np.count_nonzero(~gaps & observed)
            shift += share * (lacking.mean() - complete.mean())
            variance += share**2 * (max(lacking.var(), complete.var()) / len(lacking) + complete.var() / len(complete))
            spread += share * complete.std()
    return bool(abs(shift) > max(CLEAR_Z * np.sqrt(variance), NOTABLE_SHIFT * spread))

"""Least-squares regressions on the predictors, as a yardstick for sensitivity and for the bias of fills."""

from dataclasses import dataclass

import numpy as np

from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import cross, explained_by, gram, inverse

MIN_DF = 10


@dataclass(frozen=True)
class OutcomeRegression:
    """Of an outcome on the treatment and the predictors."""

    effect: float
    slopes: Floats  # (predictors,)
    outcome_sd: float  # left by the treatment and the predictors
    treatment_sd: float  # left by the predictors
    # For each covariate, its partial R^2 with the treatment and with the outcome.
    partial_r2: dict[str, tuple[float, float]]


class TreatmentRegression:
    """Of the treatment on the predictors. Each outcome's follows from it (Frisch and Waugh 1933)."""

    def __init__(self, sample: Sample, weight: Floats) -> None:
        self.sample, self.weight = sample, weight / weight.sum()
        self.precision = inverse(gram(sample.predictors.values, self.weight))
        with_treatment = cross(sample.predictors.values, self.weight * sample.treatment)
        self.slopes = self.precision @ with_treatment
        self.variance = float(self.weight @ sample.treatment - with_treatment @ self.slopes)
        self.with_treatment = with_treatment

    def of_outcome(self, y: Floats) -> OutcomeRegression | None:
        """None where the regression leaves too little to judge by. `y` is (rows,)."""
        x, weight = self.sample.predictors.values, self.weight
        if np.count_nonzero(weight) - x.shape[1] < MIN_DF or self.variance < 1e-9:
            return None
        y = y - weight @ y
        with_outcome = cross(x, weight * y)
        without_treatment = self.precision @ with_outcome
        effect = (weight @ (self.sample.treatment * y) - self.with_treatment @ without_treatment) / self.variance
        variance = weight @ y**2 - with_outcome @ without_treatment - effect**2 * self.variance
        if variance < 1e-11 * (weight @ y**2):
            return None
        slopes = without_treatment - effect * self.slopes
        precision = self.precision + np.outer(self.slopes, self.slopes) / self.variance
        partial_r2 = {
            name: (
                _partial_r2(columns, self.slopes, self.precision, self.variance),
                _partial_r2(columns, slopes, precision, variance),
            )
            for name, columns in self.sample.predictors.columns_by_name(first=1).items()
        }
        return OutcomeRegression(
            float(effect), slopes[1:], float(np.sqrt(variance)), float(np.sqrt(self.variance)), partial_r2
        )


def _partial_r2(columns: list[int], coefficients: Floats, precision: Floats, variance: float) -> float:
    explained = explained_by(columns, coefficients, precision)
    return float(explained / (explained + variance))

"""Predicted outcomes, as an outcome model hands them on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.model_summary import ModelSummary
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.data.study import Outcome
from equipoise.regression import cross, gram, predict, solve

MIN_DF = 3


@dataclass(frozen=True)
class OutcomeFit:
    predictions: Floats  # arms by rows: under treatment, then under control
    # An estimate that is loadings . predictions depends, through the fit, on each row's outcome.
    # This gives those derivatives. Both arrays are arms by rows.
    pull_back: Callable[[Floats], Floats]
    summary: ModelSummary
    # Residuals of rows that the model learnt from are too small by about this factor.
    inflation: Floats | float = 1.0
    # Arms by rows: a plausible error in the predictions, for the bias that it would bring.
    doubt: Floats | float = 0.0


def fit_linear(sample: Sample, outcome: Outcome) -> OutcomeFit:
    """Least squares in each arm."""
    x, y, weight = outcome.predictors.values, outcome.values, sample.weight
    sizes = np.array([arm.stop - arm.start for arm in sample.arms])
    if sizes.min() < x.shape[1] + 1 + MIN_DF:
        detail = (
            f"An arm of {sizes.min():,} rows is too small for a linear model with {x.shape[1] + 1:,} coefficients. "
            "Name fewer outcome_covariates, or set outcome_model to 'auto'."
        )
        raise EquipoiseError("more_terms_than_rows", detail, "outcome_model")
    grams = [gram(x[arm], weight[arm]) for arm in sample.arms]

    def fitted(rights: list[Floats]) -> Floats:
        return np.array([predict(x, solve(matrix, right)) for matrix, right in zip(grams, rights, strict=True)])

    def pull_back(loadings: Floats) -> Floats:
        return np.asarray(fitted([cross(x, row) for row in loadings]) * weight * by_arm(sample))

    predictions = fitted([cross(x[arm], (weight * y)[arm]) for arm in sample.arms])
    summary = ModelSummary(method="linear", r_squared=explained(sample, y, predictions))
    return OutcomeFit(predictions, pull_back, summary, np.repeat(np.sqrt(sizes / (sizes - x.shape[1] - 1)), sizes))


def by_arm(sample: Sample) -> Floats:
    """Arms by rows: 1 where the row is in the arm."""
    return np.array([sample.response, 1 - sample.response])


def own_arm(sample: Sample, values: Floats) -> Floats:
    """From arms by rows, each row's value for the arm that it is in."""
    return np.asarray(np.where(sample.treated, values[0], values[1]))


def explained(sample: Sample, y: Floats, predictions: Floats) -> float:
    return float(1 - np.mean((y - own_arm(sample, predictions)) ** 2) / y.var())

"""The outcome model `linear`."""

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.model_summary import ModelSummary
from equipoise.data.features import Features
from equipoise.design.design import Design
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import cross, gram, predict, solve
from equipoise.outcomes.outcome import Outcome
from equipoise.outcomes.outcome_fit import OutcomeFit, r_squared
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

MIN_DF = 3


def fit(
    outcome: Outcome, design: Design, predictors: Features, seed: int, threads: Threads, stages: Stages
) -> OutcomeFit:
    """Weighted least squares in each arm, on its observed rows. Residuals are inflated by sqrt(n / (n - p))."""
    x, weight, arms = predictors.values, design.sample.weight * outcome.observed, design.sample.arms
    sizes = np.array([outcome.observed[arm].sum() for arm in arms])
    if sizes.min() < x.shape[1] + 1 + MIN_DF:
        detail = (
            f"An arm of {sizes.min():,} rows is too small for a linear model with {x.shape[1] + 1:,} coefficients. "
            "Name fewer outcome_covariates, or set outcome_model to 'auto'."
        )
        raise EquipoiseError("more_terms_than_rows", detail, "outcome_model")
    grams = [gram(x[arm], weight[arm]) for arm in arms]

    def fitted(rights: list[Floats]) -> Floats:
        return np.array([predict(x, solve(matrix, right)) for matrix, right in zip(grams, rights, strict=True)])

    def outcome_sensitivities(loadings: Floats) -> Floats:
        return np.asarray(fitted([cross(x, row) for row in loadings]) * weight * arms.indicators)

    predictions = fitted([cross(x[arm], (weight * outcome.values)[arm]) for arm in arms])
    summary = ModelSummary(method="linear", r_squared=r_squared(outcome, predictions, arms))
    inflation = np.repeat(np.sqrt(sizes / (sizes - x.shape[1] - 1)), arms.sizes)
    return OutcomeFit(predictions, outcome_sensitivities, summary, inflation)

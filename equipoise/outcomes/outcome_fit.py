"""Predicted outcomes, as an outcome model hands them on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from api_schemas.model_summary import ModelSummary
from equipoise.data.arms import Arms
from equipoise.numerics.arrays import Floats
from equipoise.outcomes.outcome import Outcome


@dataclass(frozen=True)
class OutcomeFit:
    predictions: Floats  # (arms, rows): each row's outcome under each arm
    # An estimate that is loadings . predictions depends, through the fit, on each row's outcome.
    # This gives those derivatives. Both arrays are (arms, rows).
    outcome_sensitivities: Callable[[Floats], Floats]
    summary: ModelSummary
    # Residuals of rows that the model learnt from are too small by about this factor.
    inflation: Floats | float = 1.0
    # (arms, rows): a plausible error in the predictions, from which the allowance for bias follows.
    plausible_error: Floats | float = 0.0


def r_squared(outcome: Outcome, predictions: Floats, arms: Arms) -> float:
    """1 - mean squared residual / variance, over the observed rows."""
    return float(1 - np.mean((outcome.known - arms.own(predictions)[outcome.observed]) ** 2) / outcome.known.var())

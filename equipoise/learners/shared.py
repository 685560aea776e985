"""What several learners need."""

from collections.abc import Callable
from typing import Any

import numpy as np

from api_schemas.model_summary import Importance, ModelSummary
from equipoise.arrays import Floats, expit, row_blocks
from equipoise.data.sample import Sample
from equipoise.learners.tuning import Tuned
from equipoise.regression import logistic_loss, minimise
from equipoise.run import Run

MAX_IMPORTANCES = 50


def summarise(method: str, tuned: Tuned[Any], sample: Sample, gains: Floats) -> ModelSummary:
    """`gains` says how much the model uses each predictor, in any unit."""
    shares = gains / (gains.sum() or 1)
    importances = [
        Importance(term=sample.predictors.terms[column].label, importance=shares[column])
        for column in np.argsort(-shares, kind="stable")[:MAX_IMPORTANCES]
    ]
    return ModelSummary(
        method=method, hyperparameters=tuned.settings.model_dump(), tuning=tuned.trace, importances=importances
    )


def calibration(margins: Floats, sample: Sample) -> Callable[[Floats], Floats]:
    """Platt's (1999) logistic map from margins to chances, with his targets just inside 0 and 1."""
    treated, control = (arm.stop - arm.start for arm in sample.arms)
    targets = np.where(sample.treated, (treated + 1) / (treated + 2), 1 / (control + 2))
    level, slope = minimise(logistic_loss, margins[:, None], targets, sample.weight, tolerance=1e-9).coefficients
    return lambda new: expit(level + slope * new)


def score_smoothly(model: Callable[[Floats], Floats], x: Floats, run: Run) -> Floats:
    """In blocks, and rounded so that equal rows stay equal whatever BLAS does to the last bit."""
    return np.concatenate(run.map(lambda rows: model(x[rows]), row_blocks(*x.shape))).round(9)


def sensitivities(model: Callable[[Floats], Floats], sample: Sample) -> Floats:
    """The mean squared change in the score when one predictor is taken from another row."""
    x = sample.predictors.values[:: 1 + len(sample) * sample.predictors.values.shape[1] // 20_000]
    scores, gains = model(x), []
    for column in range(x.shape[1]):
        changed = x.copy()
        changed[:, column] = np.roll(x[:, column], len(x) // 2)
        gains.append(np.mean((model(changed) - scores) ** 2))
    return np.array(gains)

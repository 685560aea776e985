"""How much a model uses each predictor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from api_schemas.model_summary import Importance, ModelSummary
from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Floats
from equipoise.propensity.tuning import Tuned

MAX_IMPORTANCES = 50
PERMUTED_CELLS = 20_000


def summarise(method: str, tuned: Tuned[Any], sample: Sample, gains: Floats) -> ModelSummary:
    """`gains` is (predictors,), in any unit."""
    shares = gains / (gains.sum() or 1)
    importances = [
        Importance(term=sample.predictors.terms[column].label, importance=shares[column])
        for column in np.argsort(-shares, kind="stable")[:MAX_IMPORTANCES]
    ]
    return ModelSummary(
        method=method, hyperparameters=tuned.settings.model_dump(), tuning=tuned.trace, importances=importances
    )


def permutation_gains(model: Callable[[Floats], Floats], sample: Sample) -> Floats:
    """(predictors,): the mean squared change in the score when one predictor is taken from another row."""
    x = sample.predictors.values[:: 1 + sample.predictors.values.size // PERMUTED_CELLS]
    scores, gains = model(x), []
    for column in range(x.shape[1]):
        changed = x.copy()
        changed[:, column] = np.roll(x[:, column], len(x) // 2)
        gains.append(np.mean((model(changed) - scores) ** 2))
    return np.array(gains)

"""Boosted trees for what the best ridge model leaves."""

import numpy as np
import xgboost

from equipoise.ensemble.constants import BOOSTING, BOOSTING_Z, LEAST_BOOSTING_GAIN, MAX_CHECKS, TREES_PER_CHECK
from equipoise.ensemble.fold import Fold
from equipoise.ensemble.task import PredictionTask
from equipoise.numerics.arrays import Floats
from equipoise.runtime.openmp import without_openmp
from equipoise.runtime.threads import Threads


class _FoldBooster:
    def __init__(self, task: PredictionTask, fold: Fold, model: int) -> None:
        rows, start = task.training(fold.train), fold.models[model].margin
        self.data = xgboost.DMatrix(rows.values.T, rows.response, weight=rows.weights, base_margin=start, nthread=1)
        objective = "binary:logistic" if rows.binary else "reg:squarederror"
        self.booster = xgboost.Booster(
            BOOSTING | {"objective": objective, "base_score": 0.5, "nthread": 1}, [self.data]
        )
        self.held_out = np.hstack(task.scenarios(fold.test)).T.astype(np.float32, order="C")

    def grow(self, margins: Floats) -> Floats:
        """Add trees, and return the held-out margins with theirs added."""
        first = self.booster.num_boosted_rounds()
        for number in range(first, first + TREES_PER_CHECK):
            self.booster.update(self.data, number)
        added = self.booster.inplace_predict(
            self.held_out,
            iteration_range=(first, first + TREES_PER_CHECK),
            predict_type="margin",
            base_margin=np.zeros(len(self.held_out)),
        )
        return np.asarray(margins + added.reshape(margins.shape))


def boost(
    task: PredictionTask, folds: list[Fold], model: int, held_out: list[Floats], threads: Threads
) -> list[Floats]:
    """All folds grow trees in step (Friedman 2001), until the loss on their held-out rows stops falling.

    `held_out` and the answer have each fold's margins, as (scenarios, its test rows). The first are of `model`.
    """

    def losses(margins: list[Floats]) -> Floats:
        by_row = np.zeros(len(task.treated))
        for fold, margin in zip(folds, margins, strict=True):
            by_row[fold.test] += task.losses(margin, fold.test)
        return by_row

    threads = without_openmp(threads)
    boosters, latest = threads.map(lambda fold: _FoldBooster(task, fold, model), folds), held_out
    for _ in range(MAX_CHECKS):
        grown = threads.map(lambda pair: pair[0].grow(pair[1]), zip(boosters, latest, strict=True))
        if not losses(grown).sum() < losses(latest).sum() * (1 - LEAST_BOOSTING_GAIN):
            break
        latest = grown
    # A gain that could be luck would only add the seed's noise.
    gains = losses(held_out) - losses(latest)
    return latest if gains.sum() > BOOSTING_Z * np.linalg.norm(gains) else held_out

"""Trees for what the best ridge model leaves."""

import numpy as np
import xgboost

from equipoise.arrays import Floats
from equipoise.openmp import without_openmp
from equipoise.run import Run
from equipoise.stacking.fold import Fold
from equipoise.stacking.problem import Problem

BINS = 48
SETTINGS = {"eta": 0.15, "max_depth": 4, "min_child_weight": 5, "lambda": 10, "max_bin": BINS, "nthread": 1}
ROUNDS_PER_CHECK, MAX_CHECKS = 4, 75
LEAST_GAIN = 3e-4


class _Trees:
    @without_openmp()
    def __init__(self, problem: Problem, fold: Fold, model: int) -> None:
        task = problem.task(fold.train)
        self.data = xgboost.DMatrix(
            task.values.T, task.response, weight=task.weights, base_margin=fold.models[model].margin, nthread=1
        )
        objective = "binary:logistic" if task.binary else "reg:squarederror"
        self.booster = xgboost.Booster(SETTINGS | {"objective": objective, "base_score": 0.5}, [self.data])
        self.held_out = np.hstack(problem.versions(fold.test)).T.astype(np.float32, order="C")

    @without_openmp()
    def grow(self, margins: Floats) -> Floats:
        """Add trees, and return the held-out margins with theirs added."""
        first = self.booster.num_boosted_rounds()
        for number in range(first, first + ROUNDS_PER_CHECK):
            self.booster.update(self.data, number)
        added = self.booster.inplace_predict(
            self.held_out,
            iteration_range=(first, first + ROUNDS_PER_CHECK),
            predict_type="margin",
            base_margin=np.zeros(len(self.held_out)),
        )
        return np.asarray(margins + added.reshape(margins.shape))


def boost(problem: Problem, folds: list[Fold], model: int, held_out: list[Floats], run: Run) -> list[Floats]:
    """All folds grow trees in step, from one model's margins, until the loss on their held-out rows stops falling."""

    def losses(margins: list[Floats]) -> Floats:
        by_row = np.zeros(len(problem.treated))
        for fold, margin in zip(folds, margins, strict=True):
            by_row[fold.test] += problem.losses(margin, fold.test)
        return by_row

    trees, latest = run.map(lambda fold: _Trees(problem, fold, model), folds), held_out
    for _ in range(MAX_CHECKS):
        grown = run.map(lambda pair: pair[0].grow(pair[1]), zip(trees, latest, strict=True))
        if not losses(grown).sum() < losses(latest).sum() * (1 - LEAST_GAIN):
            break
        latest = grown
    # A gain that could be luck would only add the seed's noise.
    gains = losses(held_out) - losses(latest)
    return latest if gains.sum() > 2 * np.linalg.norm(gains) else held_out

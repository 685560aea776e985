"""Gradient-boosted trees (McCaffrey, Ridgeway and Morral 2004; Godfrey 2021, section 3.3.2)."""

from itertools import pairwise

import numpy as np
import xgboost

from api_schemas.methods import Boosting
from api_schemas.spec import Spec
from equipoise.arrays import Floats, expit
from equipoise.data.sample import Sample
from equipoise.learners.shared import score_smoothly, summarise
from equipoise.learners.tuning import cross_validated, tune
from equipoise.openmp import without_openmp
from equipoise.run import Run
from equipoise.scores import Scores

TRAINING_ROWS = 200_000
STOPPING_POINTS = 14


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    given = Boosting(**spec.hyperparameters)
    most = given.max_trees or min(50_000, round(25 / given.learning_rate))
    usual = min(most, round(0.15 * len(sample) ** 0.5 / given.learning_rate) + 1)
    settings = given.model_copy(update={"trees": given.trees or usual, "max_trees": most})

    @without_openmp()
    def path(training: Sample, x: Floats, candidates: list[Boosting]) -> list[Floats]:
        """One fit, read at each stopping point."""
        booster = _train(training, candidates[-1], spec.seed)
        stops = [0, *(candidate.trees or 1 for candidate in candidates)]
        scores, margin = [], None
        for trees in pairwise(stops):
            margin = booster.inplace_predict(x, iteration_range=trees, predict_type="margin", base_margin=margin)
            scores.append(expit(np.asarray(margin, np.float64)))
        return scores

    stopping_points = sorted({round(trees) for trees in np.geomspace(max(1, most / 60), most, STOPPING_POINTS)})
    tuned = tune(sample, spec, run, settings, {"trees": stopping_points}, cross_validated(path, spec.seed))
    booster = _train(sample.subsample(TRAINING_ROWS), tuned.settings, spec.seed)

    @without_openmp()
    def model(x: Floats) -> Floats:
        return np.asarray(booster.inplace_predict(x, predict_type="margin"), np.float64)

    margins = score_smoothly(model, sample.predictors.values, run)
    used = booster.get_score(importance_type="total_gain")
    gains = np.array([used.get(f"f{column}", 0.0) for column in range(len(sample.predictors.terms))])
    return Scores(expit(margins), summarise(spec.method, tuned, sample, gains))


@without_openmp()
def _train(sample: Sample, settings: Boosting, seed: int) -> xgboost.Booster:
    """On one thread, so that the sums, and so the splits, are the same on any machine."""
    parameters = {
        "objective": "binary:logistic",
        "base_score": float(np.clip(np.average(sample.response, weights=sample.weight), 1e-6, 1 - 1e-6)),
        "eta": settings.learning_rate,
        "grow_policy": "lossguide",
        "max_leaves": settings.splits + 1,
        "max_depth": 0,
        "subsample": settings.subsample,
        "lambda": settings.l2,
        "max_bin": 64,
        "seed": seed,
        "nthread": 1,
    }
    data = xgboost.QuantileDMatrix(
        sample.predictors.values, sample.response, weight=sample.weight, max_bin=64, nthread=1
    )
    return xgboost.train(parameters, data, settings.trees or 1)

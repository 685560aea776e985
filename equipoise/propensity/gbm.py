"""Gradient-boosted trees (McCaffrey, Ridgeway and Morral 2004; Godfrey 2021, section 3.3.2)."""

from itertools import pairwise

import numpy as np
import xgboost
from scipy.special import expit

from api_schemas.hyperparameters import Boosting
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.numerics.arrays import Floats
from equipoise.propensity.importances import summarise
from equipoise.propensity.learner import LearnerOptions
from equipoise.propensity.scoring import predict_in_blocks
from equipoise.propensity.tuning import along, tune
from equipoise.runtime.openmp import without_openmp
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

TRAINING_ROWS = 200_000
STOPPING_POINTS = 14


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """XGBoost on the log loss. Tuning chooses the number of trees."""
    threads = without_openmp(threads)
    given = Boosting(**options.hyperparameters)
    most = given.max_trees or min(50_000, round(25 / given.learning_rate))
    usual = min(most, round(0.15 * len(sample) ** 0.5 / given.learning_rate) + 1)
    settings = given.model_copy(update={"trees": given.trees or usual, "max_trees": most})

    def path(training: Sample, x: Floats, candidates: list[Boosting]) -> list[Floats]:
        """One fit, read at each stopping point."""
        booster = _train(training, candidates[-1], options.seed)
        stops = [0, *(candidate.trees or 1 for candidate in candidates)]
        scores, margin = [], None
        for trees in pairwise(stops):
            margin = booster.inplace_predict(x, iteration_range=trees, predict_type="margin", base_margin=margin)
            scores.append(expit(np.asarray(margin, np.float64)))
        return scores

    stopping_points = sorted({round(trees) for trees in np.geomspace(max(1, most / 60), most, STOPPING_POINTS)})
    tuned = tune(sample, options, threads, stages, settings, {"trees": stopping_points}, along(path, options))
    with threads.context():
        booster = _train(sample.subsample(TRAINING_ROWS), tuned.settings, options.seed)

    def model(x: Floats) -> Floats:
        return np.asarray(booster.inplace_predict(x, predict_type="margin"), np.float64)

    margins = predict_in_blocks(model, sample.predictors.values, threads)
    used = booster.get_score(importance_type="total_gain")
    gains = np.array([used.get(f"f{column}", 0.0) for column in range(len(sample.predictors.terms))])
    return Scores(expit(margins), summarise(options.method, tuned, sample, gains))


def _train(sample: Sample, settings: Boosting, seed: int) -> xgboost.Booster:
    """On one thread, so that the sums, and so the splits, are the same on any machine."""
    parameters = {
        "objective": "binary:logistic",
        "base_score": float(np.clip(np.average(sample.treatment, weights=sample.weight), 1e-6, 1 - 1e-6)),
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
        sample.predictors.values, sample.treatment, weight=sample.weight, max_bin=64, nthread=1
    )
    return xgboost.train(parameters, data, settings.trees or 1)

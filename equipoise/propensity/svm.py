"""A support vector machine with a radial kernel (Keller, Kim and Steiner 2013), calibrated to chances.

The kernel is replaced by Nystroem features, and the loss is the squared hinge, so that a few Newton
steps solve it in time linear in the rows.
"""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel

from api_schemas.hyperparameters import Svm
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import predict
from equipoise.numerics.newton import minimise
from equipoise.propensity.importances import permutation_gains, summarise
from equipoise.propensity.learner import LearnerOptions
from equipoise.propensity.scoring import platt_scaling, predict_in_blocks
from equipoise.propensity.tuning import along, tune
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import ONE_THREAD, Threads

TRAINING_CELLS = 20_000_000
COSTS = (0.03, 0.3, 1, 3, 10, 30)
# Times one over the number of columns.
GAMMAS = (0.12, 0.25, 0.5)


def squared_hinge(margin: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    """max(0, 1 - s f)^2 with s = 2 y - 1, and its two derivatives in f."""
    sign = 2 * response - 1
    shortfall = np.maximum(1 - sign * margin, 0)
    return shortfall**2, -2 * sign * shortfall, 2 * np.sign(shortfall)


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Minimises sum(w max(0, 1 - s f)^2) + |b|^2 / (2 cost), where s is 1 for the treated and -1 for controls."""
    columns = len(sample.predictors.terms)
    settings = Svm(**{"gamma": 0.25 / columns} | dict(options.hyperparameters))

    def path(training: Sample, x: Floats, candidates: list[Svm]) -> list[Floats]:
        return [model(x) for model in _models(training, candidates, options.seed, ONE_THREAD)]

    grid = {"gamma": [gamma / columns for gamma in GAMMAS], "cost": COSTS}
    tuned = tune(sample, options, threads, stages, settings, grid, along(path, options))
    model = next(
        _models(sample.subsample(TRAINING_CELLS // settings.landmarks), [tuned.settings], options.seed, threads)
    )
    summary = summarise(options.method, tuned, sample, permutation_gains(model, sample))
    return Scores(predict_in_blocks(model, sample.predictors.values, threads), summary)


def _models(sample: Sample, candidates: list[Svm], seed: int, threads: Threads) -> Iterator[Callable[[Floats], Floats]]:
    """Candidates with one kernel share its features, and each starts from the one before."""
    x = sample.predictors.values
    # Weighing the arms alike keeps a rare one from vanishing inside the margin. Calibration undoes it.
    weights = np.concatenate([sample.weight[arm] * len(x) / 2 / (sample.weight[arm].sum() or 1) for arm in sample.arms])
    for (gamma, landmarks), alike in groupby(candidates, lambda candidate: (candidate.gamma, candidate.landmarks)):
        kernel = Nystroem(gamma=gamma, n_components=min(landmarks, len(x)), random_state=seed).fit(x)
        features, coefficients = np.asfortranarray(kernel.transform(x)), None
        for candidate in alike:
            penalty = np.append(0, np.full(features.shape[1], 1 / candidate.cost))
            coefficients = minimise(
                squared_hinge,
                features,
                sample.treatment,
                weights,
                penalty=penalty,
                start=coefficients,
                tolerance=1e-4,
                threads=threads,
            ).coefficients
            yield _scorer(kernel, coefficients, platt_scaling(predict(features, coefficients), sample))


def _scorer(
    kernel: Nystroem, coefficients: Floats, to_chance: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    on_landmarks = np.append(coefficients[0], kernel.normalization_.T @ coefficients[1:])
    return lambda x: to_chance(predict(rbf_kernel(x, kernel.components_, gamma=kernel.gamma), on_landmarks))

"""A support vector machine with a radial kernel (Keller, Kim and Steiner 2013), calibrated to chances.

The kernel is replaced by Nystroem features, and the loss is the squared hinge, so that a few Newton
steps solve it in time linear in the rows.
"""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel

from api_schemas.methods import Svm
from api_schemas.spec import Spec
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.learners.shared import calibration, score_smoothly, sensitivities, summarise
from equipoise.learners.tuning import cross_validated, tune
from equipoise.regression import minimise, predict
from equipoise.run import SERIAL, Run
from equipoise.scores import Scores

TRAINING_CELLS = 20_000_000
COSTS = (0.03, 0.3, 1, 3, 10, 30)
# Times one over the number of columns.
GAMMAS = (0.15, 0.4)


def _squared_hinge(margin: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    sign = 2 * response - 1
    shortfall = np.maximum(1 - sign * margin, 0)
    return shortfall**2, -2 * sign * shortfall, 2 * np.sign(shortfall)


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    columns = len(sample.predictors.terms)
    settings = Svm(**{"gamma": 0.25 / columns} | spec.hyperparameters)

    def path(training: Sample, x: Floats, candidates: list[Svm]) -> list[Floats]:
        return [model(x) for model in _models(training, candidates, spec.seed, SERIAL)]

    grid = {"gamma": [gamma / columns for gamma in GAMMAS], "cost": COSTS}
    tuned = tune(sample, spec, run, settings, grid, cross_validated(path, spec.seed))
    model = next(_models(sample.subsample(TRAINING_CELLS // settings.landmarks), [tuned.settings], spec.seed, run))
    summary = summarise(spec.method, tuned, sample, sensitivities(model, sample))
    return Scores(score_smoothly(model, sample.predictors.values, run), summary)


def _models(sample: Sample, candidates: list[Svm], seed: int, run: Run) -> Iterator[Callable[[Floats], Floats]]:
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
                _squared_hinge,
                features,
                sample.response,
                weights,
                penalty=penalty,
                start=coefficients,
                tolerance=1e-4,
                run=run,
            ).coefficients
            yield _scorer(kernel, coefficients, calibration(predict(features, coefficients), sample))


def _scorer(
    kernel: Nystroem, coefficients: Floats, to_chance: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    on_landmarks = np.append(coefficients[0], kernel.normalization_.T @ coefficients[1:])
    return lambda x: to_chance(predict(rbf_kernel(x, kernel.components_, gamma=kernel.gamma), on_landmarks))

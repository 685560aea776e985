"""A sigmoid network with weight decay (Keller, Kim and Steiner 2013; Godfrey 2021, chapter 4)."""

import warnings
from collections.abc import Callable
from copy import deepcopy

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from api_schemas.hyperparameters import Network
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import predict
from equipoise.numerics.links import logistic_loss
from equipoise.numerics.newton import minimise
from equipoise.propensity.importances import permutation_gains, summarise
from equipoise.propensity.learner import LearnerOptions
from equipoise.propensity.scoring import predict_in_blocks
from equipoise.propensity.tuning import along, tune
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import ONE_THREAD, Threads

TRAINING_ROWS = 100_000
DECAYS = (0.15, 0.25, 0.4, 0.6, 2.0)
OUTPUT_DECAY_SHARE = 0.02
# Inputs whose variances sum to its square keep the units in their gently curved range, where smooth fits are cheap.
INPUT_NORM = 0.7


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Minimises the summed log loss plus `decay` times the squared weights, by L-BFGS."""
    settings = Network(**options.hyperparameters)

    def untrained() -> MLPClassifier:
        # tanh is the logistic sigmoid rescaled: the same networks, but centred, so that they train faster.
        shape = {"hidden_layer_sizes": settings.hidden_layers, "activation": "tanh", "solver": "lbfgs"}
        return MLPClassifier(
            **shape, max_iter=settings.max_iterations, tol=1e-5, warm_start=True, random_state=options.seed
        )

    models: dict[float, Callable[[Floats], Floats]] = {}

    def path(training: Sample, x: Floats, candidates: list[Network]) -> list[Floats]:
        """The other fits start from the default's, and so need fewer steps."""
        network = untrained()
        fits = {settings.decay: _train(network, training, settings.decay, ONE_THREAD)}
        network.set_params(max_iter=1 + settings.max_iterations // 4)
        for decay in {candidate.decay for candidate in candidates} - {settings.decay}:
            fits[decay] = _train(deepcopy(network), training, decay, ONE_THREAD)
        if training is sample:
            models.update(fits)
        return [fits[candidate.decay](x) for candidate in candidates]

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tuned = tune(sample, options, threads, stages, settings, {"decay": DECAYS}, along(path, options))
        decay = tuned.settings.decay
        model = models.get(decay) or _train(untrained(), sample.subsample(TRAINING_ROWS), decay, threads)
    summary = summarise(options.method, tuned, sample, permutation_gains(model, sample))
    return Scores(predict_in_blocks(model, sample.predictors.values, threads), summary)


def _train(network: MLPClassifier, sample: Sample, decay: float, threads: Threads) -> Callable[[Floats], Floats]:
    """Decay chooses the hidden units. The output layer is then refitted almost freely, with the inputs joined to it,
    because scores that are shrunk towards the middle leave confounding behind.
    """
    x = sample.predictors.values
    scale = INPUT_NORM / np.sqrt(x.shape[1])
    network.set_params(alpha=2 * decay).fit(x * scale, sample.treated, sample.weight if sample.is_weighted else None)
    hidden = list(zip(network.coefs_, network.intercepts_, strict=True))[:-1]

    def last_layer(inputs: Floats) -> Floats:
        units = scaled = inputs * scale
        for weights, biases in hidden:
            units = np.tanh(units @ weights + biases)
        return np.vstack([units.T, scaled.T]).T

    features = last_layer(x)
    penalty = np.append(0, np.full(features.shape[1], OUTPUT_DECAY_SHARE * decay + 1e-6))
    output = minimise(
        logistic_loss, features, sample.treatment, sample.weight, penalty=penalty, tolerance=1e-6, threads=threads
    )
    return lambda inputs: expit(predict(last_layer(inputs), output.coefficients))

"""A sigmoid network with weight decay (Keller, Kim and Steiner 2013; Godfrey 2021, chapter 4)."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from api_schemas.methods import Network
from api_schemas.spec import Spec
from equipoise.arrays import Floats, expit
from equipoise.data.sample import Sample
from equipoise.learners.shared import score_smoothly, sensitivities, summarise
from equipoise.learners.tuning import cross_validated, tune
from equipoise.regression import logistic_loss, minimise, predict
from equipoise.run import Run
from equipoise.scores import Scores

TRAINING_ROWS = 100_000
# Ascending: a network can lose curvature along the path, but one that starts flat stays flat.
DECAYS = (0.25, 0.4, 0.6, 2.0)
OUTPUT_DECAY_SHARE = 0.02

# Stopping at max_iterations is intended. The filter is global because a scoped one is not thread-safe.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    def path(training: Sample, x: Floats, candidates: list[Network]) -> list[Floats]:
        """Each fit starts from the one before, and so needs fewer steps."""
        network, scores = _network(candidates[0], spec.seed), []
        for candidate in candidates:
            scores.append(_train(network, training, candidate)(x))
            network.set_params(max_iter=1 + candidate.max_iterations // 4)
        return scores

    tuned = tune(
        sample, spec, run, Network(**spec.hyperparameters), {"decay": DECAYS}, cross_validated(path, spec.seed)
    )
    model = _train(_network(tuned.settings, spec.seed), sample.subsample(TRAINING_ROWS), tuned.settings)
    return Scores(
        score_smoothly(model, sample.predictors.values, run),
        summarise(spec.method, tuned, sample, sensitivities(model, sample)),
    )


def _network(settings: Network, seed: int) -> MLPClassifier:
    """tanh is the logistic sigmoid rescaled: the same networks, but centred, so that they train faster."""
    return MLPClassifier(
        settings.hidden_layers,
        "tanh",
        solver="lbfgs",
        max_iter=settings.max_iterations,
        tol=1e-5,
        warm_start=True,
        random_state=seed,
    )


def _train(network: MLPClassifier, sample: Sample, settings: Network) -> Callable[[Floats], Floats]:
    """Decay chooses the hidden units. The output layer is then refitted almost freely, with the inputs joined to it,
    because scores that are shrunk towards the middle leave confounding behind.
    """
    x = sample.predictors.values
    # Small inputs keep the units in their gently curved range, where smooth surfaces are cheap.
    scale = 0.7 / np.sqrt(x.shape[1])
    # scikit-learn's penalty is half of alpha times the squared weights.
    network.set_params(alpha=2 * settings.decay).fit((x * scale).astype(np.float32), sample.treated, sample.weight)

    def last_layer(inputs: Floats) -> Floats:
        units = inputs * scale
        for weights, biases in zip(network.coefs_[:-1], network.intercepts_[:-1], strict=True):
            units = np.tanh(units @ weights + biases)
        return np.hstack([units, inputs * scale])

    features = last_layer(x)
    penalty = np.append(0, np.full(features.shape[1], OUTPUT_DECAY_SHARE * settings.decay + 1e-6))
    output = minimise(
        logistic_loss, features, sample.response, sample.weight, penalty=penalty, tolerance=1e-6
    ).coefficients
    return lambda inputs: expit(predict(last_layer(inputs), output))

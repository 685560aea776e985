"""A sigmoid network with weight decay (Keller, Kim and Steiner 2013; Godfrey 2021, chapter 4)."""

from collections.abc import Callable

import numpy as np

from api_schemas.methods import Network
from api_schemas.spec import Spec
from equipoise.arrays import Floats, expit
from equipoise.data.sample import Sample
from equipoise.learners.perceptron import Layers, activations, random_layers, train
from equipoise.learners.shared import score_smoothly, sensitivities, summarise
from equipoise.learners.tuning import cross_validated, tune
from equipoise.regression import logistic_loss, minimise, predict
from equipoise.run import SERIAL, Run
from equipoise.scores import Scores

TRAINING_ROWS = 100_000
# Ascending: a network can lose curvature along the path, but one that starts flat stays flat.
DECAYS = (0.25, 0.4, 0.6, 2.0)
OUTPUT_DECAY_SHARE = 0.02


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    settings = Network(**spec.hyperparameters)
    start = random_layers(len(sample.predictors.terms), settings.hidden_layers, np.random.default_rng([spec.seed, 5]))

    def path(training: Sample, x: Floats, candidates: list[Network]) -> list[Floats]:
        """Each fit starts from the one before, and so needs fewer steps."""
        layers, steps, scores = start, settings.max_iterations, []
        for candidate in candidates:
            layers, model = _fit_network(layers, training, candidate.decay, steps, SERIAL)
            scores.append(model(x))
            steps = 1 + settings.max_iterations // 4
        return scores

    tuned = tune(sample, spec, run, settings, {"decay": DECAYS}, cross_validated(path, spec.seed))
    _, model = _fit_network(start, sample.subsample(TRAINING_ROWS), tuned.settings.decay, settings.max_iterations, run)
    return Scores(
        score_smoothly(model, sample.predictors.values, run),
        summarise(spec.method, tuned, sample, sensitivities(model, sample)),
    )


def _fit_network(
    start: Layers, sample: Sample, decay: float, steps: int, run: Run
) -> tuple[Layers, Callable[[Floats], Floats]]:
    """Decay chooses the hidden units. The output layer is then refitted almost freely, with the inputs joined to it,
    because scores that are shrunk towards the middle leave confounding behind.
    """
    x, z = sample.predictors.values, sample.response
    # Small inputs keep the units in their gently curved range, where smooth surfaces are cheap.
    scale = 0.7 / np.sqrt(x.shape[1])
    layers = train(start, x * scale, z, sample.weight, decay, steps, run)

    def last_layer(inputs: Floats) -> Floats:
        scaled, *_, units = activations(layers, inputs.T * scale)
        return np.vstack([units, scaled]).T

    features = last_layer(x)
    penalty = np.append(0, np.full(features.shape[1], OUTPUT_DECAY_SHARE * decay + 1e-6))
    output = minimise(logistic_loss, features, z, sample.weight, penalty=penalty, tolerance=1e-6, run=run).coefficients
    return layers, lambda inputs: expit(predict(last_layer(inputs), output))

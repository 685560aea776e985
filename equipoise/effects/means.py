"""The target population's mean outcome under each arm."""

from dataclasses import dataclass

import numpy as np

from equipoise.adjustments.design import Design
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.effects.outcome_fit import OutcomeFit, by_arm, own_arm


@dataclass(frozen=True)
class Means:
    """mean[z] = target . predictions[z] + weights[z] . residuals, and what a variance needs of that."""

    values: Floats  # treated, control
    target: Floats  # sums to 1
    weights: Floats  # arms by rows
    predictions: Floats  # arms by rows; without an outcome model, the arm's mean throughout
    residuals: Floats
    # Arms by rows: the further weight that each residual has through the outcome model's fit.
    through_model: Floats | None


def arm_means(sample: Sample, y: Floats, design: Design, fit: OutcomeFit | None) -> Means:
    """Without an outcome model, weighted means. With one, its mean corrected by the weighted residuals."""
    target = design.target / design.target.sum()
    weights = by_arm(sample) * design.weights
    if fit is None:
        weights /= weights.sum(axis=1, keepdims=True)
        values = weights @ y
        predictions = np.broadcast_to(values[:, None], weights.shape)
        return Means(values, target, weights, predictions, y - own_arm(sample, predictions), None)
    weights /= design.target.sum()
    residuals = y - own_arm(sample, fit.predictions)
    values = fit.predictions @ target + weights @ residuals
    return Means(values, target, weights, fit.predictions, residuals, fit.pull_back(target - weights))

"""The target population's mean outcome under each arm."""

from dataclasses import dataclass, field

import numpy as np

from equipoise.adjustments.design import Design, ScoreWeights, Strata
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
    through_model: Floats | None = None
    inflation: Floats | float = 1.0  # makes up for residuals that the outcome model has seen
    capped: int = 0
    bias: Floats = field(default_factory=lambda: np.zeros(2))  # of plausible size, from the outcome model


def arm_means(sample: Sample, y: Floats, design: Design, fit: OutcomeFit | None, lean_on_model: bool) -> Means:
    """Without an outcome model, weighted means. With one, its mean corrected by the weighted residuals."""
    target = design.target / design.target.sum()
    weights = by_arm(sample) * design.weights
    if fit is None:
        weights /= weights.sum(axis=1, keepdims=True)
        values = weights @ y
        predictions = np.broadcast_to(values[:, None], weights.shape)
        return Means(values, target, weights, predictions, y - own_arm(sample, predictions))
    weights /= design.target.sum()
    capped = 0
    if lean_on_model and isinstance(design.structure, Strata | ScoreWeights):
        ceiling = _ceiling(sample, design)
        capped, weights = int((weights > ceiling).sum()), np.minimum(weights, ceiling)
    residuals = y - own_arm(sample, fit.predictions)
    values = fit.predictions @ target + weights @ residuals
    loadings = target - weights
    bias = (loadings * fit.doubt).sum(axis=1)
    return Means(
        values, target, weights, fit.predictions, residuals, fit.pull_back(loadings), fit.inflation, capped, bias
    )


def _ceiling(sample: Sample, design: Design) -> Floats:
    """The most that one residual may weigh: a few times an average row's share of the smaller arm.

    Where overlap is thin the outcome model then decides, and not a row or two. The multiple grows with
    the sample, so that the estimate stays doubly robust in the limit.
    """
    kept = sample.weight * (design.weights > 0)
    smaller = min(sample.arms, key=lambda arm: kept[arm].sum())
    multiple = max(3, 0.85 * np.count_nonzero(kept[smaller]) ** 0.25)
    return np.asarray(multiple * sample.weight / kept[smaller].sum())

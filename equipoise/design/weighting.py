"""Inverse-probability and overlap weights (Li, Morgan and Zaslavsky 2018)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, Design, DesignOptions, Structure, scattered
from equipoise.design.scores import Scores
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.weighted import divide

LEAST_CHANCE = 1e-6


@dataclass(frozen=True)
class ScoreWeights(Structure):
    may_be_capped = True

    # (rows,): the derivatives of log weight and log target in the score.
    weight_slope: Floats
    target_slope: Floats
    clipped: int

    def estimates(self, design: Design, means: ArmMeans, units: Codes) -> Estimates:
        """For a score fitted by maximum likelihood, with each row's influence through that fit."""
        if not design.scores.likelihood:
            return super().estimates(design, means, units)
        in_score = means.weights * means.residuals * self.weight_slope
        in_score += means.target * (means.predictions - means.values[:, None]) * self.target_slope
        influence = means.influence() + design.scores.likelihood().influence_on(in_score)
        return design.from_influence(means, influence, "influence_fitted_score", units)

    def clipped_rows(self) -> int:
        return self.clipped

    def among(self, kept: Mask) -> Self:
        return replace(
            self, weight_slope=scattered(self.weight_slope, kept), target_slope=scattered(self.target_slope, kept)
        )


def adjust(sample: Sample, scores: Scores, options: DesignOptions) -> Adjusted:
    """h(e) / e for the treated and h(e) / (1 - e) for the controls, where h is the population's tilt."""
    population = options.population
    # Only a weight that can grow without bound needs one: not the treated's for the ATT, say.
    unbounded = np.repeat([population.needs_counterparts_in(arm) for arm in range(len(sample.arms))], sample.arms.sizes)
    floor = np.where(unbounded, LEAST_CHANCE, 1e-12)
    own_chance = np.where(sample.treated, scores.values, 1 - scores.values)
    clipped = own_chance < floor
    own_chance = np.maximum(own_chance, floor)
    density, slope = population.tilt(np.where(sample.treated, own_chance, 1 - own_chance))
    log_slope = divide(slope, density)
    weight_slope = np.where(clipped, 0, log_slope - np.where(sample.treated, 1, -1) / own_chance)
    target = population.weights(sample) * (density if population.moves_with_score else 1)
    structure = ScoreWeights(weight_slope, log_slope * population.moves_with_score, int((clipped & unbounded).sum()))
    return Adjusted(sample.weight * density / own_chance, target, structure)

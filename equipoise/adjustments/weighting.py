"""Inverse-probability and overlap weights (Li, Morgan and Zaslavsky 2018)."""

import numpy as np

from api_schemas.spec import Spec
from equipoise.adjustments.design import Design, ScoreWeights
from equipoise.arrays import Floats, divide
from equipoise.data.sample import Sample
from equipoise.scores import Scores

LEAST_CHANCE = 1e-6


def tilt(scores: Floats, estimand: str) -> tuple[Floats, Floats]:
    """The target population's density relative to everyone's at each score, and its derivative."""
    one = np.ones_like(scores)
    if estimand == "ato":
        return scores * (1 - scores), 1 - 2 * scores
    return {"ate": (one, 0 * one), "att": (scores, one), "atc": (1 - scores, -one)}[estimand]


def weight(sample: Sample, scores: Scores, spec: Spec) -> Design:
    # Only a weight that divides by a small chance needs a bound: not the treated's for the ATT, say.
    divides = np.where(sample.treated, spec.estimand in ("ate", "atc"), spec.estimand in ("ate", "att"))
    floor = np.where(divides, LEAST_CHANCE, 1e-12)
    own_chance = np.where(sample.treated, scores.values, 1 - scores.values)
    clipped = own_chance < floor
    own_chance = np.maximum(own_chance, floor)
    density, slope = tilt(np.where(sample.treated, own_chance, 1 - own_chance), spec.estimand)
    log_slope = divide(slope, density)
    weight_slope = np.where(clipped, 0, log_slope - np.where(sample.treated, 1, -1) / own_chance)
    # Overlap weights have no rows that are the target, so theirs moves with the score.
    moves = spec.estimand == "ato"
    target = sample.target(spec.estimand) * (density if moves else 1)
    structure = ScoreWeights(weight_slope, log_slope * moves, int((clipped & divides).sum()))
    return Design(sample.weight * density / own_chance, target, structure)

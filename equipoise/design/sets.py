"""Designs in which each row is in one set at most: strata, and matched sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, Design, Structure
from equipoise.design.estimands import TargetPopulation
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.codes import renumber
from equipoise.numerics.weighted import divide, totals


@dataclass(frozen=True)
class MatchedSets(Structure):
    has_matched_sets = True

    distance: float

    def estimates(self, design: Design, means: ArmMeans, units: Codes) -> Estimates:
        """Clustered by set (Abadie and Spiess 2022)."""
        influence, dependent = influence_within_sets(design, means)
        return design.from_influence(means, influence, "matched_sets", units, dependent)

    def summary(self, design: Design) -> dict[str, Any]:
        return {"matched_sets": set_count(design), "total_distance": self.distance}


def weight_sets(sets: Codes, sample: Sample, population: TargetPopulation, structure: Structure) -> Adjusted:
    """Row i of set k and arm a gets w_i T_k / W_ka: its arm's rows stand for the set's part T_k of the target."""
    target = population.weights(sample)
    set_target, cells, arms = totals(sets, target), sample.arms.cell_of(sets), len(sample.arms)
    factor = divide(np.repeat(set_target, arms), totals(cells, sample.weight, arms * len(set_target)))
    # For the ATT, a set of controls above every treated row stands for nobody.
    idle = set_target[sets] == 0
    return Adjusted(
        sample.weight * factor[cells], target, structure, sets, {"no_target_rows": idle} if idle.any() else {}
    )


def set_count(design: Design) -> int:
    """Strata or matched sets."""
    return 0 if design.sets is None else int(design.sets.max()) + 1


def influence_within_sets(design: Design, means: ArmMeans) -> tuple[Floats, Codes | None]:
    """Influence values of (arms, rows), and the groups within which they are not independent.

    A set with several rows of each arm shows its own noise, as a stratum does, so its rows stay separate.
    That matters where tied scores pool a full matching into a few large sets.
    """
    assert design.sets is not None
    sets, cells = design.sets, means.arms.cells(design.sets, design.weights)
    shows_noise = cells.rows.min(axis=1) >= 2
    # An outcome model has centred the residuals already, and on far more rows than a set has.
    centred = shows_noise[:, None] & (not means.is_modelled)
    centres = np.where(centred, cells.moments(means.residuals)[0], 0)
    inflation = 1 / np.sqrt(1 - 1 / np.maximum(np.where(centred, cells.sizes, np.inf), 2))
    influence = means.influence(centres[sets].T, inflation.ravel()[cells.index])
    if shows_noise.all():
        return influence, None
    return influence, renumber(np.where(shows_noise[sets] | (sets < 0), len(centres) + np.arange(len(sets)), sets))

"""Whose effect is estimated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Floats

TREATED, CONTROL = 0, 1


@dataclass(frozen=True)
class TargetPopulation:
    estimand: Literal["ate", "att", "atc", "ato"]
    # h(e) and h'(e): its density relative to everyone's at each score (Li, Morgan and Zaslavsky 2018).
    tilt: Callable[[Floats], tuple[Floats, Floats]]
    # The arm that it consists of, if it is one.
    arm: int | None = None
    # True where no rows are the population, and only the tilt defines it.
    moves_with_score: bool = False

    def weights(self, sample: Sample) -> Floats:
        """(rows,): each row's weight in it, before any tilt."""
        return sample.weight if self.arm is None else sample.weight * sample.arms.indicators[self.arm]

    def needs_counterparts_in(self, arm: int) -> bool:
        """Whether that arm's rows must stand in for others, so that their weights can grow without bound."""
        return self.arm != arm and not self.moves_with_score


POPULATIONS = {
    population.estimand: population
    for population in (
        TargetPopulation("ate", lambda e: (np.ones_like(e), np.zeros_like(e))),
        TargetPopulation("att", lambda e: (e, np.ones_like(e)), TREATED),
        TargetPopulation("atc", lambda e: (1 - e, -np.ones_like(e)), CONTROL),
        TargetPopulation("ato", lambda e: (e * (1 - e), 1 - 2 * e), moves_with_score=True),
    )
}

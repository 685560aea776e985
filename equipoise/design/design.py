"""A design: all that balance, effects and sensitivity know of how the arms were made comparable."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from api_schemas.result import SeMethod
from equipoise.data.sample import Sample
from equipoise.design.estimands import TargetPopulation
from equipoise.design.scores import Scores
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates, Influence
from equipoise.inference.sandwich import sandwich, two_way_sandwich
from equipoise.numerics.arrays import Codes, Floats, Mask


@dataclass(frozen=True)
class DesignOptions:
    """As in a spec."""

    adjustment: str
    population: TargetPopulation
    trim: Literal["common_support", "crump"] | tuple[float, float] | None = None
    strata: int | Literal["auto"] | None = None
    ratio: int | None = None
    replace: bool | None = None
    caliper: float | None = None


class Structure:
    """What ties a design's rows together, and so how its means vary. By default, nothing: the weights are fixed."""

    # Whether the sets are strata, or matched sets, to which Rosenbaum's bounds apply.
    has_strata: ClassVar[bool] = False
    has_matched_sets: ClassVar[bool] = False
    # Whether the weights are inverse probabilities, which an outcome model may relieve of their extremes.
    may_be_capped: ClassVar[bool] = False

    def estimates(self, design: "Design", means: ArmMeans, units: Codes) -> Estimates:
        """The arms' means with their covariance. `units` is the cohort's."""
        return design.from_influence(means, means.influence(), "influence", units)

    def textbook(self, design: "Design", means: ArmMeans, estimates: Estimates) -> Estimates:
        """Those `estimates` as textbooks have them: with no allowance for an outcome model's degrees of freedom."""
        if not means.is_modelled or not estimates.influence:
            return estimates
        return self.estimates(design, replace(means, inflation=1.0), estimates.influence.units)

    def summary(self, design: "Design") -> dict[str, Any]:
        """Its fields of a result's `design`."""
        return {}

    def clipped_rows(self) -> int:
        """Those whose score was bounded."""
        return 0

    def pair_count(self) -> int:
        """Of matches that a row's `set` cannot show."""
        return 0

    def pairs(self) -> tuple[Codes, Codes, Floats]:
        """For each of those, the row, its match, and the match's share of the row's weight."""
        return np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0)

    def among(self, kept: Mask) -> Self:
        """This structure of the kept rows, as one of all rows."""
        return self


@dataclass(frozen=True)
class Adjusted:
    """What an adjustment returns. Arrays are (rows,)."""

    weights: Floats  # 0 for a row left out
    target: Floats  # each row's weight in the population that the effect describes
    structure: Structure
    sets: Codes | None = None  # from 0; -1 for a row in none
    left_out: dict[str, Mask] = field(default_factory=dict)  # by reason

    def among(self, kept: Mask, reason: str) -> Self:
        """This adjustment of the kept rows, as one of all rows."""
        if kept.all():
            return self
        return replace(
            self,
            weights=scattered(self.weights, kept),
            target=scattered(self.target, kept),
            structure=self.structure.among(kept),
            sets=None if self.sets is None else scattered(self.sets, kept, -1),
            left_out={reason: ~kept} | {why: scattered(rows, kept) for why, rows in self.left_out.items()},
        )


@dataclass(frozen=True, kw_only=True)
class Design(Adjusted):
    """Built once, and used for every outcome."""

    sample: Sample
    scores: Scores
    options: DesignOptions
    trim_bounds: tuple[float, float] | None

    @property
    def population(self) -> TargetPopulation:
        return self.options.population

    @property
    def strata(self) -> Codes | None:
        return self.sets if self.structure.has_strata else None

    def from_influence(
        self, means: ArmMeans, influence: Floats, method: SeMethod, units: Codes, sets: Codes | None = None
    ) -> Estimates:
        """By the sandwich of (arms, rows) influence values, allowing for clusters and for dependence within `sets`."""
        clusters = self.sample.cluster
        if clusters is None:
            if sets is not None:
                # A set goes by the number of its first unit.
                first = np.full(sets.max() + 1, units.max())
                np.minimum.at(first, sets, units)
                units = first[sets]
            return Estimates(means.values, sandwich(influence, sets), method, Influence(influence, units))
        covariance = (
            sandwich(influence, clusters)
            if sets is None
            else two_way_sandwich(influence, sets, clusters, means.arms.contrasts)
        )
        df = max(len(np.unique(clusters[self.weights > 0])) - 1, 1)
        return Estimates(means.values, covariance, "clustered", Influence(influence, units), df)


def scattered(values: np.ndarray, kept: Mask, fill: float = 0) -> np.ndarray:
    """The kept rows' values in their places among all rows."""
    whole = np.full(len(kept), fill, values.dtype)
    whole[kept] = values
    return whole

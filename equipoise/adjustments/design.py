"""What every adjustment returns. Balance, effects and sensitivity read nothing else of it."""

from dataclasses import dataclass, field, replace

import numpy as np

from equipoise.arrays import Codes, Floats, Mask, divide, totals
from equipoise.data.sample import Sample


@dataclass(frozen=True)
class Strata:
    requested: int


@dataclass(frozen=True)
class MatchedSets:
    """Each row is in one set at most."""

    distance: float


@dataclass(frozen=True)
class Neighbours:
    """Matches made with replacement: row `rows[i]` is matched to `pool[start[i]:stop[i]]`."""

    rows: Codes
    pool: Codes
    start: Codes
    stop: Codes
    distance: float


@dataclass(frozen=True)
class ScoreWeights:
    """Weights that are a smooth function of the score, with the derivatives of their logarithms."""

    weight_slope: Floats
    target_slope: Floats
    clipped: int


@dataclass(frozen=True)
class Calibration:
    """Weights that balance the means of the predictors exactly."""


@dataclass(frozen=True)
class Design:
    weights: Floats  # 0 for a row left out
    target: Floats  # each row's weight in the population that the effect describes
    structure: Strata | MatchedSets | Neighbours | ScoreWeights | Calibration
    sets: Codes | None = None  # from 0; -1 for a row in none
    left_out: dict[str, Mask] = field(default_factory=dict)
    trim_bounds: tuple[float, float] | None = None

    def within(self, kept: Mask, reason: str) -> "Design":
        """This design of the kept rows as a design of all rows."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)

        def spread(values: np.ndarray, fill: float = 0) -> np.ndarray:
            whole = np.full(len(kept), fill, values.dtype)
            whole[rows] = values
            return whole

        structure = self.structure
        if isinstance(structure, Neighbours):
            structure = replace(structure, rows=rows[structure.rows], pool=rows[structure.pool])
        elif isinstance(structure, ScoreWeights):
            structure = ScoreWeights(spread(structure.weight_slope), spread(structure.target_slope), structure.clipped)
        return replace(
            self,
            weights=spread(self.weights),
            target=spread(self.target),
            structure=structure,
            sets=None if self.sets is None else spread(self.sets, -1),
            left_out={reason: ~kept} | {why: spread(mask) for why, mask in self.left_out.items()},
        )


def cells_of(sets: Codes, sample: Sample) -> Codes:
    """Cell 2k holds the treated of set k, and cell 2k + 1 its controls."""
    return 2 * sets + ~sample.treated


def from_sets(sets: Codes, sample: Sample, estimand: str, structure: Strata | MatchedSets) -> Design:
    """Weight each arm of each set up to the set's part of the target population."""
    target = sample.target(estimand)
    set_target = totals(sets, target)
    cells = cells_of(sets, sample)
    factor = divide(np.repeat(set_target, 2), totals(cells, sample.weight, 2 * len(set_target)))
    # For the ATT, a set of controls above every treated row stands for nobody.
    idle = set_target[sets] == 0
    left_out = {"no_target_rows": idle} if idle.any() else {}
    return Design(sample.weight * factor[cells], target, structure, sets, left_out)

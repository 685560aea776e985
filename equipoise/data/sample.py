"""What learners, adjustments and balance see: everything but the outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equipoise.data.arms import Arms
from equipoise.data.features import Features
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.codes import first_appearance
from equipoise.numerics.weighted import mean


@dataclass(frozen=True)
class Sample:
    """Within each arm, rows are in a seeded random order that owes nothing to the input's. Arrays are (rows,)."""

    arms: Arms
    weight: Floats  # survey weights, with mean 1
    covariates: Features  # every level, for balance
    predictors: Features  # independent columns and the extra terms, for models
    cluster: Codes | None
    exact: Codes  # all 0 without exact columns
    provided_scores: Floats | None

    def __len__(self) -> int:
        return len(self.weight)

    @cached_property
    def treated(self) -> Mask:
        """Whether a row is in any arm but the control."""
        return np.asarray(self.arms.codes != self.arms.control)

    @cached_property
    def treatment(self) -> Floats:
        """The same as 0 and 1: what a propensity score predicts."""
        return self.treated.astype(np.float64)

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weight) > 0)

    def differences(self, values: Floats, weights: Floats) -> Floats:
        """(arms - 1,): each other arm's weighted mean less the control's."""
        return np.asarray(self.arms.contrasts @ [mean(values[arm], weights[arm]) for arm in self.arms])

    def folds(self, count: int, random: np.random.Generator) -> Codes:
        """A fold for each row. Each fold holds its share of every arm, and no cluster is split."""
        # Smallest arm first, so that the folds are the same whichever arm is called treated.
        arms = [np.arange(len(self))[self.arms[code]] for code in self.arms.by_size]
        rows, units = np.concatenate(arms), np.empty(len(self), np.intp)
        units[rows] = np.arange(len(self)) if self.cluster is None else first_appearance(self.cluster[rows])
        # A unit is dealt out with the first arm that it has rows in.
        ends = np.maximum.accumulate([units[arm].max(initial=-1) + 1 for arm in arms])
        order = [
            end - size + random.permutation(size) for end, size in zip(ends, np.diff(ends, prepend=0), strict=True)
        ]
        return np.asarray(np.concatenate(order)[units] % count)

    def subsample(self, most: int) -> "Sample":
        """About so many random rows at most. A small arm keeps more than its share, at a lower weight."""
        if len(self) <= most:
            return self
        sizes = self.arms.sizes
        counts = np.minimum(sizes, np.maximum(sizes * most // len(self), most // 5))
        part = self.take(np.concatenate([arm.start + np.arange(n) for arm, n in zip(self.arms, counts, strict=True)]))
        weight = part.weight * np.repeat(sizes / counts, counts)
        return replace(part, weight=weight / weight.mean())

    def take(self, rows: Codes) -> "Sample":
        """`rows` must be ascending, to keep the arms together."""
        if len(rows) == len(self):
            return self
        covariates = self.covariates.take(rows)
        return Sample(
            arms=self.arms.take(rows),
            weight=self.weight[rows],
            covariates=covariates,
            predictors=covariates if self.predictors is self.covariates else self.predictors.take(rows),
            cluster=None if self.cluster is None else self.cluster[rows],
            exact=self.exact[rows],
            provided_scores=None if self.provided_scores is None else self.provided_scores[rows],
        )

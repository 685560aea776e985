"""What learners, adjustments and balance see: everything but the outcome."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equipoise.arrays import Codes, Floats, Mask, first_appearance, mean
from equipoise.data.features import Features


@dataclass(frozen=True)
class Sample:
    """Treated rows first, and within each arm a seeded random order that owes nothing to the input's."""

    treated: Mask
    weight: Floats  # survey weights; all 1 without them
    covariates: Features  # every level, for balance
    predictors: Features  # independent columns and the extra terms, for models
    cluster: Codes | None
    exact: Codes  # all 0 without exact columns
    provided_scores: Floats | None

    def __len__(self) -> int:
        return len(self.treated)

    @cached_property
    def arms(self) -> tuple[slice, slice]:
        """The treated, then the controls. Every pair of figures by arm has this order."""
        count = int(self.treated.sum())
        return slice(0, count), slice(count, len(self))

    @cached_property
    def response(self) -> Floats:
        return self.treated.astype(np.float64)

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weight) > 0)

    def target(self, estimand: str) -> Floats:
        """Each row's weight in the population that the estimand names. Overlap weights tilt everyone's."""
        if estimand in ("att", "atc"):
            return self.weight * (self.treated if estimand == "att" else ~self.treated)
        return self.weight

    def split(self, rows: Codes) -> tuple[Codes, Codes]:
        """The treated among these rows and the controls, each in the order given."""
        treated = rows < self.arms[0].stop
        return rows.compress(treated), rows.compress(~treated)

    def difference(self, values: Floats, weights: Floats) -> float:
        """The treated's weighted mean less the controls'."""
        treated, control = (mean(values[arm], weights[arm]) for arm in self.arms)
        return treated - control

    def folds(self, count: int, random: np.random.Generator) -> Codes:
        """A fold for each row. Each holds its share of both arms, and no cluster is split."""
        units = np.arange(len(self)) if self.cluster is None else first_appearance(self.cluster)
        with_treated = units[self.arms[0]].max() + 1
        order = [random.permutation(with_treated), with_treated + random.permutation(units.max() + 1 - with_treated)]
        return np.asarray(np.concatenate(order)[units] % count)

    def subsample(self, most: int) -> "Sample":
        """About so many random rows at most. A small arm keeps more than its share, at a lower weight."""
        if len(self) <= most:
            return self
        sizes = np.array([arm.stop - arm.start for arm in self.arms])
        counts = np.minimum(sizes, np.maximum(sizes * most // len(self), most // 5))
        part = self.take(np.concatenate([np.arange(counts[0]), sizes[0] + np.arange(counts[1])]))
        weight = part.weight * np.repeat(sizes / counts, counts)
        return replace(part, weight=weight / weight.mean())

    def take(self, rows: Codes) -> "Sample":
        """`rows` must be ascending, to keep the treated first."""
        if len(rows) == len(self):
            return self
        covariates = self.covariates.take(rows)
        return replace(
            self,
            treated=self.treated[rows],
            weight=self.weight[rows],
            covariates=covariates,
            predictors=covariates if self.predictors is self.covariates else self.predictors.take(rows),
            cluster=None if self.cluster is None else self.cluster[rows],
            exact=self.exact[rows],
            provided_scores=None if self.provided_scores is None else self.provided_scores[rows],
        )

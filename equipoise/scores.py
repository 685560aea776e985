"""Propensity scores, as a learner hands them on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from api_schemas.model_summary import ModelSummary
from api_schemas.result import Reason
from equipoise.arrays import Codes, Floats, ascending_order


@dataclass(frozen=True)
class Likelihood:
    """What a standard error needs in order to allow for scores fitted by maximum likelihood."""

    x: Floats
    density: Floats  # each score's derivative in its linear predictor
    residual: Floats  # each row's weighted log likelihood's derivative in its linear predictor
    information: Floats


@dataclass(frozen=True)
class Scores:
    values: Floats
    summary: ModelSummary = field(default_factory=lambda: ModelSummary(method="provided"))
    likelihood: Callable[[], Likelihood] | None = None  # computed only if a standard error asks
    warnings: list[Reason] = field(default_factory=list)

    @cached_property
    def order(self) -> Codes:
        """Ascending, with ties in the sample's random order. Sorted once, for all who need it."""
        return ascending_order(self.values)

    @cached_property
    def ascending(self) -> Floats:
        return self.values[self.order]

    def order_within(self, groups: Codes) -> Codes:
        return self.order[np.argsort(groups[self.order], kind="stable")] if groups.any() else self.order

    def take(self, rows: Codes) -> "Scores":
        return self if len(rows) == len(self.values) else Scores(self.values[rows])

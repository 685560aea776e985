"""Propensity scores, as a learner hands them on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from api_schemas.model_summary import ModelSummary
from equipoise.inference.likelihood import Likelihood
from equipoise.numerics.arrays import Codes, Floats


@dataclass(frozen=True)
class Scores:
    values: Floats  # (rows,): the chance of being treated
    summary: ModelSummary = field(default_factory=lambda: ModelSummary(method="provided"))
    likelihood: Callable[[], Likelihood] | None = None  # computed only if a standard error asks
    is_separated: bool = False  # whether the fit ran off to scores of 0 or 1

    @cached_property
    def order(self) -> Codes:
        """Ascending, with ties in the sample's random order. Sorted once, for all who need it."""
        return pl.Series(self.values).arg_sort().to_numpy().astype(np.intp)

    @cached_property
    def ascending(self) -> Floats:
        return self.values[self.order]

    def order_within(self, groups: Codes) -> Codes:
        return self.order[np.argsort(groups[self.order], kind="stable")] if groups.any() else self.order

    def take(self, rows: Codes) -> "Scores":
        return self if len(rows) == len(self.values) else Scores(self.values[rows])

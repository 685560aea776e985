"""An outcome, and the family that says what kind of quantity it is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from api_schemas.errors import EquipoiseError, quoted
from api_schemas.result import Effect, Ratio
from api_schemas.spec import OutcomeSpec
from equipoise.data.columns import Column, Levels
from equipoise.data.raw_column import RawColumn
from equipoise.design.design import Design
from equipoise.diagnostics.finding import Finding
from equipoise.inference.contrast import Contrast
from equipoise.numerics.arrays import Codes, Floats, Mask

MIN_OBSERVED = 5


@dataclass(frozen=True)
class Family:
    # The column as this family reads it, or None if it is another's.
    read: Callable[[RawColumn, OutcomeSpec], Column | None]
    # Whether the mean is a probability, which flexible models then fit on the logit scale.
    is_probability: bool
    # An arm's ratios to the control, by their fields in an effect.
    ratios: Callable[["Outcome", Contrast], dict[str, Ratio]]
    # An effect and the ends of its interval as risk ratios, for the E-value. None where there are none.
    as_risk_ratios: Callable[["Outcome", Effect], list[float] | None]
    # What the verdict must say of this family's effects.
    check: Callable[["Outcome", Effect, Design], Iterable[Finding]] = lambda outcome, effect, design: ()


@dataclass(frozen=True)
class Outcome:
    column: Column
    family: Family
    field: str  # the spec's field that names it
    is_negative_control: bool = False
    findings: Sequence[Finding] = ()  # from the data's other columns

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def event(self) -> str | None:
        """The label of the level that is coded 1."""
        return self.column.labels[1] if isinstance(self.column, Levels) else None

    @cached_property
    def observed(self) -> Mask:
        return ~self.column.missing

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.observed.all())

    @cached_property
    def values(self) -> Floats:
        """(rows,), with 0 where it is not observed."""
        values = np.asarray(self.column.values, np.float64)
        return values if self.is_complete else np.where(self.observed, values, 0)

    @cached_property
    def known(self) -> Floats:
        """The observed values."""
        return self.values if self.is_complete else self.values[self.observed]

    @cached_property
    def sd(self) -> float:
        return float(self.known.std(ddof=1))

    def take(self, rows: Codes) -> "Outcome":
        return replace(self, column=self.column.take(rows))

    def require_usable(self, arm_codes: Codes, arm_labels: list[str], kept: Mask | bool = True) -> None:
        """Raises if it is constant, or if its gaps leave too few of an arm's kept rows."""
        counts = np.bincount(arm_codes[self.observed & kept], minlength=len(arm_labels))
        if counts.min() < MIN_OBSERVED and not self.is_complete:
            detail = (
                f"Column {quoted(self.name)} has {counts.min()} values in arm {quoted(arm_labels[counts.argmin()])}, "
                f"and each arm needs at least {MIN_OBSERVED}."
            )
            raise EquipoiseError("arm_too_small", detail, self.field)
        if np.ptp(self.known) == 0:
            detail = f"Column {quoted(self.name)} has one value in all usable rows, so no effect can show."
            raise EquipoiseError("outcome_single_value", detail, self.field)

"""The columns of a study other than its outcomes, each read for its role."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from api_schemas.errors import quoted
from api_schemas.result import Reason
from api_schemas.spec import Level
from equipoise.data.columns import Column, Levels, Numbers, read_binary, read_covariate, read_levels, read_numbers
from equipoise.data.raw_column import RawColumn
from equipoise.numerics.arrays import Codes, Mask

MAX_SUBGROUPS = 30


@dataclass(frozen=True)
class Roles:
    """Which column is what, as in a spec."""

    treatment: str
    treated_value: Level | None
    covariates: Sequence[str]
    outcome_covariates: Sequence[str] | None
    categorical: Sequence[str]
    exact: Sequence[str]
    subgroups: Sequence[str]
    cluster: str | None
    sample_weight: str | None
    score_column: str | None
    id_column: str | None


@dataclass(frozen=True)
class StudyColumns:
    """Rows in the input's order."""

    input_rows: Codes  # from 0; a subgroup or a resample has some of them
    treatment: Levels  # the control is level 0
    # Of both models, in the order of the data's columns.
    covariates: dict[str, Column]
    exact: list[Numbers]
    subgroups: list[Levels]
    cluster: Numbers | None
    weight: Numbers | None
    score: Numbers | None
    # Rows that are dropped for a gap in the outcome. It is all that a design learns of one.
    lacks_outcome: Mask | None = None
    # Rows that are left out for a gap that matters, and that the others stand for.
    lacks_confounder: Mask | None = None
    # The covariates that showed rows to be one unit, where `cluster` was found and not named.
    repeated_in: list[str] | None = None

    def __len__(self) -> int:
        return len(self.input_rows)

    @cached_property
    def arm_codes(self) -> Codes:
        """As `Arms` has them, with the control last. A row with no arm has one more."""
        return len(self.treatment.labels) - 1 - self.treatment.values

    def take(self, rows: Codes) -> "StudyColumns":
        return replace(
            self,
            input_rows=self.input_rows[rows],
            treatment=self.treatment.take(rows),
            covariates={name: column.take(rows) for name, column in self.covariates.items()},
            exact=[column.take(rows) for column in self.exact],
            subgroups=[column.take(rows) for column in self.subgroups],
            cluster=self.cluster and self.cluster.take(rows),
            weight=self.weight and self.weight.take(rows),
            score=self.score and self.score.take(rows),
            lacks_outcome=None if self.lacks_outcome is None else self.lacks_outcome[rows],
            lacks_confounder=None if self.lacks_confounder is None else self.lacks_confounder[rows],
        )


def read_columns(data: pl.DataFrame, roles: Roles, max_levels: int, notes: list[Reason]) -> StudyColumns:
    """`data` has the columns under the roles' names. What is interpreted is added to `notes`."""

    def raw(name: str, field: str) -> RawColumn:
        return RawColumn(data[name], field, notes)

    if roles.id_column and not roles.cluster:
        _require_unique(raw(roles.id_column, "id_column"))
    fields = dict.fromkeys(roles.outcome_covariates or [], "outcome_covariates") | dict.fromkeys(
        roles.covariates, "covariates"
    )
    categorical = set(roles.categorical)
    return StudyColumns(
        input_rows=np.arange(len(data)),
        treatment=read_binary(raw(roles.treatment, "treatment"), "treated_value", roles.treated_value),
        covariates={
            name: read_covariate(raw(name, fields[name]), name in categorical, max_levels)
            for name in data.columns
            if name in fields
        },
        exact=[_read_groups(raw(name, "exact"), fold_case=True) for name in roles.exact],
        subgroups=[read_levels(raw(name, "subgroups"), MAX_SUBGROUPS) for name in roles.subgroups],
        cluster=_read_groups(raw(roles.cluster, "cluster"), fold_case=False) if roles.cluster else None,
        weight=_read_bounded(raw(roles.sample_weight, "sample_weight"), np.inf) if roles.sample_weight else None,
        score=_read_bounded(raw(roles.score_column, "score_column"), 1) if roles.score_column else None,
    )


def _require_unique(ids: RawColumn) -> None:
    keys = ids.keys
    if keys.drop_nulls().n_unique() < keys.count():
        again = (keys.is_not_null() & ~keys.is_first_distinct()).arg_true()[0]
        complaint = (
            f"has {quoted(keys[again])} in row {(keys == keys[again]).arg_true()[0] + 1} and again in row {again + 1}. "
            f"Rows of one unit are not independent: set `cluster` to {quoted(ids.name)}, or remove the copies."
        )
        raise ids.refusal("repeated_id", complaint)


def _read_groups(raw: RawColumn, fold_case: bool) -> Numbers:
    """A number for each distinct value. Ids, unlike levels, may differ in case alone."""
    if fold_case and raw.keys.dtype == pl.String:
        codes = read_levels(raw, len(raw.cells)).values
        return Numbers(raw.name, np.where(codes < 0, np.nan, codes))
    return Numbers(raw.name, raw.keys.rank("dense").cast(pl.Float64).to_numpy())


def _read_bounded(raw: RawColumn, highest: float) -> Numbers:
    if raw.cells.dtype in (pl.Date, pl.Datetime):
        raise raw.refusal("not_a_number", "should hold numbers, but holds dates.")
    numbers = read_numbers(raw)
    for row in np.flatnonzero((numbers.values < 0) | (numbers.values > highest))[:1]:
        rule = "must not be negative" if np.isinf(highest) else f"must be between 0 and {highest:g}"
        raise raw.refusal("out_of_range", f"{rule}, but row {row + 1} has {numbers.values[row]:g}.")
    return numbers

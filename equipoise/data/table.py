"""The columns that a spec names, read for their roles, and the rows that cannot be used."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, listed, quoted
from api_schemas.limits import Limits
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.arrays import Codes, Mask
from equipoise.data.column_names import ColumnNames
from equipoise.data.columns import (
    Column,
    Levels,
    Numbers,
    read_binary,
    read_covariate,
    read_levels,
    read_numbers,
    read_outcome,
)
from equipoise.data.raw_column import RawColumn

Frame = pl.DataFrame | pl.LazyFrame
MAX_SUBGROUPS = 30
MOST_NAMED = 100


@dataclass(frozen=True)
class Table:
    """Rows in input order."""

    treatment: Levels
    outcome: Column | None  # Levels where it is binary
    # Of both models, in the order of the data's columns.
    covariates: dict[str, Column]
    exact: list[Numbers]
    subgroups: list[Levels]
    cluster: Numbers | None
    weight: Numbers | None
    score: Numbers | None
    notes: list[Reason]

    def __len__(self) -> int:
        return len(self.treatment.values)

    def take(self, rows: Codes) -> "Table":
        return replace(
            self,
            treatment=self.treatment.take(rows),
            outcome=self.outcome and self.outcome.take(rows),
            covariates={name: column.take(rows) for name, column in self.covariates.items()},
            exact=[column.take(rows) for column in self.exact],
            subgroups=[column.take(rows) for column in self.subgroups],
            cluster=self.cluster and self.cluster.take(rows),
            weight=self.weight and self.weight.take(rows),
            score=self.score and self.score.take(rows),
        )


def read_table(frame: Frame, spec: Spec, limits: Limits) -> Table:
    data, notes = select_columns(frame, spec)
    if len(data) > limits.max_rows:
        raise EquipoiseError("too_many_rows", f"The limit is {limits.max_rows:,} rows.", status=413)

    def raw(name: str, field: str) -> RawColumn:
        return RawColumn(data[name], field, notes)

    treatment = read_binary(raw(spec.treatment, "treatment"), "treated_value", spec.treated_value)
    fields = dict.fromkeys(spec.outcome_covariates or [], "outcome_covariates")
    fields |= dict.fromkeys(spec.covariates, "covariates")
    categorical = set(spec.categorical)
    covariates = {
        name: read_covariate(raw(name, fields[name]), name in categorical, limits.max_levels)
        for name in data.columns
        if name in fields
    }
    return Table(
        treatment=treatment,
        outcome=read_outcome(raw(spec.outcome, "outcome"), spec.outcome_value) if spec.outcome else None,
        covariates=covariates,
        exact=[_read_groups(raw(name, "exact"), fold_case=True) for name in spec.exact],
        subgroups=[read_levels(raw(name, "subgroups"), MAX_SUBGROUPS) for name in spec.subgroups],
        cluster=_read_groups(raw(spec.cluster, "cluster"), fold_case=False) if spec.cluster else None,
        weight=_read_bounded(raw(spec.sample_weight, "sample_weight"), np.inf) if spec.sample_weight else None,
        score=_read_bounded(raw(spec.score_column, "score_column"), 1) if spec.score_column else None,
        notes=notes,
    )


def select_columns(frame: Frame, spec: Spec) -> tuple[pl.DataFrame, list[Reason]]:
    """The spec's columns under the spec's names, in the data's order."""
    available = ColumnNames(frame.collect_schema().names())
    names: dict[str, str] = {}
    for field, wanted in spec.roles().items():
        for name in wanted:
            found = available.find(name, field)
            if names.setdefault(found, name) != name:
                detail = f"{quoted(name)} and {quoted(names[found])} both name column {quoted(found)}. Name it once."
                raise EquipoiseError("invalid_spec", detail, field)
    # By position, because polars reads a name such as '*' or '^a$' as a pattern.
    chosen = [pl.nth(index).alias(names[found]) for index, found in enumerate(available.names) if found in names]
    inexact = [found for found, name in names.items() if found != name]
    message = f"Matched to the spec without regard to letter case, spaces and underscores: {listed(inexact)}."
    return frame.lazy().select(chosen).collect(), [Reason(code="columns_matched", message=message)] * bool(inexact)


def unusable_rows(table: Table, spec: Spec) -> dict[str, Mask]:
    """Rows to drop, each under the first reason that applies."""
    needed = {
        "missing_treatment": table.treatment,
        "missing_outcome": table.outcome,
        "missing_cluster": table.cluster,
        "missing_weight": table.weight,
        "missing_score": table.score,
    }
    candidates = [(reason, column.missing) for reason, column in needed.items() if column]
    candidates += [("missing_exact", column.missing) for column in table.exact]
    if table.weight:
        candidates.append(("zero_weight", table.weight.values == 0))
    reasons: dict[str, Mask] = {}
    dropped = np.zeros(len(table), bool)

    def drop(reason: str, rows: Mask) -> None:
        if (new := rows & ~dropped).any():
            reasons[reason] = reasons.get(reason, False) | new
            dropped[new] = True

    for reason, rows in candidates:
        drop(reason, rows)
    if spec.missing == "error":
        _refuse_gaps({name: np.flatnonzero(column.missing & ~dropped) for name, column in table.covariates.items()})
    elif spec.missing == "drop":
        for column in table.covariates.values():
            drop("missing_covariate", column.missing)
    return reasons


def _refuse_gaps(gaps: dict[str, Codes]) -> None:
    found = [
        f"{quoted(name)} has {len(rows):,}, the first in row {rows[0] + 1}" for name, rows in gaps.items() if len(rows)
    ]
    if found:
        more = f"; and {len(found) - MOST_NAMED:,} more columns" * (len(found) > MOST_NAMED)
        detail = (
            f"Covariates have missing values: {'; '.join(found[:MOST_NAMED])}{more}. "
            "Fill them in, or set missing to 'indicator' or 'drop'."
        )
        raise EquipoiseError("missing_values", detail, "missing")


def _read_groups(raw: RawColumn, fold_case: bool) -> Numbers:
    """A number for each distinct value. Ids, unlike levels, may differ in case alone."""
    if fold_case and raw.keys.dtype == pl.String:
        codes = read_levels(raw, len(raw.cells)).values
        return Numbers(raw.name, np.where(codes < 0, np.nan, codes))
    return Numbers(raw.name, raw.keys.rank("dense").cast(pl.Float64).to_numpy())


def _read_bounded(raw: RawColumn, highest: float) -> Numbers:
    numbers = read_numbers(raw)
    for row in np.flatnonzero((numbers.values < 0) | (numbers.values > highest))[:1]:
        rule = "must not be negative" if np.isinf(highest) else f"must be between 0 and {highest:g}"
        raise raw.refusal("out_of_range", f"{rule}, but row {row + 1} has {numbers.values[row]:g}.")
    return numbers

"""A study: the columns that a spec names, read from a data frame."""

from dataclasses import dataclass, fields, replace

import polars as pl

from api_schemas.errors import EquipoiseError, Problem
from api_schemas.limits import Limits
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.data.checks import CohortOptions, usable_rows
from equipoise.data.column_names import ColumnNames, Frame, select_columns
from equipoise.data.raw_column import RawColumn
from equipoise.data.study_columns import Roles, StudyColumns, read_columns
from equipoise.numerics.arrays import Codes
from equipoise.outcomes.families import read_outcome
from equipoise.outcomes.follow_up import companions, signs_of_censoring
from equipoise.outcomes.outcome import Outcome
from equipoise.outcomes.winsorising import winsorised


@dataclass(frozen=True)
class Study:
    columns: StudyColumns
    outcomes: list[Outcome]

    def take(self, rows: Codes) -> "Study":
        return Study(self.columns.take(rows), [outcome.take(rows) for outcome in self.outcomes])

    def by_cohort(self, drop_missing_outcomes: bool) -> list["Study"]:
        """One study for each set of rows, in the outcomes' order. So one outcome's gaps never drop another's rows."""
        if not drop_missing_outcomes or not self.outcomes:
            return [self]
        alike: dict[bytes, list[Outcome]] = {}
        for outcome in self.outcomes:
            alike.setdefault(outcome.observed.tobytes(), []).append(outcome)
        return [Study(replace(self.columns, lacks_outcome=~group[0].observed), group) for group in alike.values()]

    def usable_outcomes(self, options: CohortOptions) -> tuple[list[Outcome], list[Problem]]:
        """Those that can be analysed, as far as can be seen without a model, and why the others cannot."""
        try:
            rows = usable_rows(self.columns, options)[0]
        except EquipoiseError as error:
            return [], [error.problem]
        usable, problems = [], []
        for outcome in self.outcomes:
            try:
                outcome.take(rows).require_usable(self.columns.arm_codes[rows], self.columns.treatment.labels[::-1])
                usable.append(outcome)
            except EquipoiseError as error:
                problems.append(error.problem)
        return usable, problems


def read_study(frame: Frame, spec: Spec, limits: Limits) -> tuple[Study, pl.Series | None, list[Reason]]:
    """The study, its rows' ids if it has any, and notes on what was interpreted."""
    data, notes = select_columns(frame, spec.roles())
    if len(data) > limits.max_rows:
        raise EquipoiseError("too_many_rows", f"The limit is {limits.max_rows:,} rows.", status=413)
    roles = Roles(**{field.name: getattr(spec, field.name) for field in fields(Roles)})
    columns = read_columns(data, roles, limits.max_levels, notes)
    field = "outcome" if spec.outcome else "outcomes"
    available = ColumnNames(frame.collect_schema().names())
    others = companions(available.names, [available.find(name, field) for name in spec.columns()])
    # A time and its event may both be outcomes.
    others += [available.find(each.column, field) for each in spec.outcome_specs()]
    outcomes = []
    for each in spec.outcome_specs():
        raw = RawColumn(data[each.column], field, notes)
        outcome = read_outcome(raw, each)
        outcome = replace(outcome, findings=signs_of_censoring(outcome, frame, others))
        outcomes.append(
            winsorised(outcome, raw, each.winsorise, ~columns.treatment.missing) if each.winsorise else outcome
        )
    return Study(columns, outcomes), data[spec.id_column] if spec.id_column else None, notes

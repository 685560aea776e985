"""Downloads that are made on request, and tables as CSV."""

import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl
from pydantic import BaseModel

from api_schemas.errors import EquipoiseError
from api_schemas.result import Effect, Ratio, Result
from equipoise.data.column_names import ColumnNames
from equipoise.data.typed_values import as_text

# What a spreadsheet would run as a formula.
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
RATIOS = ("risk_ratio", "odds_ratio", "mean_ratio")


def table_in_result(result: Result, name: str) -> pl.DataFrame:
    """A table that is short enough to stand whole in the result."""
    tables: dict[str, Sequence[BaseModel]] = {
        "strata": result.strata,
        "balance": result.balance.covariates,
        "stratum_tests": result.balance.stratum_tests,
        "coefficients": result.model.coefficients,
        # A result of format 1 has only `effect`.
        "effects": result.effects or [effect for effect in [result.effect] if effect],
    }
    if not tables.get(name):
        raise EquipoiseError("no_such_table", f"This analysis has no table of {name}.", status=404)
    rows = [_effect_row(row) if isinstance(row, Effect) else row.model_dump() for row in tables[name]]
    return pl.DataFrame(rows, infer_schema_length=None)


def analysed_data(data: pl.LazyFrame, rows: pl.LazyFrame, id_column: str | None) -> pl.LazyFrame:
    """The analysed rows, with the data's own columns and then their fields of `rows`.

    A field whose name the data have taken gets `equipoise_` in front.
    """
    own = ColumnNames(data.collect_schema().names())
    if id_column and own.match(id_column) == "id":
        rows = rows.drop("id")
    taken, names = set(own.names), {}
    for field in rows.collect_schema().names():
        names[field] = field
        while names[field] in taken:
            names[field] = f"equipoise_{names[field]}"
    joined = pl.concat([data, rows.rename(names)], how="horizontal")
    return joined.filter(pl.col(names["excluded"]).is_null()).drop(names["excluded"])


def for_spreadsheets(table: pl.LazyFrame) -> pl.LazyFrame:
    """With only what CSV can hold, and an apostrophe before any text or name that would run as a formula."""
    schema = table.collect_schema()
    names = [re.sub(FORMULA, r"'\1", name) for name in schema]
    return table.select(
        _as_cell(pl.nth(index), dtype).alias(names[index]) for index, dtype in enumerate(schema.dtypes())
    )


def _as_cell(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_nested():
        return column.map_batches(_as_json, pl.String, is_elementwise=True)
    if dtype == pl.Binary:
        return column.bin.encode("hex")
    if dtype.is_temporal():
        return column.map_batches(as_text, pl.String, is_elementwise=True)
    return (
        column.cast(pl.String).str.replace(FORMULA, "'$1") if dtype in (pl.String, pl.Categorical, pl.Enum) else column
    )


def _as_json(cells: pl.Series) -> pl.Series:
    """polars's own encoder crashes on bytes."""
    return pl.Series(
        [None if cell is None else json.dumps(cell, default=str) for cell in cells.to_list()], dtype=pl.String
    )


def _effect_row(effect: Effect) -> dict[str, Any]:
    row = effect.model_dump(exclude={"ci", "verdict", "sensitivity", "textbook", "imputation", "remedies", *RATIOS})
    row |= {"ci_low": effect.ci[0], "ci_high": effect.ci[1], "verdict": effect.verdict and effect.verdict.level}
    row |= {"textbook_se": effect.textbook and effect.textbook.se}
    row |= {"imputations": effect.imputation and effect.imputation.count}
    for name in RATIOS:
        ratio = getattr(effect, name) or Ratio(estimate=None, ci=(None, None))
        row |= {name: ratio.estimate, f"{name}_low": ratio.ci[0], f"{name}_high": ratio.ci[1]}
    return row

"""A table's columns, as a data set lists them."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from api_schemas.dataset import ColumnInfo
from equipoise.data.typed_values import as_text

# Counting exactly takes a hash table as large as the column, so many values in many rows are estimated.
EXACT_VALUES, EXACT_ROWS = 1_000, 100_000
MAX_LEVELS = 10


def describe_columns(frame: pl.DataFrame) -> list[ColumnInfo]:
    simple = [index for index, dtype in enumerate(frame.dtypes) if _type(dtype) != "other" and dtype != pl.Null]
    rough = _of_each(frame, simple, lambda cells: cells.to_physical().approx_n_unique())
    few = [index for index in simple if len(frame) <= EXACT_ROWS or rough[index][0] <= 1.1 * EXACT_VALUES]
    exact = _of_each(frame, few, lambda cells: cells.unique().implode())
    columns = []
    for index, series in enumerate(frame.iter_columns()):
        values = exact[index].explode(empty_as_null=False).rename("") if index in exact else None
        distinct = len(values) if values is not None else rough[index][0] if index in rough else 0
        listable = 0 < distinct <= MAX_LEVELS
        columns.append(
            ColumnInfo(
                name=series.name,
                type=_type(series.dtype),
                missing=series.null_count(),
                distinct=min(distinct, series.count()),
                distinct_is_estimate=index in rough and index not in exact,
                levels=as_text(values.sort()).str.head(100).to_list() if values is not None and listable else None,
            )
        )
    return columns


def _of_each(frame: pl.DataFrame, columns: list[int], figure: Callable[[pl.Expr], pl.Expr]) -> dict[int, pl.Series]:
    """In one query, which polars spreads over its threads."""
    found = frame.select(figure(pl.nth(index).drop_nulls()).alias(str(index)) for index in columns)
    return dict(zip(columns, found.iter_columns(), strict=True))


def _type(dtype: pl.DataType) -> Literal["number", "boolean", "text", "date", "other"]:
    if dtype.is_numeric():
        return "number"
    if dtype.is_temporal():
        return "date"
    if dtype == pl.Boolean:
        return "boolean"
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null) else "other"

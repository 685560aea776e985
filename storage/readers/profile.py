"""A table's columns, as a data set lists them."""

from collections.abc import Callable
from typing import Literal

import polars as pl

from api_schemas.dataset import ColumnInfo

EXACT_DISTINCT = 1_000
MAX_LEVELS = 10


def describe_columns(frame: pl.DataFrame) -> list[ColumnInfo]:
    simple = [index for index, dtype in enumerate(frame.dtypes) if _type(dtype) != "other"]
    # Counting exactly takes a hash table as large as the column.
    rough = _of_each(frame, simple, lambda cells: cells.to_physical().approx_n_unique())
    few = [index for index in simple if 0 < rough[index][0] <= 1.1 * EXACT_DISTINCT]
    exact = _of_each(frame, few, lambda cells: cells.unique().sort().implode())
    columns = []
    for index, series in enumerate(frame.iter_columns()):
        distinct, levels = rough[index][0] if index in rough else 0, None
        if index in exact:
            values = exact[index][0]
            distinct = len(values)
            if distinct <= MAX_LEVELS:
                texts = values.cast(pl.String)
                levels = [text.removesuffix(".0") if series.dtype.is_float() else text[:100] for text in texts]
        columns.append(
            ColumnInfo(
                name=series.name,
                type=_type(series.dtype),
                missing=series.null_count(),
                distinct=min(distinct, series.count()),
                levels=levels,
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
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        return "date"
    return (
        "boolean"
        if dtype == pl.Boolean
        else "text"
        if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)
        else "other"
    )

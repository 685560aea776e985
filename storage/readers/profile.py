"""A table's columns, as a data set lists them."""

from typing import Literal

import polars as pl

from api_schemas.dataset import ColumnInfo

EXACT_DISTINCT = 1_000
MAX_LEVELS = 10


def describe_columns(frame: pl.DataFrame) -> list[ColumnInfo]:
    simple = [index for index, dtype in enumerate(frame.dtypes) if _type(dtype) != "other"]
    # Counting exactly takes a hash table as large as the column.
    rough = frame.select(
        pl.nth(index).drop_nulls().to_physical().approx_n_unique().alias(str(index)) for index in simple
    )
    counts = dict(zip(simple, rough.row(0) if simple else (), strict=True))
    columns = []
    for index, series in enumerate(frame.iter_columns()):
        distinct, levels = counts.get(index, 0), None
        if 0 < distinct <= 1.1 * EXACT_DISTINCT:
            values = series.rename("").drop_nulls().unique()
            distinct = len(values)
            if distinct <= MAX_LEVELS:
                texts = values.sort().cast(pl.String)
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

"""Typed values from Arrow, pandas or Python as polars columns, with every value kept."""

import json
import numbers
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import polars as pl
import pyarrow as pa

from equipoise.data.date_text import beyond_calendar
from equipoise.data.number_text import to_numbers

UNSUPPORTED_INSIDE = re.compile(r"decimal256|interval|union|extension|struct<>|tz=[-+]|halffloat")


def from_arrow(column: Any) -> pl.Series:
    """From a chunked array. Values that polars cannot hold become the bytes of their JSON."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_category(from_arrow(column.cast(kind.value_type)))
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name.startswith("pandas."):
            return from_pandas(column.to_pandas())
        if kind.extension_name == "arrow.uuid":
            return from_values([None if value is None else str(value) for value in column.to_pylist()])
        return from_arrow(column.cast(kind.storage_type))
    if pa.types.is_interval(kind) or (pa.types.is_nested(kind) and UNSUPPORTED_INSIDE.search(str(kind))):
        return _as_json(column.to_pylist())
    if pa.types.is_decimal(kind):
        return _from_decimals(pl.Series(column.cast(pa.string())))
    if pa.types.is_timestamp(kind):
        # In UTC. polars knows named zones only.
        column = column.cast(pa.timestamp(kind.unit))
    return from_polars(pl.Series(column))


def from_polars(series: pl.Series) -> pl.Series:
    """With the rarer types turned into common ones."""
    if series.dtype.is_decimal() or series.dtype in (pl.Int128, pl.UInt128):
        return _from_decimals(series.cast(pl.String))
    if series.dtype == pl.Object:
        return from_values(series.to_list())
    return series.cast(pl.Float32) if series.dtype == pl.Float16 else series


def from_pandas(column: Any) -> pl.Series:
    """Periods and intervals become their text."""
    import pandas as pd

    kind = column.dtype
    if isinstance(kind, pd.CategoricalDtype):
        labels = as_category(from_pandas(kind.categories.to_series()))
        return labels.gather(pl.Series(column.cat.codes.to_numpy(int)).replace(-1, None))
    if isinstance(kind, pd.SparseDtype):
        return from_pandas(column.sparse.to_dense())
    if isinstance(kind, pd.PeriodDtype | pd.IntervalDtype):
        return from_pandas(column.astype("string").where(column.notna()))
    if kind == "object" or kind.kind == "c":
        return from_values(column.astype(object).where(column.notna(), None).tolist())
    if not getattr(kind, "isnative", True):
        column = column.astype(kind.newbyteorder("="))
    return from_arrow(pa.table([pa.array(column, from_pandas=True)], [""]).column(0))


def from_values(values: Sequence[Any], decimal_mark: str = ".") -> pl.Series:
    """Values of several kinds become text, in which numbers have the given decimal mark."""
    kinds = kinds_of(values)
    if kinds & {dict, list}:
        return _as_json(values)
    if kinds == {date, datetime}:
        return from_values([datetime.combine(value, time()) if type(value) is date else value for value in values])
    if len(kinds) <= 1:
        # Fails for integers that no array can hold exactly, and for classes that Arrow does not know.
        with suppress(pa.ArrowException, OverflowError, TypeError):
            return from_arrow(pa.chunked_array([pa.array(values, from_pandas=True)]))
    return pl.Series([_written(value, decimal_mark) for value in values], dtype=pl.String)


def kinds_of(values: Sequence[Any]) -> set[type]:
    """Their types, with all numbers as one. NaN beside another type is a gap."""
    types = set(map(type, values)) - {type(None)}
    if float in types and len(types) > 1 and all(value != value for value in values if type(value) is float):
        types.remove(float)
    return {float if each is not bool and issubclass(each, numbers.Real) else each for each in types}


def as_category(series: pl.Series) -> pl.Series:
    """A category of its labels, whatever they look like."""
    return series if series.dtype == pl.Binary else as_text(series).cast(pl.Categorical)


def as_text(series: pl.Series) -> pl.Series:
    """Labels for the values: 2 and not 2.0, a date without its midnight."""
    if series.dtype.is_float():
        return (series.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    if series.dtype == pl.Duration:
        return series.dt.to_string("polars")
    if series.dtype in (pl.Date, pl.Datetime):
        beyond = pl.lit(beyond_calendar(series))
        dates = pl.when(~beyond).then(series).cast(pl.String).str.replace(r"( 00:00:00)?\.0+$", "")
        return pl.select(pl.coalesce(dates, pl.lit(series.to_physical()).cast(pl.String))).to_series()
    return series.cast(pl.String)


def _from_decimals(text: pl.Series) -> pl.Series:
    shortest = text.str.replace(r"(\.\d*?[1-9])0+$|\.0+$", "$1").str.replace(r"^0E.*", "0")
    return to_numbers(shortest, keep_apart=True)


def _written(value: Any, decimal_mark: str) -> str | None:
    if value is None or value != value:
        return None
    if not isinstance(value, float):
        return str(value)
    text = json.dumps(value).removesuffix(".0")
    # 1.234 could be read as thousands, and 1.2340 cannot.
    return (text + "0" * (text[-4:-3] == "." and "e" not in text)).replace(".", decimal_mark)


def _as_json(values: Sequence[Any]) -> pl.Series:
    """No analysis can use them, and a struct would have a field for every key of every row."""
    return pl.Series(
        [None if value is None else json.dumps(value, default=str).encode() for value in values], dtype=pl.Binary
    )

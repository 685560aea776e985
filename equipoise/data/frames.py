"""A caller's pandas or polars data frame."""

import hashlib
from collections import Counter
from typing import Any

import polars as pl

from api_schemas.errors import EquipoiseError, quoted
from equipoise.data.column_names import ColumnNames
from equipoise.data.typed_values import as_text, from_pandas, from_polars


def snapshot(frame: Any) -> Any:
    """The frame as it is now, whatever its owner does to it later. No values are copied."""
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if not hasattr(frame, "columns") or not (isinstance(frame, pl.DataFrame) or hasattr(frame, "iloc")):
        raise TypeError(f"estimate() takes a pandas or polars DataFrame, not {type(frame).__name__}")
    return frame.clone() if isinstance(frame, pl.DataFrame) else frame.copy(deep=False)


def as_polars(frame: Any, roles: dict[str, list[str]] | None = None) -> pl.DataFrame:
    """The columns that `roles` names by field, or else all."""
    names = [str(name) for name in frame.columns]
    available = ColumnNames(names)
    used = {available.find(name, field) for field, wanted in roles.items() for name in wanted} if roles else set(names)
    for name, count in Counter(names).items():
        if count > 1 and name in used:
            raise EquipoiseError(
                "repeated_column", f"{count} columns are called {quoted(name)}. Give each its own name."
            )
    return pl.DataFrame({name: _series(frame, index) for index, name in enumerate(names) if name in used})


def digest(data: pl.DataFrame) -> str:
    """The SHA-256 of the names and values, whatever type a number has."""
    hashed = hashlib.sha256()
    for name in data.columns:
        hashed.update(name.encode())
        series = data[name].rename("")
        numbers = series.cast(pl.Float64) if series.dtype.is_numeric() else None
        # Past 2^53, a float would stand for several integers.
        if numbers is not None and (series.dtype.is_float() or (numbers.abs() < 2**53).all()):
            hashed.update(numbers.to_numpy().data)
        elif not series.dtype.is_nested() and series.dtype != pl.Binary:
            hashed.update("\0".join(map(str, as_text(series).to_list())).encode())
    return hashed.hexdigest()


def _series(frame: Any, index: int) -> pl.Series:
    return from_polars(frame.to_series(index)) if isinstance(frame, pl.DataFrame) else from_pandas(frame.iloc[:, index])

"""Values that stand for a gap: the usual tokens in untyped text, or those that `na_values` names in any column."""

import math
from typing import Any

import numpy as np
import polars as pl

from equipoise.data.number_text import GAP_TOKENS
from equipoise.data.raw_column import gaps_remark
from equipoise.data.typed_values import as_text
from storage.readers.cells import Cells, Typing
from storage.readers.reading import Reading


def with_gaps(name: str, cells: Cells, reading: Reading, labels: dict[Any, str] | None = None) -> Cells:
    values, stated = cells.values, reading.options.na_values
    if values.dtype.is_float() and math.isnan(values.sum()):
        if cells.typing is Typing.NONE and (count := cells.rows().is_nan().sum()):
            reading.note_column(name, "gap_tokens", gaps_remark(pl.repeat("NaN", int(count), eager=True)))
        values = values.fill_nan(None)
    tokens = stated if stated is not None else GAP_TOKENS if cells.is_untyped_text else []
    spellings = {token: _values_of(token, values.dtype, labels or {}) for token in tokens}
    if not any(spellings.values()):
        return cells.with_values(values)
    keys = values if values.dtype.is_numeric() or cells.is_untyped_text else as_text(values).str.strip_chars()
    wanted = pl.Series([value for each in spellings.values() for value in each], dtype=keys.dtype, strict=False)
    gaps = keys.is_in(wanted.drop_nulls().implode()).fill_null(False)
    if gaps.any():
        found = cells.with_values(keys).rows().filter(cells.with_values(gaps).rows())
        present = set(found.unique())
        reading.matched_na_values |= {token for token, each in spellings.items() if present.intersection(each)}
        reading.note_column(name, "gap_tokens", gaps_remark(found))
        values = values.set(gaps, None)
    return cells.with_values(values)


def _values_of(token: str, dtype: pl.DataType, labels: dict[Any, str]) -> list[Any]:
    """What the token names in a column of this type."""
    named = [code for code, label in labels.items() if label == token]
    if dtype.is_float():
        named = [float(code) for code in named if not isinstance(code, str)]
    if not dtype.is_numeric():
        return [*named, token] if dtype in (pl.String, pl.Categorical) or dtype.is_temporal() else []
    try:
        number = float(token.replace(",", "."))
    except ValueError:
        return named
    if dtype.is_integer():
        return [*named, int(token) if token.lstrip("-").isdecimal() else int(number)] if number.is_integer() else named
    # In a column that is or once was single precision, -99.9 is the nearest such number.
    with np.errstate(over="ignore"):
        return [*named, number, float(np.float32(number))]

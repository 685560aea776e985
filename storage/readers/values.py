"""What cells mean, whatever the format: gaps, and numbers as people write them.

A column becomes numeric only if every cell is a number. One that does not stays text, and an analysis
that uses it names the cell at fault; one that does not use it is not held up.
"""

import math
import operator
import re
from functools import reduce

import polars as pl

from api_schemas.errors import EquipoiseError, quoted
from storage.readers.cells import Cells
from storage.readers.reading import Reading

NA_VALUES = ["NA", "N/A", "n/a", "NULL", "null", ".", "NaN", "nan", "#N/A", "<NA>"]
# Codes such as 007, and ids with more digits than a number can keep.
CODE = r"^(0\d+|\d{19,})$"
SPACES = "[ '\u2019\u00a0\u202f]"
GLANCE_ROWS = 200
UNNAMED = re.compile(r"column_\d+")


def _spelling(point: str, group: str) -> str:
    whole = rf"[1-9]\d{{0,2}}(({group}|{SPACES})\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}}|\d*"
    return rf"^[-+]?({whole})({point}\d*)?([eE][-+]?\d+)?$"


SPELLINGS = {".": _spelling(r"\.", ","), ",": _spelling(",", r"\.")}


def interpret(table: dict[str, Cells], reading: Reading) -> pl.DataFrame:
    columns = {name: cells.with_values(_stripped(cells.values)) for name, cells in table.items()}
    blank = _blank_rows(list(columns.values()))
    if blank is not None:
        reading.note("blank_rows", f"Blank rows passed over: {blank.sum():,}.")
        columns = {name: cells.filter(~blank) for name, cells in columns.items()}
    na_values = reading.options.na_values
    values = {name: _with_gaps(cells.values, na_values) for name, cells in columns.items()}
    marks = {name: _possible_marks(series) for name, series in values.items() if series.dtype == pl.String}
    # What a column cannot tell by itself, the rest of the file may.
    seen = {possible[0] for possible, _ in marks.values() if len(possible) == 1}
    if reading.separator and any(series.dtype.is_float() for series in values.values()):
        seen.add(".")
    for name, (possible, cleaned) in marks.items():
        mark = _decimal_mark(possible, seen, columns[name].with_values(cleaned), name, reading)
        values[name] = _with_gaps(_as_numbers(cleaned, mark), na_values) if mark else _as_booleans(values[name])
    return pl.DataFrame(
        {
            name: columns[name].with_values(series).rows()
            for name, series in values.items()
            if series.count() or not UNNAMED.fullmatch(name)
        }
    )


def _stripped(series: pl.Series) -> pl.Series:
    if series.dtype != pl.String:
        return series
    text = series.str.strip_chars()
    return text.replace("", None) if text.str.len_bytes().min() == 0 else text


def _blank_rows(columns: list[Cells]) -> pl.Series | None:
    if not columns or not all(cells.values.has_nulls() for cells in columns):
        return None
    blank = reduce(operator.and_, (cells.with_values(cells.values.is_null()).rows() for cells in columns))
    return blank if blank.any() else None


def _with_gaps(series: pl.Series, stated: list[str] | None) -> pl.Series:
    if series.dtype in (pl.String, pl.Categorical):
        gaps = series.cast(pl.String).is_in(NA_VALUES if stated is None else stated)
    elif series.dtype.is_numeric() and stated:
        gaps = series.cast(pl.Float64).is_in(
            pl.Series(stated, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()
        )
    elif series.dtype.is_float() and math.isnan(series.sum()):
        gaps = series.is_nan()
    else:
        return series
    return series.set(gaps.fill_null(False), None) if gaps.any() else series


def _possible_marks(text: pl.Series) -> tuple[str, pl.Series]:
    """The decimal marks under which every cell is a number, and the cells without signs of currency."""
    values = text.drop_nulls()
    if _all_match(values, r"^\d+$") and values.str.contains(CODE).any():
        return "", text
    if not values.cast(pl.Float64, strict=False).has_nulls():
        return ".," if _all_match(values, SPELLINGS[","]) else ".", text
    if not _all_match(values, r"\d"):
        return "", text
    if values.str.contains("[\\p{Sc}\u2212(]").any():
        if values.str.extract(r"(\p{Sc})").drop_nulls().n_unique() > 1:
            return "", text
        text = values = (
            text.str.replace(r"\s?\p{Sc}\s?", "").str.replace("\u2212", "-").str.replace(r"^\((.*)\)$", "-$1")
        )
    return "".join(mark for mark, pattern in SPELLINGS.items() if _all_match(values, pattern)), text


def _all_match(text: pl.Series, pattern: str) -> bool:
    """The first few cells usually show that they do not."""
    parts = (text[:GLANCE_ROWS], text[GLANCE_ROWS:])
    return all(part.str.contains(pattern).all() for part in parts if len(part))


def _decimal_mark(possible: str, seen: set[str], cells: Cells, name: str, reading: Reading) -> str | None:
    stated, text = reading.options.decimal, cells.values
    if len(possible) < 2:
        if stated and possible not in ("", stated) and (wrong := cells.first(~text.str.contains(SPELLINGS[stated]))):
            detail = (
                f"Column {quoted(name)} has {quoted(wrong[1])} in row {wrong[0]:,}, "
                f"which is no number with decimal '{stated}'."
            )
            raise EquipoiseError("wrong_decimal", detail, "decimal")
        return possible or None
    if stated or len(seen) == 1:
        return stated or next(iter(seen))
    if text.str.contains(",", literal=True).any():
        return None
    # Left as text, 1.234 would pass for a plain number. Where semicolons hint at Europe, it may be 1234.
    if (reading.separator == ";" or seen) and (doubtful := cells.first(text.str.contains(".", literal=True))):
        detail = (
            f"Column {quoted(name)} has {quoted(doubtful[1])} in row {doubtful[0]:,}, where the point could "
            "mark decimals or thousands. Set `decimal` to '.' or ','."
        )
        raise EquipoiseError("ambiguous_number", detail, "decimal")
    return "."


def _as_numbers(text: pl.Series, mark: str) -> pl.Series:
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() == text.null_count():
        return whole
    groups = f"{SPACES}|[{',' if mark == '.' else '.'}]"
    plain = text.str.replace_all(groups, "") if text.str.contains(groups).any() else text
    plain = plain.str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    return numbers.fill_nan(None) if numbers.null_count() == text.null_count() else text


def _as_booleans(text: pl.Series) -> pl.Series:
    truths = {"true", "True", "TRUE"}
    return text.is_in(truths) if text.is_in({*truths, "false", "False", "FALSE"}).all() else text

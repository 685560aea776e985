"""What a column means: numbers, levels, or one of two values. Rows in messages count from 1."""

from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, quoted
from api_schemas.spec import Level
from equipoise.arrays import Codes, Floats, Mask

# Squares and products of larger numbers overflow.
LARGEST_NUMBER = 1e60
NUMBER_LIKE = r"^[-+−(<>~≤≥=']*\s?\p{Sc}?\s?[-−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?\s?[%\p{Sc}]?[-)]?$"  # noqa: RUF001
NUMBER_WITH_UNIT = r"^-?\d[\d.,]*\s?[\p{L}°/]{1,8}$"
ZERO_PADDED = r"^0\d+$"
DATE_LIKE = (
    r"(?i)^(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}"
    r"|\d{1,2}[- ]?(MONTH)[a-z]*[- ,]*\d{2,4}|(MONTH)[a-z]*\.? \d{1,2},? \d{4})([T ].*)?$"
).replace("MONTH", "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
YES_AND_NO = {"1": "0", "true": "false", "yes": "no"}


@dataclass(frozen=True)
class Numbers:
    name: str
    values: Floats  # NaN where missing

    @property
    def missing(self) -> Mask:
        return np.isnan(self.values)

    def take(self, rows: Codes) -> "Numbers":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Levels:
    name: str
    values: Codes  # positions in `labels`; -1 where missing
    labels: list[str]
    respelled: tuple[str, ...] = ()  # labels that the column also spells in another letter case

    @property
    def missing(self) -> Mask:
        return self.values < 0

    def take(self, rows: Codes) -> "Levels":
        return replace(self, values=self.values[rows])


Column = Numbers | Levels


def find_column(name: str, available: list[str], field: str) -> str:
    """The column of this name or, failing that, the only one that differs in case or padding alone."""
    if name in available:
        return name
    folded = [column.strip().casefold() for column in available]
    wanted = name.strip().casefold()
    if folded.count(wanted) == 1:
        return available[folded.index(wanted)]
    nearest = get_close_matches(wanted, folded, n=1, cutoff=0.5)
    advice = (
        f"Did you mean {quoted(available[folded.index(nearest[0])])}?"
        if nearest
        else f"The columns are {listed(available)}."
    )
    raise EquipoiseError("unknown_column", f"There is no column {quoted(name)} (in {field}). {advice}", field)


def listed(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def read_numbers(series: pl.Series, field: str, advice: str = "") -> Numbers:
    if not (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        text = _text(series)
        series = text.cast(pl.Float64, strict=False)
        unread = series.is_null() & text.is_not_null()
        if unread.any():
            # One stray word leaves a column of '1,5' unread, and the word is the cause.
            words = unread & ~text.str.contains(NUMBER_LIKE)
            row = (words if words.any() else unread).arg_true()[0]
            remedy = "name the value in the upload's na_values" if words.any() else "state the upload's decimal mark"
            detail = (
                f"Column {quoted(series.name)} should hold numbers, but row {row + 1} has {quoted(text[row])}. "
                f"Write a plain number there, or {remedy}{advice}."
            )
            raise EquipoiseError("not_a_number", detail, field)
    values = series.cast(pl.Float64).to_numpy()
    if len(values) and (np.fmax.reduce(values) > LARGEST_NUMBER or np.fmin.reduce(values) < -LARGEST_NUMBER):
        row = int(np.argmax(np.abs(values) > LARGEST_NUMBER))
        detail = (
            f"Column {quoted(series.name)} has {values[row]} in row {row + 1}, "
            "which is infinite or too large to work with. Correct it, or leave the cell empty."
        )
        raise EquipoiseError("infinite_value", detail, field)
    return Numbers(series.name, values)


def read_levels(series: pl.Series, field: str, most: int) -> Levels:
    """Levels in sorted order. Spellings that differ in case or padding alone are one level."""
    series = read_keys(series, field)
    counts = series.drop_nulls().rename("value").value_counts(name="rows")
    if series.dtype.is_numeric():
        counts = counts.with_columns(key="value")
    else:
        counts = counts.with_columns(key=pl.col("value").str.to_lowercase().str.normalize("NFC"))
    distinct = counts["key"].n_unique()
    if distinct > most:
        detail = (
            f"Column {quoted(series.name)} has {distinct:,} different values, and {field} can use at most {most:,} "
            "as levels here. If it is an id or free text, leave it out; otherwise group its rare levels."
        )
        raise EquipoiseError("too_many_levels", detail, field)
    if distinct == 1 and len(counts) > 1 and len(counts["key"][0]) == 2 and counts["key"][0] != "no":
        # Genotypes (AA, Aa, aa) differ in nothing but case.
        counts = counts.with_columns(key="value")
    counts = counts.sort("key", -pl.col("rows").cast(pl.Int64), "value").with_columns(code=pl.col("key").rle_id())
    commonest = counts.filter(pl.col("code").is_first_distinct())
    labels = [label_of(value) for value in commonest["value"]]
    respelled = counts.filter(pl.col("code").is_duplicated())["code"].unique().sort()
    codes = series.replace_strict(counts["value"], counts["code"], default=-1, return_dtype=pl.Int64)
    return Levels(series.name, codes.to_numpy(), labels, tuple(labels[code] for code in respelled))


def read_keys(series: pl.Series, field: str) -> pl.Series:
    """The column as numbers or as text, with null for every kind of gap."""
    if series.dtype.is_integer():
        return series
    if series.dtype.is_numeric():
        return pl.Series(series.name, read_numbers(series, field).values, nan_to_null=True)
    return _text(series)


def read_covariate(series: pl.Series, field: str, categorical: bool, max_levels: int) -> Column:
    # With more levels than this, most rows would be alone in theirs.
    most = min(max_levels, max(10, len(series) // 2))
    if categorical or isinstance(series.dtype, pl.Categorical | pl.Enum):
        return read_levels(series, field, most)
    if series.dtype.is_numeric() or series.dtype == pl.Boolean:
        return read_numbers(series, field)
    spellings = _text(series).drop_nulls().rename("value").value_counts(name="rows")
    if series.dtype.is_temporal() or _mostly(spellings, DATE_LIKE):
        detail = (
            f"Column {quoted(series.name)} holds dates or times. Turn it into a number, such as days since "
            "the start, or list it in `categorical`."
        )
        raise EquipoiseError("date_as_covariate", detail, field)
    if _looks_numeric(spellings):
        return read_numbers(series, field, ", or list the column in `categorical` if it holds codes")
    return read_levels(series, field, most)


def is_numeric(series: pl.Series) -> bool:
    """Whether the column is meant as numbers, even if a stray word made it text."""
    return series.dtype.is_numeric() or _mostly(
        _text(series).drop_nulls().rename("value").value_counts(name="rows"), NUMBER_LIKE
    )


def read_binary(series: pl.Series, field: str, value_field: str, value: Level | None) -> Levels:
    """Two levels, of which the one that counts (the treated, or the event) is coded 1."""
    distinct = read_keys(series, field).drop_nulls().unique(maintain_order=True).head(50)
    labels = read_levels(distinct, field, 50).labels
    if len(labels) != 2:
        raise _not_two_levels(series, field, labels)
    levels = read_levels(series, field, 2)
    keys = [_key(label) for label in levels.labels]
    usual = next((yes for yes, no in YES_AND_NO.items() if {yes, no} == set(keys)), None)
    wanted = usual if value is None else _key(label_of(value))
    if usual and wanted in (*YES_AND_NO, *YES_AND_NO.values()):
        wanted = usual if wanted in YES_AND_NO else YES_AND_NO[usual]
    if wanted not in keys:
        cause = "" if value is None else f", and not {quoted(label_of(value))}"
        detail = (
            f"Column {quoted(series.name)} has the values {listed(levels.labels)}{cause}. "
            f"Set {value_field} to the one that counts as {'treated' if field == 'treatment' else 'the event'}."
        )
        raise EquipoiseError(f"{value_field}_needed" if value is None else "unknown_level", detail, value_field)
    if keys[1] == wanted:
        return levels
    return replace(levels, values=np.where(levels.missing, -1, 1 - levels.values), labels=levels.labels[::-1])


def label_of(value: Level) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _key(label: str) -> str:
    try:
        return label_of(float(label))
    except ValueError:
        return label.strip().lower()


def _not_two_levels(series: pl.Series, field: str, labels: list[str]) -> EquipoiseError:
    found = f"has {listed(labels, 5)}" if labels else "is empty"
    detail = f"The {field} needs exactly two values here, but column {quoted(series.name)} {found}."
    if len(labels) > 2:
        keys = read_keys(series, field)
        rarest = keys.drop_nulls().rename("value").value_counts().sort("count", "value")["value"][0]
        row = (keys == rarest).arg_true()[0] + 1
        detail += f" The rarest, {quoted(label_of(rarest))}, is first in row {row}. Recode it, or remove those rows."
    code = "single_value" if len(labels) < 2 else "not_binary"
    return EquipoiseError(f"{field}_{code}", detail, field)


def _text(series: pl.Series) -> pl.Series:
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
        detail = f"Column {quoted(series.name)} holds {series.dtype} values. A column must hold numbers or text."
        raise EquipoiseError("unsupported_column", detail)
    return series.cast(pl.String).str.strip_chars().replace("", None)


def _looks_numeric(spellings: pl.DataFrame) -> bool:
    values = spellings["value"]
    if values.str.contains(ZERO_PADDED).any() and values.str.contains(r"^\d+$").all():
        return False
    return _mostly(spellings, NUMBER_LIKE) or (len(values) > 10 and _mostly(spellings, NUMBER_WITH_UNIT))


def _mostly(spellings: pl.DataFrame, pattern: str) -> bool:
    """Whether most rows, or most of the different values, match."""
    matching = spellings.filter(pl.col("value").str.contains(pattern))
    return 2 * len(matching) > len(spellings) or 2 * matching["rows"].sum() > spellings["rows"].sum()

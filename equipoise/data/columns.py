"""What a column means: numbers, levels, or one of two values. Rows in messages count from 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, listed, quoted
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

    @cached_property
    def missing(self) -> Mask:
        return np.isnan(self.values)

    def take(self, rows: Codes) -> "Numbers":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Levels:
    name: str
    values: Codes  # positions in `labels`; -1 where missing
    labels: list[str]
    respelled: tuple[str, ...] = ()  # labels that the column also spells in another way

    @cached_property
    def missing(self) -> Mask:
        return self.values < 0

    def take(self, rows: Codes) -> "Levels":
        return replace(self, values=self.values[rows])


Column = Numbers | Levels


class Source:
    """A column as it came, and the spec's field that names it."""

    def __init__(self, series: pl.Series, field: str) -> None:
        # The cells go without the name, which polars would take for a pattern if it looked like one.
        self.name, self.cells, self.field = series.name, series.rename("value"), field
        if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object, pl.Duration):
            raise self.refusal(
                "unsupported_column", f"holds {series.dtype} values. A column must hold numbers or text."
            )

    def refusal(self, code: str, complaint: str, field: str | None = None) -> EquipoiseError:
        return EquipoiseError(code, f"Column {quoted(self.name)} {complaint}", field or self.field)

    @cached_property
    def text(self) -> pl.Series:
        return self.cells.cast(pl.String).str.strip_chars().replace("", None)

    @cached_property
    def keys(self) -> pl.Series:
        """As numbers or as text, with null for every kind of gap."""
        if self.cells.dtype.is_integer():
            return self.cells
        return (
            pl.Series("value", read_numbers(self).values, nan_to_null=True)
            if self.cells.dtype.is_numeric()
            else self.text
        )

    @cached_property
    def counts(self) -> pl.DataFrame:
        return self.keys.drop_nulls().value_counts(name="rows")

    def mostly(self, pattern: str) -> bool:
        """Whether most rows of a text column, or most of its different values, match."""
        matching = self.counts.filter(pl.col("value").str.contains(pattern))
        return 2 * len(matching) > len(self.counts) or 2 * matching["rows"].sum() > self.counts["rows"].sum()


def read_numbers(source: Source, advice: str = "") -> Numbers:
    cells = source.cells
    if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
        cells = source.text.cast(pl.Float64, strict=False)
        unread = cells.is_null() & source.text.is_not_null()
        if unread.any():
            # One stray word leaves a column of '1,5' unread, and then the word is the cause.
            words = unread & ~source.text.str.contains(NUMBER_LIKE)
            row = (words if words.any() else unread).arg_true()[0]
            remedy = "name the value in the upload's na_values" if words.any() else "state the upload's decimal mark"
            complaint = (
                f"should hold numbers, but row {row + 1} has {quoted(source.text[row])}. "
                f"Write a plain number there, or {remedy}{advice}."
            )
            raise source.refusal("not_a_number", complaint)
    values = cells.cast(pl.Float64).to_numpy()
    if len(values) and (np.fmax.reduce(values) > LARGEST_NUMBER or np.fmin.reduce(values) < -LARGEST_NUMBER):
        row = int(np.argmax(np.abs(values) > LARGEST_NUMBER))
        complaint = (
            f"has {values[row]} in row {row + 1}, which is infinite or too large. Correct it, or leave the cell empty."
        )
        raise source.refusal("infinite_value", complaint)
    return Numbers(source.name, values)


def read_levels(source: Source, most: int) -> Levels:
    """Levels in sorted order. Spellings that differ only in case, width, spacing or a last full stop are one level."""
    counts = _folded_counts(source)
    distinct = counts["key"].n_unique()
    if distinct > most:
        complaint = (
            f"has {distinct:,} different values, and {source.field} can use at most {most:,} as levels here. "
            "If it is an id or free text, leave it out; otherwise group its rare levels."
        )
        raise source.refusal("too_many_levels", complaint)
    counts = counts.sort("key", "rows", "value", descending=[False, True, False])
    code = counts["key"].rle_id().to_numpy().astype(np.intp)
    labels = [label_of(value) for value in counts["value"].gather(np.flatnonzero(np.diff(code, prepend=-1)))]
    respelled = np.flatnonzero(np.bincount(code) > 1)
    if source.keys.dtype == pl.String:
        places = source.keys.cast(pl.Enum(counts["value"])).to_physical()
    else:
        places = counts["value"].search_sorted(source.keys).set(source.keys.is_null(), None)
    codes = np.append(code, -1)[places.cast(pl.Int64).fill_null(-1).to_numpy()]
    return Levels(source.name, codes, labels, tuple(labels[level] for level in respelled))


def read_covariate(source: Source, categorical: bool, max_levels: int) -> Column:
    # With more levels than this, most rows would be alone in theirs.
    most, dtype = min(max_levels, max(10, len(source.cells) // 2)), source.cells.dtype
    if categorical or isinstance(dtype, pl.Categorical | pl.Enum):
        return read_levels(source, most)
    if dtype.is_numeric() or dtype == pl.Boolean:
        return read_numbers(source)
    if dtype.is_temporal() or source.mostly(DATE_LIKE):
        complaint = (
            "holds dates or times. Turn it into a number, such as days since the start, or list it in `categorical`."
        )
        raise source.refusal("date_as_covariate", complaint)
    values = source.counts["value"]
    are_codes = values.str.contains(ZERO_PADDED).any() and values.str.contains(r"^\d+$").all()
    if not are_codes and (source.mostly(NUMBER_LIKE) or (len(values) > 10 and source.mostly(NUMBER_WITH_UNIT))):
        return read_numbers(source, ", or list the column in `categorical` if it holds codes")
    return read_levels(source, most)


def read_outcome(source: Source, event: Level | None) -> Column:
    """Numbers, unless there are only two values."""
    if event is None and (source.cells.dtype.is_numeric() or source.mostly(NUMBER_LIKE)):
        numbers = read_numbers(source)
        if not has_two_values_at_most(numbers.values):
            return numbers
    return read_binary(source, "outcome_value", event)


def read_binary(source: Source, value_field: str, value: Level | None) -> Levels:
    """Two levels, of which the one that counts (the treated, or the event) is coded 1."""
    if _folded_counts(source)["key"].n_unique() != 2:
        raise _not_two_levels(source)
    levels = read_levels(source, 2)
    keys = [_key(label) for label in levels.labels]
    usual = next((yes for yes, no in YES_AND_NO.items() if {yes, no} == set(keys)), None)
    wanted = usual if value is None else _key(label_of(value))
    if usual and wanted in (*YES_AND_NO, *YES_AND_NO.values()):
        wanted = usual if wanted in YES_AND_NO else YES_AND_NO[usual]
    if keys.count(wanted or "") != 1:
        cause = "" if value is None else f", and not {quoted(label_of(value))}"
        complaint = (
            f"has the values {listed(levels.labels)}{cause}. "
            f"Set {value_field} to the one that counts as {'treated' if source.field == 'treatment' else 'the event'}."
        )
        raise source.refusal(f"{value_field}_needed" if value is None else "unknown_level", complaint, value_field)
    if keys[1] == wanted:
        return levels
    return replace(levels, values=np.where(levels.missing, -1, 1 - levels.values), labels=levels.labels[::-1])


def has_two_values_at_most(values: Floats | Mask) -> bool:
    """Apart from NaN. The first few rows usually settle it."""
    parts = (values[:100], values) if len(values) else ()
    return not any(((part > np.fmin.reduce(part)) & (part < np.fmax.reduce(part))).any() for part in parts)


def label_of(value: Level) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _key(label: str) -> str:
    try:
        return label_of(float(label))
    except ValueError:
        return label.strip().lower()


def _folded_counts(source: Source) -> pl.DataFrame:
    """Each value's rows, and the key that it shares with its other spellings."""
    if source.keys.dtype != pl.String:
        return source.counts.hstack([source.counts["value"].rename("key")])
    plain = pl.col("value").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    counts = source.counts.with_columns(key=plain.str.replace(r"(\pL)\.$", "$1"))
    # Genotypes (AA, Aa, aa) differ in nothing but case.
    is_genotype = counts["key"].n_unique() == 1 and len(key := counts["key"][0]) == 2 and key[0] == key[1]
    return counts.with_columns(key="value") if is_genotype else counts


def _not_two_levels(source: Source) -> EquipoiseError:
    counts = source.counts.sort("rows", "value", descending=[True, False])
    labels = [label_of(value) for value in counts["value"][:5]]
    found = f"has {listed(labels)}" if labels else "is empty"
    complaint = f"{found}{' and more' * (len(counts) > 5)}, but the {source.field} needs exactly two values here."
    if _folded_counts(source)["key"].n_unique() < 2:
        return source.refusal(f"{source.field}_single_value", complaint)
    rarest = counts["value"][-1]
    row = (source.keys == rarest).arg_true()[0] + 1
    complaint += f" The rarest, {quoted(label_of(rarest))}, is first in row {row}. Recode it, or remove those rows."
    return source.refusal(f"{source.field}_not_binary", complaint)

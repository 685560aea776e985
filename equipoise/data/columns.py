"""What a column is in an analysis: numbers, levels, or one of two values. Rows in messages count from 1."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, listed, quoted
from api_schemas.spec import Level
from equipoise.data.number_text import GAP_TOKENS
from equipoise.data.raw_column import RawColumn
from equipoise.numerics.arrays import Codes, Floats, Mask

YES_AND_NO = {"1": "0", "true": "false", "yes": "no"}
# No word has these, but Japanese that was decoded as Windows-1252 does. A letter's case then tells characters apart.
GARBLED = "[\u0080-\u009f\u0192\u201a\u2020\u2021\u02c6\u2030\u2039\u02dc]"


@dataclass(frozen=True)
class _Column:
    name: str
    values: Any
    imputed: Mask | None = field(default=None, kw_only=True)  # the rows whose value was drawn

    @cached_property
    def missing(self) -> Mask:
        raise NotImplementedError

    @property
    def gaps(self) -> Mask:
        """The rows that came without a value."""
        return self.missing if self.imputed is None else self.imputed

    def take(self, rows: Codes) -> Self:
        return replace(self, values=self.values[rows], imputed=None if self.imputed is None else self.imputed[rows])


@dataclass(frozen=True)
class Numbers(_Column):
    values: Floats  # NaN where missing

    @cached_property
    def missing(self) -> Mask:
        return np.isnan(self.values)


@dataclass(frozen=True)
class Levels(_Column):
    values: Codes  # positions in `labels`; -1 where missing
    labels: list[str]

    @cached_property
    def missing(self) -> Mask:
        return self.values < 0


Column = Numbers | Levels


def read_numbers(raw: RawColumn) -> Numbers:
    """Raises where a cell is no number."""
    return Numbers(raw.name, raw.floats())


def read_levels(raw: RawColumn, most: int) -> Levels:
    """Levels in sorted order. Spellings that differ only in case, width, spacing or a last full stop are one level."""
    counts = _folded_counts(raw)
    distinct = counts["key"].n_unique()
    if distinct > most:
        complaint = (
            f"has {distinct:,} different values, and {raw.field} can use at most {most:,} as levels here. "
            "If it is an id or free text, leave it out; otherwise group its rare levels."
        )
        raise raw.refusal("too_many_levels", complaint)
    # 2 comes before 10, whether a format holds them as numbers or as text.
    in_order = [pl.col("key").cast(pl.Float64, strict=False), "key", -pl.col("rows").cast(int), "value"]
    counts = counts.sort(in_order, nulls_last=True)
    code = counts["key"].rle_id().to_numpy().astype(np.intp)
    labels = [level_label(value) for value in counts["value"].gather(np.flatnonzero(np.diff(code, prepend=-1)))]
    if respelled := [labels[level] for level in np.flatnonzero(np.bincount(code) > 1)]:
        raw.note("levels_merged", f"has other spellings of {listed(respelled)}, which count as the same.")
    if raw.keys.dtype == pl.String:
        places = raw.keys.cast(pl.Enum(counts["value"])).to_physical()
    else:
        places = counts["value"].search_sorted(raw.keys).set(raw.keys.is_null(), None)
    return Levels(raw.name, np.append(code, -1)[places.cast(pl.Int64).fill_null(-1).to_numpy()], labels)


def read_covariate(raw: RawColumn, categorical: bool, max_levels: int) -> Column:
    """Numbers if it is meant as a quantity, and levels otherwise."""
    if raw.is_quantity() and not categorical:
        return read_numbers(raw)
    # With more levels than this, most rows would be alone in theirs.
    return read_levels(raw, min(max_levels, max(10, len(raw.cells) // 2)))


def read_binary(raw: RawColumn, value_field: str, value: Level | None) -> Levels:
    """Two levels, of which the one that counts (the treated, or the event) is coded 1."""
    if len(raw.counts) > 2 and raw.cells.dtype == pl.String and raw.is_quantity():
        # Such as 0, 1 and NA. With any other word, the refusal below says more.
        with suppress(EquipoiseError):
            raw = raw.as_numbers()
    if _folded_counts(raw)["key"].n_unique() != 2:
        raise _not_two_levels(raw)
    levels = read_levels(raw, 2)
    keys = [_key(label) for label in levels.labels]
    usual = next((yes for yes, no in YES_AND_NO.items() if {yes, no} == set(keys)), None)
    wanted = usual if value is None else _key(level_label(value))
    if usual and wanted in (*YES_AND_NO, *YES_AND_NO.values()):
        wanted = usual if wanted in YES_AND_NO else YES_AND_NO[usual]
    if keys.count(wanted or "") != 1:
        in_list = raw.field == "outcomes"
        setting, at_fault = ("its `value` in `outcomes`", raw.field) if in_list else (value_field, value_field)
        cause = "" if value is None else f", and not {quoted(level_label(value))}"
        complaint = (
            f"has the values {listed(levels.labels)}{cause}. "
            f"Set {setting} to the one that counts as {'treated' if raw.field == 'treatment' else 'the event'}."
        )
        raise raw.refusal(f"{value_field}_needed" if value is None else "unknown_level", complaint, at_fault)
    if keys[1] == wanted:
        return levels
    return replace(levels, values=np.where(levels.missing, -1, 1 - levels.values), labels=levels.labels[::-1])


def has_two_values_at_most(values: Floats | Mask) -> bool:
    """Apart from NaN. The first few rows usually settle it."""
    parts = (values[:100], values) if len(values) else ()
    return not any(((part > np.fmin.reduce(part)) & (part < np.fmax.reduce(part))).any() for part in parts)


def level_label(value: Level) -> str:
    """2 and not 2.0; true and not True."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _key(label: str) -> str:
    """1, 1.0 and 01 name one level."""
    try:
        number = Decimal(label)
    except InvalidOperation:
        return label.strip().lower()
    return str(number.normalize()) if number.is_finite() and abs(number.adjusted()) < 28 else label


def _folded_counts(raw: RawColumn) -> pl.DataFrame:
    """Each value's rows, and the key that it shares with its other spellings."""
    as_written = raw.counts.with_columns(key="value")
    if raw.keys.dtype != pl.String or raw.counts["value"].str.contains(GARBLED).any():
        return as_written
    plain = pl.col("value").str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    counts = raw.counts.with_columns(key=plain.str.replace(r"(\pL)\.$", "$1"))
    # Genotypes (AA, Aa, aa) differ in nothing but case.
    is_genotype = counts["key"].n_unique() == 1 and len(key := counts["key"][0]) == 2 and key[0] == key[1]
    return as_written if is_genotype else counts


def _not_two_levels(raw: RawColumn) -> EquipoiseError:
    counts = raw.counts.sort("rows", "value", descending=[True, False])
    labels, role = [level_label(value) for value in counts["value"][:5]], raw.field.removesuffix("s")
    found = f"has {listed(labels)}" if labels else "is empty"
    complaint = f"{found}{' and more' * (len(counts) > 5)}, but the {role} needs exactly two values here."
    if _folded_counts(raw)["key"].n_unique() < 2:
        return raw.refusal(f"{role}_single_value", complaint)
    rarest = counts["value"][-1]
    row = (raw.keys == rarest).arg_true()[0] + 1
    complaint += f" The rarest, {quoted(level_label(rarest))}, is first in row {row}. Recode it, or remove those rows."
    for token in [label for label in labels if label in GAP_TOKENS][:1]:
        complaint += f" If {quoted(token)} stands for a gap, name it in the upload's na_values."
    return raw.refusal(f"{role}_not_binary", complaint)

"""A column as it came, and the numbers that its text or its dates stand for. Rows in messages count from 1."""

from functools import cached_property

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, quoted
from api_schemas.result import Reason
from equipoise.data.date_text import (
    DATE_LIKE,
    DURATION_LIKE,
    beyond_calendar,
    dates_in_days,
    durations_in_days,
    in_days,
)
from equipoise.data.number_text import (
    BAND,
    GAP_TOKENS,
    NUMBER_LIKE,
    NUMBER_WITH_UNIT,
    NumberText,
    are_codes,
    are_option_lists,
    to_numbers,
    without_padding,
)
from equipoise.data.typed_values import as_text
from equipoise.numerics.arrays import Floats

# Squares and products of larger numbers overflow.
LARGEST_NUMBER = 1e60
# With more different values than these, <5 is a limit of detection and not a band, and 70 kg or 3 days no level.
MOST_BANDS, MOST_LEVELS_WITH_UNITS = 20, 10


class RawColumn:
    """`field` is the spec's field that names it. What is interpreted is added to `notes`."""

    def __init__(self, series: pl.Series, field: str, notes: list[Reason]) -> None:
        # The cells go without the name, which polars would take for a pattern if it looked like one.
        self.name, self.cells, self.field, self.notes = series.name, series.rename("value"), field, notes
        if series.dtype == pl.Binary and field in ("cluster", "id_column"):
            self.cells = self.cells.bin.encode("hex")
        elif series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
            raise self.refusal("unsupported_column", "holds lists, records or bytes, and not numbers, dates or text.")

    def refusal(self, code: str, complaint: str, field: str | None = None) -> EquipoiseError:
        return EquipoiseError(code, f"Column {quoted(self.name)} {complaint}", field or self.field)

    def note(self, code: str, remark: str) -> None:
        self.notes.append(Reason(code=code, message=f"Column {quoted(self.name)} {remark}"))

    @cached_property
    def keys(self) -> pl.Series:
        """What tells its values apart, as numbers or as text, with null for every kind of gap."""
        if self.cells.dtype.is_integer():
            return self.cells
        if self.cells.dtype == pl.Float64:
            return pl.Series("value", self.floats(), nan_to_null=True)
        return without_padding(as_text(self.cells)).rename("value")

    @cached_property
    def counts(self) -> pl.DataFrame:
        return self.keys.drop_nulls().value_counts(name="rows")

    def is_quantity(self) -> bool:
        """Whether it is meant as numbers, dates or durations, and not as levels."""
        dtype = self.cells.dtype
        if dtype != pl.String:
            return dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean
        values = self._known_counts["value"]
        if are_codes(values) or are_option_lists(values):
            return False
        if self._mostly(DATE_LIKE):
            return True
        if len(values) <= MOST_BANDS and values.str.contains(BAND).any():
            return False
        if self._mostly(NUMBER_WITH_UNIT) and len(values) > MOST_LEVELS_WITH_UNITS:
            return True
        return self._mostly(NUMBER_LIKE) or (self._mostly(DURATION_LIKE) and not self._mostly(NUMBER_WITH_UNIT))

    def as_numbers(self) -> "RawColumn":
        """Raises where a cell is no number."""
        cells = self.cells
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            return self
        if cells.dtype.is_temporal():
            if cells.dtype != pl.Duration:
                self._refuse_any(beyond_calendar(cells), "out_of_range", "a date beyond the year 9999 or before 1")
            numbers = self._noting_days(in_days(cells), are_dates=cells.dtype in (pl.Date, pl.Datetime))
        else:
            numbers = self._read_text()
        return RawColumn(numbers.rename(self.name), self.field, self.notes)

    def floats(self) -> Floats:
        """NaN where missing."""
        values = self.as_numbers().cells.cast(pl.Float64).to_numpy()
        if len(values) and (np.fmax.reduce(values) > LARGEST_NUMBER or np.fmin.reduce(values) < -LARGEST_NUMBER):
            row = int(np.argmax(np.abs(values) > LARGEST_NUMBER))
            complaint = f"has {values[row]} in row {row + 1}, which is infinite or too large."
            raise self.refusal("infinite_value", f"{complaint} Correct it, or leave the cell empty.")
        return values

    def _read_text(self) -> pl.Series:
        gaps = self.keys.is_in(GAP_TOKENS).fill_null(False)
        if gaps.any():
            self.note("gap_tokens", gaps_remark(self.keys.filter(gaps)))
        text = self.keys.set(gaps, None)
        if self._mostly(DATE_LIKE):
            return self._noting_days(self._read_dates(text), are_dates=True)
        if self._mostly(DURATION_LIKE):
            days = durations_in_days(text)
            unread = text.is_not_null() & (days.is_null() | ~text.str.contains(DURATION_LIKE))
            self._refuse_any(unread, "not_a_number", "which is no duration such as '3 days 04:00:00'")
            return self._noting_days(days, are_dates=False)
        written = NumberText.of(text)
        if written.marks == ".," or are_option_lists(text):
            doubt = "where the comma could mark decimals, thousands or a list"
            self._refuse_any(written.has(","), "ambiguous_number", doubt, "State the upload's `decimal`")
        mark = written.marks[:1] or "."
        numbers = to_numbers(written.plain(mark) if written.marks else text, keep_apart=False)
        if numbers.dtype == pl.String:
            raise self._not_a_number(text)
        if text.count():
            self.note("text_as_number", f"is text, and was read as numbers{' with a decimal comma' * (mark == ',')}.")
        return numbers

    def _read_dates(self, text: pl.Series) -> pl.Series:
        best, other = sorted(dates_in_days(text), key=pl.Series.null_count)
        remedy = "Write it as 2024-01-31"
        self._refuse_any(best.is_null() & text.is_not_null(), "unreadable_date", "which is no certain date", remedy)
        if other.null_count() == best.null_count():
            self._refuse_any(best != other, "ambiguous_date", "where the day or the month could come first", remedy)
        return best

    def _noting_days(self, days: pl.Series, are_dates: bool) -> pl.Series:
        kind, unit = ("dates", "days since 1970") if are_dates else ("times", "days")
        self.note("date_as_number", f"holds {kind}, and is used as a number of {unit}.")
        return days

    def _refuse_any(self, faulty: pl.Series, code: str, fault: str, remedy: str = "Correct it") -> None:
        for row in faulty.arg_true().head(1):
            complaint = f"has {quoted(self.keys[row])} in row {row + 1}, {fault}. {remedy}{self._or_categorical()}."
            raise self.refusal(code, complaint)

    def _not_a_number(self, text: pl.Series) -> EquipoiseError:
        unread = text.is_not_null() & text.cast(pl.Float64, strict=False).is_null()
        # One stray word leaves a column of '1,5' unread, and then the word is the cause.
        words = unread & ~text.str.contains(NUMBER_LIKE)
        row = (words if words.any() else unread).arg_true()[0]
        remedy = "; if it stands for no answer, name it in the upload's na_values" * words.any()
        complaint = f"should hold numbers, but row {row + 1} has {quoted(text[row])}. Write a plain number there"
        return self.refusal("not_a_number", f"{complaint}{self._or_categorical()}{remedy}.")

    def _or_categorical(self) -> str:
        return ", or list the column in `categorical` if it holds levels" * self.field.endswith("covariates")

    @cached_property
    def _known_counts(self) -> pl.DataFrame:
        return self.counts.filter(~pl.col("value").is_in(GAP_TOKENS))

    def _mostly(self, pattern: str) -> bool:
        """Whether most rows of a text column, or most of its different values, match."""
        counts = self._known_counts
        matching = counts.filter(pl.col("value").str.contains(pattern))
        return 2 * len(matching) > len(counts) or 2 * matching["rows"].sum() > counts["rows"].sum()


def gaps_remark(tokens: pl.Series) -> str:
    """`tokens` has one for each cell that was taken as a gap."""
    counts = as_text(tokens).rename("token").value_counts().sort("count", "token", descending=[True, False])
    found = ", ".join(f"{quoted(token)} in {rows:,} row{'s' * (rows > 1)}" for token, rows in counts.iter_rows())
    return f"has values that were taken as missing: {found}."

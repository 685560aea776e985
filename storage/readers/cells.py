"""A column on its way in. Text is held as its distinct values, so that each is judged once, not in every row."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa

TEXT = pa.dictionary(pa.int32(), pa.large_string())


@dataclass(frozen=True)
class Cells:
    values: pl.Series
    # For text, each row's place in `values`. Otherwise `values` are the rows.
    places: pl.Series | None = None

    def with_values(self, values: pl.Series) -> "Cells":
        return replace(self, values=values)

    def rows(self) -> pl.Series:
        return self.values if self.places is None else self.values.gather(self.places)

    def filter(self, rows: pl.Series) -> "Cells":
        if self.places is None:
            return Cells(self.values.filter(rows))
        return replace(self, places=self.places.filter(rows))

    def first(self, among_values: pl.Series) -> tuple[int, Any] | None:
        """The first row, from 1, whose value is marked, and that value."""
        if not among_values.any():
            return None
        row = self.with_values(among_values).rows().arg_true()[0]
        return row + 1, self.rows()[row]


def from_text(column: Any) -> Cells:
    """From an Arrow column of type TEXT."""
    whole = column.combine_chunks()
    return Cells(pl.Series(whole.dictionary), pl.Series(whole.indices.view(pa.uint32())))


def from_frame(frame: pl.DataFrame) -> dict[str, Cells]:
    # The cells go without the name, which polars would take for a pattern if it looked like one.
    return {series.name: _from_series(series.rename("")) for series in frame.iter_columns()}


def _from_series(series: pl.Series) -> Cells:
    if series.dtype != pl.String:
        return Cells(series)
    return from_text(pa.chunked_array([series.to_arrow().dictionary_encode(null_encoding="encode")]))

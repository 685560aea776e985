"""A column on its way in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

import polars as pl

from equipoise.data.typed_values import from_values, kinds_of


class Typing(Enum):
    """What the format says of a column's values."""

    NONE = auto()  # delimited text, and text that stands among numbers
    BY_CELL = auto()  # workbooks and JSON, where a number may well be stored as text
    BY_COLUMN = auto()


@dataclass(frozen=True)
class Cells:
    values: pl.Series  # without a name, which polars would take for a pattern if it looked like one
    typing: Typing = Typing.BY_COLUMN
    # Each row's place in `values`, where those are the distinct ones. Each is then judged once, not in every row.
    places: pl.Series | None = None

    @classmethod
    def of_values(cls, values: Sequence[Any], decimal_mark: str | None) -> Self:
        typing = Typing.NONE if len(kinds_of(values)) > 1 else Typing.BY_CELL
        return cls(from_values(values, decimal_mark or "."), typing)

    @property
    def is_untyped_text(self) -> bool:
        return self.typing is Typing.NONE and self.values.dtype == pl.String

    def with_values(self, values: pl.Series) -> Self:
        return replace(self, values=values)

    def rows(self) -> pl.Series:
        return self.values if self.places is None else self.values.gather(self.places)

    def tail(self, count: int) -> pl.Series:
        return self.values.tail(count) if self.places is None else self.values.gather(self.places.tail(count))

    def filter(self, rows: pl.Series) -> Self:
        if self.places is None:
            return replace(self, values=self.values.filter(rows))
        return replace(self, places=self.places.filter(rows))

    def first(self, among_values: pl.Series) -> tuple[int, Any] | None:
        """The first row, from 1, whose value is marked, and that value."""
        if not among_values.any():
            return None
        row = self.with_values(among_values).rows().arg_true()[0]
        return row + 1, self.rows()[row]

"""Finding the column that a spec means."""

from collections import defaultdict
from difflib import get_close_matches
from functools import cached_property

import polars as pl

from api_schemas.errors import EquipoiseError, listed, quoted
from api_schemas.result import Reason

Frame = pl.DataFrame | pl.LazyFrame
# Comparing two names takes time as the square of their length.
COMPARED_CHARACTERS = 60


class ColumnNames:
    def __init__(self, names: list[str]) -> None:
        self.names, self._exact = names, set(names)

    def match(self, name: str) -> str | None:
        """The column of this name or, failing that, the only one that differs only in case, spaces and underscores."""
        if name in self._exact:
            return name
        alike = self._by_folded.get(_folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def find(self, name: str, field: str) -> str:
        if (found := self.match(name)) is not None:
            return found
        starts = {folded[:COMPARED_CHARACTERS]: alike[0] for folded, alike in self._by_folded.items()}
        nearest = get_close_matches(_folded(name)[:COMPARED_CHARACTERS], starts, n=1, cutoff=0.5)
        advice = f"Did you mean {quoted(starts[nearest[0]])}?" if nearest else f"The columns are {listed(self.names)}."
        raise EquipoiseError("unknown_column", f"There is no column {quoted(name)} (in {field}). {advice}", field)

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        groups = defaultdict(list)
        for name in self.names:
            groups[_folded(name)].append(name)
        return groups


def select_columns(frame: Frame, roles: dict[str, list[str]]) -> tuple[pl.DataFrame, list[Reason]]:
    """The columns that each of a spec's fields names, under those names and in the data's order."""
    available = ColumnNames(frame.collect_schema().names())
    names: dict[str, str] = {}
    for field, wanted in roles.items():
        for name in wanted:
            found = available.find(name, field)
            if names.setdefault(found, name) != name:
                detail = f"{quoted(name)} and {quoted(names[found])} both name column {quoted(found)}. Name it once."
                raise EquipoiseError("invalid_spec", detail, field)
    # By position, because polars reads a name such as '*' or '^a$' as a pattern.
    chosen = [pl.nth(index).alias(names[found]) for index, found in enumerate(available.names) if found in names]
    inexact = [found for found, name in names.items() if found != name]
    message = f"Matched to the spec without regard to letter case, spaces and underscores: {listed(inexact)}."
    return frame.lazy().select(chosen).collect(), [Reason(code="columns_matched", message=message)] * bool(inexact)


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())

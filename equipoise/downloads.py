"""Long tables: the result keeps what fits, and the whole becomes a download."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from api_schemas.errors import EquipoiseError
from api_schemas.result import Result
from equipoise.arrays import Floats

# Bytes of JSON. With the rest of a result they stay under 1 MB.
BUDGETS = {"balance": 560_000, "stratum_tests": 150_000, "strata": 70_000, "coefficients": 60_000}


@dataclass(frozen=True)
class Downloads:
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def shown(self, name: str, table: pl.DataFrame, priority: Floats) -> list[dict[str, Any]]:
        """The table's rows or, if it is too long, those of highest priority in their own order."""
        if len(table) > 100:
            probe = table.gather_every(len(table) // 100)
            most = BUDGETS[name] * len(probe) // len(probe.write_json().encode())
            if len(table) > most:
                self.tables[name] = table
                table = table[np.sort(np.argsort(-np.nan_to_num(priority), kind="stable")[:most])]
        return table.to_dicts()


def table_in_result(result: Result, name: str) -> pl.DataFrame:
    """A table that is short enough to stand whole in the result."""
    tables: dict[str, Sequence[BaseModel]] = {
        "strata": result.strata,
        "balance": result.balance.covariates,
        "stratum_tests": result.balance.stratum_tests,
        "coefficients": result.model.coefficients,
    }
    if not tables.get(name):
        raise EquipoiseError("no_such_table", f"This analysis has no table of {name}.", status=404)
    return pl.DataFrame([row.model_dump() for row in tables[name]], infer_schema_length=None)


def spreadsheet_safe(table: pl.LazyFrame) -> pl.LazyFrame:
    """Flat, and with an apostrophe before any text that a spreadsheet would run as a formula."""
    flat = table.unnest(pl.selectors.struct())
    return flat.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))

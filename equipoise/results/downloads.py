"""Long tables: the result keeps what fits, and the whole becomes a download."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from equipoise.numerics.arrays import Floats

# Bytes of JSON. With the rest of a result they stay under 1 MB.
BUDGETS = {"balance": 580_000, "stratum_tests": 150_000, "strata": 70_000, "coefficients": 60_000}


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

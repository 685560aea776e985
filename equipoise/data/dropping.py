"""The rows that cannot be used."""

import numpy as np

from api_schemas.errors import EquipoiseError, quoted
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes, Mask

MOST_NAMED = 100
# The reason of rows that others stand for, so that the population stays as it was.
STOOD_FOR = "missing_confounder"


def rows_to_drop(columns: StudyColumns, missing: str) -> dict[str, Mask]:
    """Each under the first reason that applies. `missing` is the spec's rule for gaps in covariates."""
    needed = {"missing_cluster": columns.cluster, "missing_weight": columns.weight, "missing_score": columns.score}
    candidates = [
        ("missing_treatment", columns.treatment.missing),
        ("missing_outcome", columns.lacks_outcome),
        *((reason, column.missing) for reason, column in needed.items() if column),
        *(("missing_exact", column.missing) for column in columns.exact),
        ("zero_weight", columns.weight.values == 0 if columns.weight else None),
        *(("missing_covariate", column.missing) for column in columns.covariates.values() if missing == "drop"),
        (STOOD_FOR, columns.lacks_confounder),
    ]
    reasons: dict[str, Mask] = {}
    dropped = np.zeros(len(columns), bool)
    for reason, rows in candidates:
        if rows is not None and (new := rows & ~dropped).any():
            reasons[reason] = reasons.get(reason, False) | new
            dropped |= new
    if missing == "error":
        _refuse_gaps({name: np.flatnonzero(column.missing & ~dropped) for name, column in columns.covariates.items()})
    return reasons


def _refuse_gaps(gaps: dict[str, Codes]) -> None:
    found = [
        f"{quoted(name)} has {len(rows):,}, the first in row {rows[0] + 1}" for name, rows in gaps.items() if len(rows)
    ]
    if found:
        more = f"; and {len(found) - MOST_NAMED:,} more columns" * (len(found) > MOST_NAMED)
        detail = (
            f"Covariates have missing values: {'; '.join(found[:MOST_NAMED])}{more}. "
            "Fill them in, or set missing to 'auto'."
        )
        raise EquipoiseError("missing_values", detail, "missing")

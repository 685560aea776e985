"""The downloads that have a line for each row, or each pair of rows."""

import numpy as np
import polars as pl

from api_schemas.errors import listed
from api_schemas.result import Reason
from equipoise.data.cohort import Cohort
from equipoise.design.design import Design
from equipoise.diagnostics.attrition import exclusions
from equipoise.numerics.arrays import Mask

# Ties can make the pairs grow as the square of the rows. Past both limits there is no table of them.
MAX_PAIRS, MAX_PAIRS_PER_ROW = 5_000_000, 25


def row_table(cohort: Cohort, design: Design, ids: pl.Series | None) -> pl.DataFrame:
    """A line for each input row, in input order."""
    count, treatment = len(cohort.columns), cohort.columns.treatment
    score, weight, group = np.full(count, np.nan), np.zeros(count), np.zeros(count, np.int32)
    score[cohort.rows], weight[cohort.rows] = design.scores.values, design.weights
    if design.sets is not None:
        group[cohort.rows] = design.sets + 1
    reasons = exclusions(cohort, design)
    why = pl.Series(dtype=pl.Enum(list(reasons))).clear(count)
    for reason, rows in reasons.items():
        why = why.scatter(np.flatnonzero(rows), reason)
    return pl.DataFrame(
        {
            "row": np.arange(1, count + 1, dtype=np.int32),
            **({} if ids is None else {"id": ids}),
            "treated": _with_gaps(treatment.values.astype(np.int8), treatment.missing),
            "score": _with_gaps(score, np.isnan(score)),
            "set": _with_gaps(group, group == 0),
            "weight": weight,
            "excluded": why,
        }
    )


def has_too_many_pairs(design: Design) -> bool:
    """To list."""
    return design.structure.pair_count() > max(MAX_PAIRS, MAX_PAIRS_PER_ROW * int(np.count_nonzero(design.target)))


def pair_table(cohort: Cohort, design: Design, ids: pl.Series | None) -> pl.DataFrame:
    """A line for each row and each of its matches, which share its weight equally."""
    rows, matches, shares = design.structure.pairs()
    distances = np.abs(design.scores.values[rows] - design.scores.values[matches])
    rows, matches = cohort.rows[rows], cohort.rows[matches]
    named = {} if ids is None else {"id": ids.gather(rows), "match_id": ids.gather(matches)}
    pairs = {"row": rows + 1, "match": matches + 1, **named, "share": shares, "distance": distances}
    return pl.DataFrame(pairs).sort("row", "match")


def has_other_weights(own: Cohort, shown: Cohort, design: Design) -> bool:
    """Whether rows get other weights in one order of the ties than in the other."""
    moved = np.flatnonzero(own.rows != shown.rows)
    weights = [design.weights[moved][np.argsort(cohort.rows[moved])] for cohort in (own, shown)]
    return not np.allclose(weights[0], weights[1], rtol=1e-9, atol=0)


def note_on_ties(outcomes: list[str]) -> list[Reason]:
    """For the outcomes of which that is so."""
    message = (
        "Some rows are alike in every column of the design, and chance decides which of them gets which weight. "
        f"The downloads show that for the first outcome. For {listed(outcomes)} it is as in a job of its own."
    )
    return [Reason(code="tied_rows", message=message)] * bool(outcomes)


def _with_gaps(values: np.ndarray, gaps: Mask) -> pl.Series:
    return pl.Series(values).scatter(np.flatnonzero(gaps), None) if gaps.any() else pl.Series(values)

"""How much work an analysis is, judged before it runs: to refuse too much, and to share a bootstrap out."""

from math import ceil

import polars as pl

from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from api_schemas.methods import TUNABLE
from api_schemas.spec import Spec
from equipoise.data.column_names import ColumnNames
from equipoise.data.table import MAX_SUBGROUPS, Frame

# A part of a bootstrap is short, so that other jobs get their turn, but long beside reading the data again.
PART_SECONDS, MIN_PART_DRAWS, MAX_PARTS = 2.0, 5, 1_000


def rough_fit_seconds(rows: int, spec: Spec) -> float:
    """Errs on the long side."""
    learns = spec.method in TUNABLE or "auto" in (spec.method, spec.outcome_model)
    return 0.2 + rows * 2e-4 if learns else 0.01 + rows * 2e-6


def check_fits(frame: Frame, members: list[Spec], limits: Limits) -> None:
    """`members` is one analysis, or those of a comparison."""
    levels = _subgroup_levels(frame, members)
    fits = sum((1 + (spec.bootstrap or 0)) * (1 + sum(levels[name] for name in spec.subgroups)) for spec in members)
    if fits > limits.max_analysis_fits:
        detail = (
            f"This job has {fits:,} fits, as each bootstrap draw refits all rows and every subgroup. "
            f"The limit is {limits.max_analysis_fits:,}. Use fewer draws, subgroups or analyses."
        )
        raise EquipoiseError("analysis_too_large", detail, "bootstrap")


def bootstrap_parts(frame: Frame, rows: int, spec: Spec) -> int:
    """0 where the analysis is best run whole."""
    if not spec.bootstrap:
        return 0
    splits = [1, *_subgroup_levels(frame, [spec]).values()]
    seconds = spec.bootstrap * sum(levels * rough_fit_seconds(rows // levels, spec) for levels in splits)
    parts = min(ceil(seconds / PART_SECONDS), spec.bootstrap // MIN_PART_DRAWS, MAX_PARTS)
    return parts if parts > 1 else 0


def part_draws(draws: int, part: int, parts: int) -> range:
    return range(draws * part // parts, draws * (part + 1) // parts)


def _subgroup_levels(frame: Frame, members: list[Spec]) -> dict[str, int]:
    """A gap counts as a level. A member whose column is unknown fails by itself, and counts as one."""
    levels = dict.fromkeys((name for spec in members for name in spec.subgroups), 1)
    columns = ColumnNames(frame.collect_schema().names())
    for name in levels:
        if (found := columns.match(name)) is not None:
            distinct = frame.lazy().select(pl.nth(columns.names.index(found)).n_unique()).collect().item()
            levels[name] = min(distinct, MAX_SUBGROUPS + 1)
    return levels

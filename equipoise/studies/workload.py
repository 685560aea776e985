"""How much work an analysis is, judged before it runs: to refuse too much, and to share a bootstrap out."""

from math import ceil

import polars as pl

from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from api_schemas.methods import METHODS, OUTCOME_MODELS
from api_schemas.spec import MOST_DEFAULT_IMPUTATIONS, Spec
from equipoise.data.column_names import ColumnNames, Frame
from equipoise.data.dropping import rows_to_drop
from equipoise.data.study_columns import MAX_SUBGROUPS
from equipoise.plan import Plan
from equipoise.study import read_study

# A part of a bootstrap is short, so that other jobs get their turn, but long beside reading the data again.
BOOTSTRAP_PART_SECONDS, MIN_PART_DRAWS, MAX_BOOTSTRAP_PARTS = 2.0, 5, 1_000
MAX_SUBGROUP_EFFECTS = 500


def rough_fit_seconds(rows: int, spec: Spec) -> float:
    """Errs on the long side."""
    method, flexible = METHODS[spec.method], OUTCOME_MODELS[spec.outcome_model or "none"].is_flexible
    learns = method.tunable or method.outcome_model != "none" or flexible
    return (0.2 + rows * 2e-4 if learns else 0.01 + rows * 2e-6) * _models(spec)


def check(frame: Frame, spec: Spec, limits: Limits) -> int:
    """Makes the refusals that need no model, and returns the number of rows that are not dropped."""
    plan, study = Plan.of(spec, limits), read_study(frame, spec, limits)[0]
    cohorts = study.by_cohort(plan.drops_missing_outcomes)
    for cohort in cohorts:
        for problem in cohort.usable_outcomes(plan.cohort)[1]:
            raise EquipoiseError.of(problem)
    return len(study.columns) - sum(int(rows.sum()) for rows in rows_to_drop(cohorts[0].columns, spec.missing).values())


def check_fits(frame: Frame, members: list[Spec], limits: Limits) -> None:
    """Raises past the limits. `members` is one analysis, or those of a comparison."""
    levels = _subgroup_levels(frame, members)
    subgroups = [sum(levels[name] for name in spec.subgroups) for spec in members]
    if (effects := max(subgroups) * len(members[0].outcome_specs())) > MAX_SUBGROUP_EFFECTS:
        detail = (
            f"This job has {effects:,} effects in subgroups, and a result holds {MAX_SUBGROUP_EFFECTS}. Split it up."
        )
        raise EquipoiseError("analysis_too_large", detail, "subgroups")
    fits = sum(_repeats(spec) * (1 + more) * _models(spec) for spec, more in zip(members, subgroups, strict=True))
    if fits > limits.max_analysis_fits:
        detail = (
            f"This job has {fits:,} fits, as each bootstrap draw or imputation refits all rows and every subgroup. "
            f"The limit is {limits.max_analysis_fits:,}. Use fewer draws, imputations, subgroups or analyses."
        )
        raise EquipoiseError(
            "analysis_too_large", detail, "imputations" if members[0].missing == "impute" else "bootstrap"
        )


def bootstrap_parts(frame: Frame, rows: int, spec: Spec) -> int:
    """0 where the analysis is best run whole."""
    if not spec.bootstrap:
        return 0
    splits = [1, *_subgroup_levels(frame, [spec]).values()]
    seconds = spec.bootstrap * sum(levels * rough_fit_seconds(rows // levels, spec) for levels in splits)
    parts = min(ceil(seconds / BOOTSTRAP_PART_SECONDS), spec.bootstrap // MIN_PART_DRAWS, MAX_BOOTSTRAP_PARTS)
    return parts if parts > 1 else 0


def part_draws(draws: int, part: int, parts: int) -> range:
    """The numbers of that part's draws."""
    return range(draws * part // parts, draws * (part + 1) // parts)


def _repeats(spec: Spec) -> int:
    """How often at most it is fitted, for a bootstrap or for imputations."""
    return (spec.imputations or MOST_DEFAULT_IMPUTATIONS) if spec.missing == "impute" else 1 + (spec.bootstrap or 0)


def _models(spec: Spec) -> int:
    """Further outcomes cost little, unless each has a flexible model."""
    return len(spec.outcome_specs()) if OUTCOME_MODELS[spec.outcome_model or "none"].is_flexible else 1


def _subgroup_levels(frame: Frame, members: list[Spec]) -> dict[str, int]:
    """A gap counts as a level. A member whose column is unknown fails by itself, and counts as one."""
    levels = dict.fromkeys((name for spec in members for name in spec.subgroups), 1)
    columns = ColumnNames(frame.collect_schema().names())
    for name in levels:
        if (found := columns.match(name)) is not None:
            distinct = frame.lazy().select(pl.nth(columns.names.index(found)).n_unique()).collect().item()
            levels[name] = min(distinct, MAX_SUBGROUPS + 1)
    return levels

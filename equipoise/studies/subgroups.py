"""The whole analysis again within each level of a column, and a test that the effects differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from api_schemas.errors import EquipoiseError, Problem
from api_schemas.result import Heterogeneity, Subgroup, Subgroups
from equipoise.data.checks import usable_rows
from equipoise.data.features import MISSING
from equipoise.diagnostics.differences import Differences
from equipoise.diagnostics.verdict import judge
from equipoise.inference.joint_tests import wald_test_of_equality
from equipoise.pipeline import Analysis
from equipoise.plan import Plan
from equipoise.results.effects import JudgedEffect, in_order, judge_together
from equipoise.runtime.stages import Stages
from equipoise.study import Study


@dataclass(frozen=True)
class SubgroupRows:
    key: str  # tells it from all of an analysis's other subgroups
    label: str
    # One for each cohort that has rows here, with only the outcomes that can be analysed.
    studies: list[Study] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # why the others cannot
    arm_sizes: list[int] = field(default_factory=list)  # in the first cohort


def split(cohorts: list[Study], column: int, plan: Plan) -> Iterator[SubgroupRows]:
    """The usable rows by their level of that subgroup column, with those that lack one last."""
    levels = cohorts[0].columns.subgroups[column]
    usable = [usable_rows(study.columns, plan.cohort)[0] for study in cohorts]
    for code in sorted(np.unique(levels.values[np.concatenate(usable)]).tolist(), key=lambda code: code < 0):
        parts = [study.take(rows[levels.values[rows] == code]) for study, rows in zip(cohorts, usable, strict=True)]
        sizes = np.bincount(parts[0].columns.arm_codes, minlength=len(parts[0].columns.treatment.labels)).tolist()
        subgroup = SubgroupRows(f"{code} of {column}", levels.labels[code] if code >= 0 else MISSING, arm_sizes=sizes)
        for part in parts:
            columns = replace(part.columns, subgroups=[])
            outcomes, problems = part.usable_outcomes(plan.cohort)
            subgroup.problems.extend(problems)
            if outcomes or not (part.outcomes or problems):
                subgroup.studies.append(Study(columns, outcomes))
        yield subgroup


def analyse_subgroups(
    cohorts: list[Study], names: list[str], plan: Plan, analyse: Callable[[str, Study], Analysis], stages: Stages
) -> list[Subgroups]:
    """`names` are the outcomes', in order. `analyse` is given a subgroup's key and one of its studies."""
    found = []
    for number, column in enumerate(columns := cohorts[0].columns.subgroups):
        stages.report("subgroups", number / len(columns))
        levels, judged = zip(
            *(_analyse_level(rows, names, plan, analyse) for rows in split(cohorts, number, plan)), strict=True
        )
        tests = [test for name in names if (test := _test_of_equal_effects(name, levels, judged))]
        first = next((test for test in tests if test.outcome == names[0]), None)
        found.append(Subgroups(name=column.name, levels=list(levels), test=first, tests=tests))
    for name in names:
        _allow_for_number([test for subgroups in found for test in subgroups.tests if test.outcome == name])
    return found


def _analyse_level(
    rows: SubgroupRows, names: list[str], plan: Plan, analyse: Callable[[str, Study], Analysis]
) -> tuple[Subgroup, list[JudgedEffect]]:
    subgroup = Subgroup(level=rows.label, n_treated=rows.arm_sizes[0], n_control=rows.arm_sizes[-1])
    problems, judged = list(rows.problems), []
    for study in rows.studies:
        try:
            analysis = analyse(rows.key, study)
        except EquipoiseError as error:
            problems.append(error.problem)
            continue
        judged += analysis.effects
        if subgroup.verdict is None:
            subgroup.verdict = judge(analysis.findings)
            subgroup.asamd, subgroup.max_smd = _balance(analysis.evidence.differences)
    if judged:
        subgroup.effects, subgroup.verdict = judge_together(in_order(judged, names), plan.alpha)
        subgroup.effect = subgroup.effects[0] if subgroup.effects[0].outcome == names[0] else None
        for later in subgroup.effects[1:]:
            later.sensitivity = None
    subgroup.error = problems[0] if problems else None
    return subgroup, judged


def _balance(differences: Differences) -> tuple[float | None, float]:
    return differences.asamd().main.after, float(np.abs(differences.after[0, 1:]).max(initial=0))


def _test_of_equal_effects(
    outcome: str, levels: tuple[Subgroup, ...], by_level: tuple[list[JudgedEffect], ...]
) -> Heterogeneity | None:
    """Subgroups are independent, unless they share clusters. One whose effect cannot be trusted has no say."""
    contrasts, left_out = [], []
    for level, judged in zip(levels, by_level, strict=True):
        for each in (each for each in judged if each.effect.outcome == outcome):
            if judge(each.findings).level == "unreliable":
                left_out.append(level.level)
            else:
                contrasts.append(each.contrast)
    if len(contrasts) < 2:
        return None
    statistic, df, p_value = wald_test_of_equality(contrasts)
    return Heterogeneity(
        outcome=outcome, statistic=statistic, df=df, p_value=p_value, p_value_holm=p_value, left_out=left_out
    )


def _allow_for_number(tests: list[Heterogeneity]) -> None:
    if len(tests) > 1:
        # Imported here because it takes half a second, which other analyses should not pay.
        from statsmodels.stats.multitest import multipletests

        for test, adjusted in zip(
            tests, multipletests([test.p_value for test in tests], method="holm")[1], strict=True
        ):
            test.p_value_holm = float(adjusted)

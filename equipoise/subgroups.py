"""The whole analysis again within each level of a column, and a test that the effects differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from api_schemas.errors import EquipoiseError
from api_schemas.result import Heterogeneity, Result, Subgroup, Subgroups
from equipoise.arrays import Floats
from equipoise.data.columns import Levels
from equipoise.data.features import MISSING
from equipoise.data.study import Study
from equipoise.data.table import Table
from equipoise.regression import solve
from equipoise.run import Run

# From a subgroup's key and rows to a result and, with clusters, each cluster's part in its error,
# indexed by the table's cluster numbers.
Analyse = Callable[[str, Table], tuple[Result, Floats | None]]


@dataclass(frozen=True)
class SubgroupRows:
    key: str  # tells it from all of an analysis's other subgroups
    label: str
    table: Table


def analyse_subgroups(study: Study, analyse: Analyse, run: Run) -> list[Subgroups]:
    if not study.table.subgroups:
        return []
    # Imported here because it takes half a second, which other analyses should not pay.
    from statsmodels.stats.multitest import multipletests

    found = []
    for number, column in enumerate(study.table.subgroups):
        run.progress("subgroups", number / len(study.table.subgroups))
        levels, errors = zip(*(_analyse_level(level, analyse) for level in split(study, column)), strict=True)
        found.append(Subgroups(name=column.name, levels=list(levels), test=_wald_test(levels, errors)))
    if tests := [subgroups.test for subgroups in found if subgroups.test]:
        for test, adjusted in zip(
            tests, multipletests([test.p_value for test in tests], method="holm")[1], strict=True
        ):
            test.p_value_holm = float(adjusted)
    return found


def largest_smd(result: Result) -> float:
    return max((abs(row.smd_after or 0) for row in result.balance.covariates), default=0.0)


def split(study: Study, column: Levels) -> Iterator[SubgroupRows]:
    """The analysed rows by level, with those that lack one last."""
    codes = column.values[study.rows]
    for code in sorted(np.unique(codes).tolist(), key=lambda code: code < 0):
        table = replace(study.table.take(np.sort(study.rows[codes == code])), subgroups=[])
        yield SubgroupRows(f"{code} of {column.name}", column.labels[code] if code >= 0 else MISSING, table)


def _analyse_level(level: SubgroupRows, analyse: Analyse) -> tuple[Subgroup, Floats | None]:
    treated = int(level.table.treatment.values.sum())
    subgroup = Subgroup(level=level.label, n_treated=treated, n_control=len(level.table) - treated)
    try:
        result, cluster_errors = analyse(level.key, level.table)
    except EquipoiseError as error:
        return subgroup.model_copy(update={"error": error.problem}), None
    figures = {"asamd": result.balance.asamd.main.after, "max_smd": largest_smd(result)}
    return subgroup.model_copy(update={"effect": result.effect, "verdict": result.verdict, **figures}), cluster_errors


def _wald_test(levels: tuple[Subgroup, ...], errors: tuple[Floats | None, ...]) -> Heterogeneity | None:
    """Subgroups are independent, unless they share clusters."""
    answered = [
        (level.effect, error)
        for level, error in zip(levels, errors, strict=True)
        if level.effect and level.effect.z is not None
    ]
    if len(answered) < 2:
        return None
    estimates, ses = np.array([[effect.estimate, effect.se] for effect, _ in answered]).T
    correlation = np.eye(len(answered))
    if shared := [error for _, error in answered if error is not None]:
        width = max(map(len, shared))
        unit = np.array([np.pad(error, (0, width - len(error))) / np.linalg.norm(error) for error in shared])
        correlation = unit @ unit.T
    contrasts = np.diff(np.eye(len(answered)), axis=0)
    gaps = contrasts @ estimates
    statistic = float(gaps @ solve(contrasts @ (correlation * np.outer(ses, ses)) @ contrasts.T, gaps))
    p_value = float(chdtrc(len(gaps), statistic))
    return Heterogeneity(statistic=statistic, df=len(gaps), p_value=p_value, p_value_holm=p_value)

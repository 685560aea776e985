"""One analysis, from a data frame to a result. The service, the command line and simulations all call this."""

from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from api_schemas.errors import EquipoiseError
from api_schemas.result import Reason, Result
from api_schemas.spec import Spec
from equipoise.accounting import pair_table, row_table
from equipoise.adjustments.design import Neighbours
from equipoise.arrays import Floats
from equipoise.bootstrap import Draws, resample
from equipoise.core import Core, solve_core
from equipoise.data.column_names import ColumnNames
from equipoise.data.origin import Origin, without_excess
from equipoise.data.study import prepare
from equipoise.data.table import Frame, Table, read_table
from equipoise.description import describe
from equipoise.downloads import Downloads
from equipoise.run import Run
from equipoise.subgroups import analyse_subgroups, split

# A bootstrap's draws, of all rows under this key and of each subgroup under its own.
ALL_ROWS = ""
Drawn = dict[str, Draws]


@dataclass(frozen=True)
class Analysis:
    result: Result
    tables: dict[str, pl.DataFrame]  # the result's downloads


def analyse(frame: Frame, spec: Spec, run: Run, origin: Origin | None = None, drawn: Drawn | None = None) -> Analysis:
    """A bootstrap's draws are made here, unless they were `drawn` already."""
    origin = origin or Origin()
    with run.started() as run:
        with run.stage("read", 0, 0):
            table = read_table(frame, spec, run.limits)
        downloads = Downloads()
        result, core, _ = _analyse_table(table, spec, drawn or {}, downloads, run)
        with run.stage("rows", 0.99, 1):
            downloads.tables["rows"] = row_table(core.study, core.scores, core.design)
            if isinstance(core.design.structure, Neighbours):
                pairs = pair_table(core.study, core.scores, core.design.structure)
                if pairs is None:
                    message = (
                        "Tied scores give too many pairs to list. "
                        "Each row's matches are those of nearest score in `rows`."
                    )
                    result.notes.append(Reason(code="pairs_not_listed", message=message))
                else:
                    downloads.tables["pairs"] = pairs
    result.downloads = sorted(downloads.tables)
    result.provenance.data_sha256 = origin.sha256
    of_file = origin.notes_on(spec.columns(), ColumnNames(frame.collect_schema().names()))
    result.notes = without_excess(of_file + result.notes)
    result.provenance.seconds = {stage: round(seconds, 4) for stage, seconds in run.seconds.items()}
    return Analysis(result, downloads.tables)


def draw_bootstrap(frame: Frame, spec: Spec, numbers: range, run: Run) -> Drawn:
    """Some of the draws that `analyse` needs."""
    with run.started() as run:
        table = read_table(frame, spec, run.limits)
        # The first part also fits the analysis, so that one that cannot be done fails before its draws are made.
        study = solve_core(table, spec, run.quietly()).study if 0 in numbers else prepare(table, spec, run)
        drawn = {ALL_ROWS: resample(study, spec, numbers, run)}
        for subgroup in (level for column in table.subgroups for level in split(study, column)):
            # `analyse` meets the same error, and reports it.
            with suppress(EquipoiseError):
                drawn[subgroup.key] = resample(prepare(subgroup.table, spec, run.quietly()), spec, numbers, run)
    return drawn


def _analyse_table(
    table: Table, spec: Spec, drawn: Drawn, downloads: Downloads, run: Run
) -> tuple[Result, Core, Floats | None]:
    """The result, its core, and with clusters each cluster's part in the estimate's error."""
    repeats = 1 + len(spec.subgroups)
    fitted, resampled = 0.9 / repeats / (1 + (spec.bootstrap or 0)), 0.9 / repeats
    core = solve_core(table, spec, replace(run, progress=lambda stage, done: run.progress(stage, done * fitted)))
    result, cluster_errors = describe(core, spec, drawn.get(ALL_ROWS), downloads, run, (fitted, resampled))

    def analyse_part(key: str, part: Table) -> tuple[Result, Floats | None]:
        alone = spec.model_copy(update={"subgroups": []})
        its_draws = {ALL_ROWS: drawn[key]} if key in drawn else {}
        found, _, errors = _analyse_table(part, alone, its_draws, Downloads(), run.quietly())
        return found, errors

    if spec.subgroups:
        with run.stage("subgroups", resampled, 0.99) as splitting:
            result.subgroups = analyse_subgroups(core.study, analyse_part, splitting)
    return result, core, cluster_errors

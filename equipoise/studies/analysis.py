"""One analysis, from a data frame to a result. The service, the command line and simulations all call this."""

from contextlib import suppress
from typing import Any

from api_schemas.errors import EquipoiseError, listed
from api_schemas.result import Reason
from api_schemas.spec import Spec
from equipoise.data.cohort import make_cohort
from equipoise.data.column_names import ColumnNames, Frame
from equipoise.data.origin import Origin, without_excess
from equipoise.inference.bootstrap import Draws
from equipoise.pipeline import Analysis, infer_study
from equipoise.plan import Plan
from equipoise.results.assembly import Output, assemble
from equipoise.results.effects import in_order
from equipoise.runtime.allowance import Allowance
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads, start_threads
from equipoise.studies.bootstrap import resample
from equipoise.studies.remedies import analyse_with_gaps
from equipoise.studies.subgroups import analyse_subgroups, split
from equipoise.study import Study, read_study

# A bootstrap's draws, by subgroup and then by outcome. Those of all rows are under this key.
Drawn = dict[str, dict[str, Draws]]
ALL_ROWS = ""


def analyse(
    frame: Frame,
    spec: Spec,
    allowance: Allowance,
    origin: Origin | None = None,
    drawn: Drawn | None = None,
    classifier: Any = None,
) -> Output:
    """A bootstrap's draws are made here, unless they were `drawn` already."""
    plan, stages = Plan.of(spec, allowance.limits, classifier), Stages(allowance.on_progress)
    with start_threads(allowance.threads) as threads:
        with stages.stage("read", 0, 0):
            study, ids, notes = read_study(frame, spec, allowance.limits)
            cohorts = study.by_cohort(plan.drops_missing_outcomes)
        resampled = plan.bootstrap / (1 + plan.bootstrap) if not drawn else 0
        if resampled:
            with stages.stage("estimate", 0, resampled) as drawing:
                drawn = _draw(cohorts, plan, range(plan.bootstrap), threads, drawing)

        def analyse_rows(key: str, rows: Study, progress: Stages | None = None) -> Analysis:
            return analyse_with_gaps(rows, plan, (drawn or {}).get(key, {}), threads, progress or Stages())

        rest, share = stages.between(resampled, 1), 0.95 / (len(cohorts) + len(spec.subgroups))
        first = analyse_rows(ALL_ROWS, cohorts[0], rest.between(0, share))
        judged, names = list(first.effects), [outcome.name for outcome in study.outcomes]
        for number, cohort in enumerate(cohorts[1:], 1):
            other = analyse_rows(ALL_ROWS, cohort, rest.between(number * share, (number + 1) * share))
            judged += other.effects
            notes.append(_note_on_own_design(cohort, other))
        with rest.stage("diagnose", len(cohorts) * share, len(cohorts) * share):
            output = assemble(first, in_order(judged, names), spec, ids, threads)
        if spec.subgroups:
            with rest.stage("subgroups", len(cohorts) * share, 1) as splitting:
                output.result.subgroups = analyse_subgroups(cohorts, names, plan, analyse_rows, splitting)
    result, origin = output.result, origin or Origin()
    of_file = origin.notes_on(spec.columns(), ColumnNames(frame.collect_schema().names()))
    result.notes = without_excess(of_file + notes + result.notes)
    result.provenance.data_sha256 = origin.sha256
    result.provenance.seconds = {stage: round(seconds, 4) for stage, seconds in stages.seconds.items()}
    return output


def _note_on_own_design(cohort: Study, analysis: Analysis) -> Reason:
    names, rows = [outcome.name for outcome in cohort.outcomes], analysis.evidence.sample_summary.rows_analysed
    message = (
        f"The gaps in {listed(names)} are not the first outcome's, so dropping them gave another design, "
        f"of {rows:,} rows. The balance and the downloads shown are the first's."
    )
    return Reason(code="own_design", message=message)


def draw_bootstrap(frame: Frame, spec: Spec, numbers: range, allowance: Allowance) -> Drawn:
    """Some of the draws that `analyse` needs."""
    plan = Plan.of(spec, allowance.limits)
    with start_threads(allowance.threads) as threads:
        cohorts = read_study(frame, spec, allowance.limits)[0].by_cohort(plan.drops_missing_outcomes)
        return _draw(cohorts, plan, numbers, threads, Stages(allowance.on_progress))


def _draw(cohorts: list[Study], plan: Plan, numbers: range, threads: Threads, stages: Stages) -> Drawn:
    drawn: Drawn = {}

    def draw_for(key: str, study: Study) -> None:
        # The rows as they are come before the first draw, so that an analysis that cannot be done fails at once.
        if 0 in numbers:
            infer_study(study, plan, threads)
        cohort = make_cohort(study.columns, plan.cohort, threads)
        progress = stages if key == ALL_ROWS and study is cohorts[0] else Stages()
        drawn.setdefault(key, {}).update(resample(cohort, study.outcomes, plan, numbers, threads, progress))

    for study in cohorts:
        draw_for(ALL_ROWS, study)
    for column in range(len(cohorts[0].columns.subgroups)):
        for subgroup in split(cohorts, column, plan):
            for study in subgroup.studies:
                # `analyse` meets the same error, and reports it.
                with suppress(EquipoiseError):
                    draw_for(subgroup.key, study)
    return drawn

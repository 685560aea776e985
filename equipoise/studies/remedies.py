"""An analysis with its remedy for gaps. Where the data cannot settle which remedy is right, the others are tried."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from api_schemas.errors import EquipoiseError, listed
from api_schemas.result import Effect, Remedy
from api_schemas.spec import Missing
from equipoise.data.cohort import Cohort, make_cohort
from equipoise.diagnostics.finding import Finding
from equipoise.gaps.automatic import Gaps
from equipoise.gaps.fill_bias import FilledCovariates
from equipoise.inference.bootstrap import Draws
from equipoise.inference.estimates import Estimates
from equipoise.inference.pooling import pool
from equipoise.inference.repeats import Repeats
from equipoise.outcomes.outcome import Outcome
from equipoise.pipeline import Analysis, analyse_cohort, infer_study
from equipoise.plan import Plan
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads
from equipoise.studies.imputation import analyse_imputed, imputed_studies
from equipoise.study import Study

# Enough to see whether imputation disagrees, though not for a protocol.
TRIAL_IMPUTATIONS = 3
# Other remedies are tried where a fill could be off by so many standard errors.
NOTABLE_BIAS = 0.75
CLEAR_Z = 2.5


@dataclass(frozen=True)
class Doubt:
    columns: list[str]
    rivals: tuple[Missing, ...]
    advice: str


def analyse_with_gaps(
    study: Study, plan: Plan, draws: Mapping[str, Draws], threads: Threads, stages: Stages
) -> Analysis:
    """`draws` has any bootstrap's, by outcome."""
    missing = plan.cohort.missing
    has_gaps = any(column.missing.any() for column in study.columns.covariates.values())
    whole = cache(lambda: make_cohort(study.columns, plan.cohort, threads))
    if missing == "impute" and has_gaps:
        analysis = analyse_imputed(study, whole(), plan, threads, stages)
    else:
        analysis = analyse_cohort(study, plan, {name: Repeats(each) for name, each in draws.items()}, threads, stages)
    if not has_gaps or missing in ("drop", "error") or (missing == "auto" and not analysis.gaps):
        return analysis
    filled = cache(lambda: FilledCovariates(whole().sample))
    with stages.stage("remedies", 1, 1):
        for judged in analysis.effects:
            effect, outcome = judged.effect, next(each for each in study.outcomes if each.name == judged.effect.outcome)
            if gaps := analysis.gaps:
                doubts, cohort = _doubts_of_auto(gaps, analysis.evidence.cohort, outcome, effect.se), gaps.whole
            else:
                doubts, cohort = _doubts_of_one_remedy(filled(), _on_rows_of(whole(), outcome), effect.se), whole()
            for doubt in doubts:
                untried = [rival for rival in doubt.rivals if rival not in {each.missing for each in effect.remedies}]
                effect.remedies += _try_rivals(untried, Study(study.columns, [outcome]), cohort, plan, threads)
                if finding := _disagreement(effect, doubt, missing):
                    judged.findings.append(finding)
                    break
    return analysis


def _doubts_of_auto(gaps: Gaps, kept: Cohort, outcome: Outcome, se: float) -> Iterator[Doubt]:
    filled, of_whole = gaps.of_whole, _on_rows_of(gaps.whole, outcome)
    if telling := _matter(filled, of_whole, filled.following(of_whole, gaps.required + gaps.sporadic), se):
        advice = (
            "The gaps go with the outcome. If the outcome led to them, use 'impute'. If the missing value itself did, "
            "or something before the treatment, 'auto' is right."
        )
        yield Doubt(telling, ("indicator", "impute"), advice)
    as_levels = [name for name in filled.gaps if name not in {*gaps.required, *gaps.sporadic, *filled.structural}]
    if as_levels := _matter(filled, of_whole, as_levels, se):
        advice = (
            "The rows that have a value cannot stand for the rest, so a gap is a level of its own. That is right if an "
            "unrecorded value did not guide the treatment. If it did, use 'impute'."
        )
        yield Doubt(as_levels, ("drop", "impute"), advice)
    if sporadic := _matter(gaps.of_kept, _on_rows_of(kept, outcome), gaps.sporadic, se):
        advice = "The gaps were taken to be at random. If an unrecorded value guided nobody, use 'indicator'."
        yield Doubt(sporadic, ("drop",), advice)


def _doubts_of_one_remedy(filled: FilledCovariates, outcome: Outcome, se: float) -> Iterator[Doubt]:
    if columns := _matter(filled, outcome, [name for name in filled.gaps if name not in filled.structural], se):
        advice = (
            "'indicator' is right only if an unrecorded value did not guide the treatment, and 'impute' only if it did "
            "and its model holds. 'auto' needs neither, but fails if the outcome led to the gaps."
        )
        yield Doubt(columns, ("auto",), advice)


def _on_rows_of(cohort: Cohort, outcome: Outcome) -> Outcome:
    return outcome.take(cohort.ordered_by(outcome.column).rows)


def _matter(filled: FilledCovariates, outcome: Outcome, names: list[str], se: float) -> list[str]:
    """These columns, the emptiest first, if their fills together could move the estimate. Otherwise none."""
    names = sorted((name for name in names if name in filled.gaps), key=lambda name: -filled.gaps[name].sum())
    bias = filled.bias(outcome, names)
    return names if abs(bias.value) > max(NOTABLE_BIAS * se, 2 * bias.se) else []


def _try_rivals(rivals: list[Missing], study: Study, whole: Cohort, plan: Plan, threads: Threads) -> list[Remedy]:
    """Those that give an answer, for the study's one outcome."""
    found = []
    for rival in rivals:
        its_plan = replace(plan, cohort=replace(plan.cohort, missing=rival))
        studies = (
            islice(imputed_studies(study, whole, plan.cohort.seed), TRIAL_IMPUTATIONS) if rival == "impute" else [study]
        )
        with suppress(EquipoiseError):
            each: list[Estimates] = [
                one.means for rows in studies for one in infer_study(rows, its_plan, threads).values()
            ]
            difference = (pool(each) if len(each) > 1 else each[0]).contrast(whole.sample.arms.contrasts[:1])
            found.append(Remedy(missing=rival, estimate=difference.values[0], se=difference.se[0]))
    return found


def _disagreement(effect: Effect, doubt: Doubt, missing: str) -> Finding | None:
    """By over a standard error, and by more than their difference in precision explains (Hausman 1978)."""
    if all(
        abs(rival.estimate - effect.estimate) <= max(effect.se, CLEAR_Z * np.sqrt(abs(rival.se**2 - effect.se**2)))
        for rival in effect.remedies
    ):
        return None
    others = "".join(f", '{rival.missing}' {rival.estimate:.3g}" for rival in effect.remedies)
    message = (
        f"The estimate depends on what is done about the gaps in {listed(doubt.columns, 5)}, which the data cannot "
        f"settle: missing '{missing}' gives {effect.estimate:.3g}{others}. {doubt.advice}"
    )
    return Finding("caution", "remedies_disagree", message)

"""One cohort's way from columns to judged effects. Imputation, the bootstrap and subgroups are loops round it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from api_schemas.model_summary import ModelSummary
from api_schemas.result import Reason
from equipoise.data.cohort import Cohort, make_cohort
from equipoise.data.study_columns import StudyColumns
from equipoise.design.adjusting import make_design
from equipoise.design.design import Design
from equipoise.diagnostics.finding import Finding
from equipoise.diagnostics.overlap import require_overlap
from equipoise.diagnostics.prognosis import fit_prognosis
from equipoise.diagnostics.regression import TreatmentRegression
from equipoise.diagnostics.sensitivity import describe_sensitivity
from equipoise.diagnostics.verdict import design_findings, effect_findings
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence, diagnose
from equipoise.gaps.automatic import Gaps, handle_gaps
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.contrast import Contrast
from equipoise.inference.noise import describe_noise
from equipoise.inference.repeats import Inference, Repeats
from equipoise.outcomes.estimation import estimate_means
from equipoise.outcomes.outcome import Outcome
from equipoise.plan import Plan
from equipoise.propensity.learner import fit_scores
from equipoise.results.effects import JudgedEffect, describe_effect
from equipoise.results.rows import has_other_weights, note_on_ties
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads
from equipoise.study import Study


@dataclass(frozen=True)
class DesignedStudy:
    cohort: Cohort
    design: Design
    gaps: Gaps | None  # what `missing: auto` did, if there was anything to do


@dataclass(frozen=True)
class EstimatedOutcome:
    cohort: Cohort  # with tied rows in this outcome's order
    outcome: Outcome  # on the sample's rows
    means: ArmMeans
    model: ModelSummary | None


@dataclass(frozen=True)
class Analysis:
    evidence: DesignEvidence
    gaps: Gaps | None
    findings: list[Finding]  # on the design
    effects: list[JudgedEffect]
    first_outcome: EstimatedOutcome | None
    notes: list[Reason]


def analyse_cohort(
    study: Study, plan: Plan, repeats: Mapping[str, Repeats], threads: Threads, stages: Stages
) -> Analysis:
    """Design once; then estimate, infer and judge for each outcome. `repeats` are by outcome."""
    share = 1 / (1 + len(study.outcomes) * (1 if plan.estimation.model.is_flexible else 0.05))
    designed = design_study(study.columns, plan, threads, stages.between(0, share))
    design, gaps = designed.design, designed.gaps
    cohort = designed.cohort.ordered_by(study.outcomes[0].column) if study.outcomes else designed.cohort
    with stages.stage("diagnose", share, share):
        evidence = diagnose(cohort, design, gaps.by_regression if gaps else [], plan.estimation.model, threads)
        findings = design_findings(evidence)

    # Another thread may fit this one while the first outcome is estimated.
    cells = design.sample.predictors.values.size * bool(study.outcomes)
    regression = cache(threads.offer(lambda: TreatmentRegression(design.sample, design.sample.weight), cells))
    effects, first, reordered = [], None, []
    ends = np.linspace(share, 1, len(study.outcomes) + 1)
    for outcome, start, end in zip(study.outcomes, ends, ends[1:], strict=False):
        with stages.stage("estimate", start, end) as estimating:
            estimated = estimate_outcome(outcome, designed, plan, threads, estimating)
            its_repeats = repeats.get(outcome.name, Repeats())
            inference = its_repeats.applied_to(_infer(estimated, design, plan))
            effects += _judge(estimated, inference, evidence, findings + its_repeats.findings(), regression, plan.alpha)
        first = first or estimated
        reordered += [outcome.name] * has_other_weights(estimated.cohort, cohort, design)
    return Analysis(evidence, gaps, findings, effects, first, cohort.notes + note_on_ties(reordered))


def infer_study(study: Study, plan: Plan, threads: Threads) -> dict[str, Inference]:
    """By outcome, with no diagnostics: all that is needed of a further imputation or another remedy."""
    designed = design_study(study.columns, plan, threads, Stages())
    return {
        outcome.name: _infer(estimate_outcome(outcome, designed, plan, threads, Stages()), designed.design, plan)
        for outcome in study.outcomes
    }


def design_study(columns: StudyColumns, plan: Plan, threads: Threads, stages: Stages) -> DesignedStudy:
    """It is given no outcome."""
    with stages.stage("prepare", 0, 0.05):
        cohort, gaps = make_cohort(columns, plan.cohort, threads), None
        # A score that is provided has dealt with the gaps in its own way, for all rows.
        if plan.cohort.missing == "auto" and not columns.score:
            cohort, gaps = handle_gaps(cohort, plan.cohort, threads)
    with stages.stage("score", 0.05, 0.95) as scoring:
        scores = fit_scores(cohort.sample, plan.learner, threads, scoring)
    with stages.stage("adjust", 0.95, 1):
        design = make_design(cohort.sample, scores, plan.design)
        if plan.requires_overlap:
            require_overlap(design, cohort)
    return DesignedStudy(cohort, design, gaps)


def estimate_outcome(
    outcome: Outcome, designed: DesignedStudy, plan: Plan, threads: Threads, stages: Stages
) -> EstimatedOutcome:
    """Each arm's mean. `outcome` has the rows of the study's columns."""
    cohort = designed.cohort.ordered_by(outcome.column)
    outcome = outcome.take(cohort.rows)
    means, model = estimate_means(outcome, designed.design, cohort.outcome_predictors, plan.estimation, threads, stages)
    return EstimatedOutcome(cohort, outcome, designed.gaps.mended(means, outcome) if designed.gaps else means, model)


def _infer(estimated: EstimatedOutcome, design: Design, plan: Plan) -> Inference:
    estimates = design.structure.estimates(design, estimated.means, estimated.cohort.units)
    textbook = design.structure.textbook(design, estimated.means, estimates) if plan.reports_textbook else None
    return Inference(estimates, estimated.means.bias_allowance, textbook)


def _judge(
    estimated: EstimatedOutcome,
    inference: Inference,
    evidence: DesignEvidence,
    findings: list[Finding],
    on_all_rows: Callable[[], TreatmentRegression],
    alpha: float,
) -> list[JudgedEffect]:
    """An effect for each arm but the control."""
    cohort, outcome, means = estimated.cohort, estimated.outcome, estimated.means
    design, sample = evidence.design, evidence.design.sample
    of_treatment = (
        on_all_rows() if outcome.is_complete else TreatmentRegression(sample, sample.weight * outcome.observed)
    )
    regression = of_treatment.of_outcome(outcome.values)
    prognosis = fit_prognosis(cohort, outcome.values, outcome.observed)
    noise, judged = describe_noise(means, outcome.known, outcome.family.is_probability, sample.cluster), []
    for arm in range(sample.arms.control):
        contrast = Contrast(inference.means, noise, arm, alpha)
        effect = describe_effect(outcome, design, contrast, inference)
        effect.sensitivity = describe_sensitivity(effect, outcome, design, means, regression, alpha)
        own = effect_findings(evidence, EffectEvidence(cohort, outcome, means, contrast, effect, prognosis))
        judged.append(JudgedEffect(effect, contrast.difference, findings + own))
    return judged

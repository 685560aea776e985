"""One cohort's way from columns to judged effects. The bootstrap, subgroups and simulations are loops round it."""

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
from equipoise.diagnostics.regression import TreatmentRegression
from equipoise.diagnostics.sensitivity import describe_sensitivity
from equipoise.diagnostics.verdict import design_findings, effect_findings
from equipoise.diagnostics.verdict.evidence import DesignEvidence, EffectEvidence, diagnose
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.bootstrap import Draws
from equipoise.inference.estimates import Estimates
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
class EstimatedOutcome:
    cohort: Cohort  # with tied rows in this outcome's order
    outcome: Outcome  # on the sample's rows
    means: ArmMeans
    model: ModelSummary | None


@dataclass(frozen=True)
class Analysis:
    evidence: DesignEvidence
    findings: list[Finding]  # on the design
    effects: list[JudgedEffect]
    first_outcome: EstimatedOutcome | None
    notes: list[Reason]


def analyse_cohort(study: Study, plan: Plan, draws: Mapping[str, Draws], threads: Threads, stages: Stages) -> Analysis:
    """Design once; then estimate, infer and judge for each outcome. `draws` has any bootstrap's, by outcome."""
    designed = 1 / (1 + len(study.outcomes) * (1 if plan.estimation.model.degree > 1 else 0.05))
    cohort, design = design_study(study.columns, plan, threads, stages.between(0, designed))
    if study.outcomes:
        cohort = cohort.ordered_by(study.outcomes[0].column)
    with stages.stage("diagnose", designed, designed):
        evidence = diagnose(cohort, design, plan.estimation.model, threads)
        findings = design_findings(evidence)

    # Another thread may fit this one while the first outcome is estimated.
    cells = design.sample.predictors.values.size * bool(study.outcomes)
    regression = cache(threads.offer(lambda: TreatmentRegression(design.sample, design.sample.weight), cells))
    effects, first, reordered = [], None, []
    ends = np.linspace(designed, 1, len(study.outcomes) + 1)
    for outcome, start, end in zip(study.outcomes, ends, ends[1:], strict=False):
        with stages.stage("estimate", start, end) as estimating:
            estimated = estimate_outcome(outcome, cohort, design, plan, threads, estimating)
            its_draws = draws.get(outcome.name, Draws())
            estimates = _infer(estimated, design, its_draws, plan.bootstrap)
            effects += _judge(estimated, estimates, evidence, findings + its_draws.findings(), regression, plan.alpha)
        first = first or estimated
        reordered += [outcome.name] * has_other_weights(estimated.cohort, cohort, design)
    return Analysis(evidence, findings, effects, first, cohort.notes + note_on_ties(reordered))


def design_study(columns: StudyColumns, plan: Plan, threads: Threads, stages: Stages) -> tuple[Cohort, Design]:
    """It is given no outcome."""
    with stages.stage("prepare", 0, 0.05):
        cohort = make_cohort(columns, plan.cohort, threads)
    with stages.stage("score", 0.05, 0.95) as scoring:
        scores = fit_scores(cohort.sample, plan.learner, threads, scoring)
    with stages.stage("adjust", 0.95, 1):
        design = make_design(cohort.sample, scores, plan.design)
        if plan.requires_overlap:
            require_overlap(design)
    return cohort, design


def estimate_outcome(
    outcome: Outcome, cohort: Cohort, design: Design, plan: Plan, threads: Threads, stages: Stages
) -> EstimatedOutcome:
    """Each arm's mean. `outcome` has the rows of the study's columns."""
    cohort = cohort.ordered_by(outcome.column)
    outcome = outcome.take(cohort.rows)
    means, model = estimate_means(outcome, design, cohort.outcome_predictors, plan.estimation, threads, stages)
    return EstimatedOutcome(cohort, outcome, means, model)


def _infer(estimated: EstimatedOutcome, design: Design, draws: Draws, bootstrap: int) -> Estimates:
    estimates = design.structure.estimates(design, estimated.means, estimated.cohort.units)
    if bootstrap:
        estimates = draws.applied_to(estimates, bootstrap)
    return estimates.allowing_for(estimated.means.bias_allowance)


def _judge(
    estimated: EstimatedOutcome,
    estimates: Estimates,
    evidence: DesignEvidence,
    findings: list[Finding],
    on_all_rows: Callable[[], TreatmentRegression],
    alpha: float,
) -> list[JudgedEffect]:
    """An effect for each arm but the control."""
    outcome, design, sample = estimated.outcome, evidence.design, evidence.design.sample
    of_treatment = (
        on_all_rows() if outcome.is_complete else TreatmentRegression(sample, sample.weight * outcome.observed)
    )
    regression, judged = of_treatment.of_outcome(outcome.values), []
    for arm in range(sample.arms.control):
        effect, contrast = describe_effect(outcome, design, estimates, arm, alpha)
        effect.sensitivity = describe_sensitivity(effect, outcome, design, estimated.means, regression, alpha)
        own = effect_findings(evidence, EffectEvidence(outcome, effect, regression))
        judged.append(JudgedEffect(effect, contrast, findings + own))
    return judged

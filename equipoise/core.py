"""The steps of an analysis that lead to its number: prepare, score, adjust, estimate."""

from dataclasses import dataclass

from api_schemas.spec import Spec
from equipoise.adjustments import adjust
from equipoise.adjustments.design import Design
from equipoise.data.study import Study, prepare
from equipoise.data.table import Table
from equipoise.diagnostics.overlap import require_overlap
from equipoise.effects.means import Means, arm_means
from equipoise.effects.outcome_fit import OutcomeFit, fit_linear
from equipoise.learners import fit_scores
from equipoise.run import Run
from equipoise.scores import Scores


@dataclass(frozen=True)
class Core:
    study: Study
    scores: Scores
    design: Design
    outcome_fit: OutcomeFit | None
    means: Means | None


def solve_core(table: Table, spec: Spec, run: Run) -> Core:
    with run.stage("prepare", 0, 0.05):
        study = prepare(table, spec, run)
    sample, outcome = study.sample, study.outcome
    scored = 0.5 if spec.outcome_model == "auto" else 0.9
    with run.stage("score", 0.05, scored) as scoring:
        scores = fit_scores(sample, spec, scoring)
    with run.stage("adjust", scored, scored + 0.05):
        design = adjust(sample, scores, spec)
        if spec.method == "auto":
            require_overlap(sample, scores, design, spec)
    if outcome is None:
        return Core(study, scores, design, None, None)
    with run.stage("estimate", scored + 0.05, 1) as estimating:
        fit = None
        if spec.outcome_model == "linear":
            fit = fit_linear(sample, outcome)
        elif spec.outcome_model == "auto":
            # Imported here so that other analyses do not wait for XGBoost to load.
            from equipoise.effects.outcome_stack import fit_stack

            fit = fit_stack(sample, outcome, spec.seed, estimating)
        lean_on_model = spec.method == spec.outcome_model == "auto"
        return Core(study, scores, design, fit, arm_means(sample, outcome.values, design, fit, lean_on_model))

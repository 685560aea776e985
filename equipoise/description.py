"""From an analysis's core to its result: the standard error, the diagnostics and the verdict."""

from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from api_schemas.model_summary import Coefficient, ModelSummary
from api_schemas.result import DesignSummary, Effect, Provenance, Reason, Result, Sensitivity, Stratum
from api_schemas.spec import Spec
from equipoise.accounting import account
from equipoise.adjustments.design import Design, MatchedSets, Neighbours, Strata
from equipoise.arrays import Floats, totals
from equipoise.bootstrap import Draws, bootstrap_uncertainty, resample
from equipoise.core import Core
from equipoise.diagnostics.balance import describe_balance, percent_bias_reduction
from equipoise.diagnostics.differences import standardised_differences
from equipoise.diagnostics.distributions import ArmShares
from equipoise.diagnostics.linear_view import LinearView, linear_view
from equipoise.diagnostics.overlap import area_under_curve, describe_overlap
from equipoise.diagnostics.rosenbaum import rosenbaum_bounds
from equipoise.diagnostics.sensitivity import e_value, robustness
from equipoise.diagnostics.verdict import Evidence, judge
from equipoise.downloads import Downloads
from equipoise.effects.inference import describe_effect
from equipoise.effects.strata import strata_table
from equipoise.effects.variance import uncertainty
from equipoise.run import Run

LIBRARIES = ("equipoise", "numpy", "scipy", "polars", "numba", "scikit-learn")


def describe(
    core: Core, spec: Spec, draws: Draws | None, downloads: Downloads, run: Run, span: tuple[float, float]
) -> tuple[Result, Floats | None]:
    """The result, and with clusters each cluster's part in the estimate's error. `span` is its share of progress."""
    study, scores, design, sample = core.study, core.scores, core.design, core.study.sample
    shares = ArmShares(sample, design.weights)
    # These need one thread each, and go on beside the estimate and the balance.
    cells, capped = sample.covariates.values.size, core.means.capped if core.means else 0
    get_view = run.offer(lambda: linear_view(sample, study.outcome.values) if study.outcome else None, cells)
    get_overlap = run.offer(lambda: describe_overlap(sample, study.rows, scores, design, shares, capped), cells)
    get_accounts = run.offer(lambda: account(study, design, spec.estimand), cells)
    get_strata = run.offer(lambda: _strata(core, downloads), cells)
    get_model = run.offer(lambda: _model(core, downloads), cells)
    with run.stage("estimate", *span) as estimating:
        effect, warnings, cluster_errors = _effect(core, spec, draws, estimating)
    with run.stage("diagnose", span[1], span[1]):
        differences = standardised_differences(sample, design.weights, spec.estimand, run)
        balance = describe_balance(sample, design, differences, shares, spec, downloads, run)
        view, overlap, accounts, layout = get_view(), get_overlap(), get_accounts(), _layout(design, spec)
        warnings = scores.warnings + warnings
        evidence = Evidence(spec, study, design, layout, differences, overlap, accounts, effect, view, warnings)
        result = Result(
            effect=effect,
            verdict=judge(evidence),
            percent_bias_reduction=percent_bias_reduction(sample, scores.values, design),
            design=layout,
            strata=get_strata(),
            balance=balance,
            overlap=overlap,
            sample=accounts,
            model=get_model(),
            outcome_model=core.outcome_fit and core.outcome_fit.summary,
            sensitivity=None,
            subgroups=[],
            notes=study.notes,
            downloads=[],
            provenance=Provenance(spec=spec, data_sha256=None, versions=_versions(), seconds={}),
        )
    if study.outcome and effect:
        with run.stage("sensitivity", span[1], span[1]):
            result.sensitivity = _sensitivity(core, study.outcome.values, effect, view, spec)
    return result, cluster_errors


def _effect(core: Core, spec: Spec, draws: Draws | None, run: Run) -> tuple[Effect | None, list[Reason], Floats | None]:
    study, failures, cluster_errors = core.study, list[Reason](), None
    if not (study.outcome and core.means):
        return None, [], None
    error = uncertainty(study.sample, core.scores, core.design, core.means, spec.estimand)
    if spec.bootstrap:
        draws = draws or resample(study, spec, range(spec.bootstrap), run)
        error, failures = bootstrap_uncertainty(draws, spec.bootstrap, error)
    if study.table.cluster and error.influence is not None:
        cluster_errors = totals(study.table.cluster.values[study.rows].astype(np.intp), error.influence)
    return describe_effect(study.sample, study.outcome, core.means, error, spec), failures, cluster_errors


def _sensitivity(core: Core, y: Floats, effect: Effect, view: LinearView | None, spec: Spec) -> Sensitivity:
    sample, design = core.study.sample, core.design
    rosenbaum = None
    # The bounds take the sets to be independent, and their rows to count alike.
    simple = sample.cluster is None and not sample.is_weighted
    if isinstance(design.structure, MatchedSets) and design.sets is not None and simple:
        adjusted = y - core.outcome_fit.predictions.mean(axis=0) if core.outcome_fit else y
        rosenbaum = rosenbaum_bounds(sample, design.sets, design.target, adjusted, spec.alpha)
    return Sensitivity(
        e_value=e_value(effect, float(y.std(ddof=1))), rosenbaum=rosenbaum, robustness=view and robustness(effect, view)
    )


def _layout(design: Design, spec: Spec) -> DesignSummary:
    structure = design.structure
    layout = DesignSummary(adjustment=spec.adjustment, trim_bounds=design.trim_bounds)
    count = None if design.sets is None else int(design.sets.max()) + 1
    if isinstance(structure, Strata):
        layout.strata_requested, layout.strata_used = structure.requested, count
    elif isinstance(structure, MatchedSets | Neighbours):
        layout.matched_sets, layout.total_distance = count, structure.distance
    return layout


def _strata(core: Core, downloads: Downloads) -> list[Stratum]:
    if not isinstance(core.design.structure, Strata) or core.design.sets is None:
        return []
    table = strata_table(core.study.sample, core.scores.values, core.design, core.design.sets, core.means)
    return [Stratum(**row) for row in downloads.shown("strata", table, table["share"].to_numpy())]


def _model(core: Core, downloads: Downloads) -> ModelSummary:
    summary = core.scores.summary.model_copy(update={"auc": area_under_curve(core.study.sample, core.scores)})
    if summary.coefficients:
        table = pl.DataFrame([dict(row) for row in summary.coefficients], infer_schema_length=None)
        strength = np.array([abs(row.estimate or 0) / (row.se or np.inf) for row in summary.coefficients])
        summary.coefficients = [Coefficient(**row) for row in downloads.shown("coefficients", table, strength)]
    return summary


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}

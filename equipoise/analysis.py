"""One analysis, from a data frame to a result. The service, the command line and simulations all call this."""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from api_schemas.model_summary import Coefficient, ModelSummary
from api_schemas.result import DesignSummary, Effect, Provenance, Reason, Result, Sensitivity, Stratum
from api_schemas.spec import Spec
from equipoise.accounting import account, pair_table, row_table
from equipoise.adjustments.design import Design, MatchedSets, Neighbours, Strata
from equipoise.arrays import Floats, totals
from equipoise.bootstrap import bootstrap
from equipoise.core import Core, solve_core
from equipoise.data.table import Frame, Table, read_table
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
from equipoise.run import Run, single_threaded_blas
from equipoise.subgroups import analyse_subgroups

LIBRARIES = ("equipoise", "numpy", "scipy", "polars", "numba", "scikit-learn")


@dataclass(frozen=True)
class Analysis:
    result: Result
    tables: dict[str, pl.DataFrame]  # the result's downloads


def analyse(frame: Frame, spec: Spec, run: Run, data_sha256: str | None = None) -> Analysis:
    run = replace(run, seconds={})
    with single_threaded_blas():
        with run.stage("read", 0, 0):
            table = read_table(frame, spec, run.limits)
        downloads = Downloads()
        result, core, _ = _analyse_table(table, spec, downloads, run)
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
    result.provenance.data_sha256 = data_sha256
    result.provenance.seconds = {stage: round(seconds, 4) for stage, seconds in run.seconds.items()}
    return Analysis(result, downloads.tables)


def _analyse_table(table: Table, spec: Spec, downloads: Downloads, run: Run) -> tuple[Result, Core, Floats | None]:
    """The result, its core, and with clusters each cluster's part in the estimate's error."""
    repeats = 1 + len(spec.subgroups)
    fitted, resampled = 0.9 / repeats / (1 + (spec.bootstrap or 0)), 0.9 / repeats
    core = solve_core(table, spec, replace(run, progress=lambda stage, done: run.progress(stage, done * fitted)))
    study, scores, design, sample = core.study, core.scores, core.design, core.study.sample

    effect = view = sensitivity = cluster_errors = None
    warnings = list(scores.warnings)
    if study.outcome and core.means:
        with run.stage("estimate", fitted, resampled) as estimating:
            error = uncertainty(sample, scores, design, core.means, spec.estimand)
            if spec.bootstrap:
                error, failures = bootstrap(study, spec, error, estimating)
                warnings += failures
            effect = describe_effect(sample, study.outcome, core.means, error, spec)
            if table.cluster and error.influence is not None:
                cluster_errors = totals(table.cluster.values[study.rows].astype(np.intp), error.influence)
        with run.stage("sensitivity", resampled, resampled):
            view = linear_view(sample, study.outcome.values)
            sensitivity = _sensitivity(core, study.outcome.values, effect, view, spec)

    with run.stage("diagnose", resampled, resampled):
        differences = standardised_differences(sample, design.weights, spec.estimand, run)
        shares = ArmShares(sample, design.weights)
        overlap = describe_overlap(sample, study.rows, scores, design, shares, core.means.capped if core.means else 0)
        accounts, layout = account(study, design, spec.estimand), _layout(design, spec)
        evidence = Evidence(spec, study, design, layout, differences, overlap, accounts, effect, view, warnings)
        result = Result(
            effect=effect,
            verdict=judge(evidence),
            percent_bias_reduction=percent_bias_reduction(sample, scores.values, design),
            design=layout,
            strata=_strata(core, downloads),
            balance=describe_balance(sample, design, differences, shares, spec, downloads, run),
            overlap=overlap,
            sample=accounts,
            model=_model(core, downloads),
            outcome_model=core.outcome_fit and core.outcome_fit.summary,
            sensitivity=sensitivity,
            subgroups=[],
            notes=study.notes,
            downloads=[],
            provenance=Provenance(spec=spec, data_sha256=None, versions=_versions(), seconds={}),
        )

    def analyse_part(part: Table) -> tuple[Result, Floats | None]:
        alone = spec.model_copy(update={"subgroups": []})
        found, _, errors = _analyse_table(replace(part, subgroups=[]), alone, Downloads(), run.quietly())
        return found, errors

    if spec.subgroups:
        with run.stage("subgroups", resampled, 0.99) as splitting:
            result.subgroups = analyse_subgroups(study, analyse_part, splitting)
    return result, core, cluster_errors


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

"""The result of an analysis, and the tables beside it."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

import numpy as np
import polars as pl

from api_schemas.model_summary import Coefficient, ModelSummary
from api_schemas.result import Provenance, Reason, Result, Stratum
from api_schemas.spec import Spec
from equipoise.design.design import Design
from equipoise.diagnostics.overlap import area_under_curve, percent_bias_reduction
from equipoise.diagnostics.verdict import judge
from equipoise.pipeline import Analysis
from equipoise.results.balance import describe_balance
from equipoise.results.downloads import Downloads
from equipoise.results.effects import JudgedEffect, judge_together
from equipoise.results.rows import has_too_many_pairs, pair_table, row_table
from equipoise.results.strata import effects_by_stratum, strata_table
from equipoise.runtime.threads import Threads

LIBRARIES = ("equipoise", "numpy", "scipy", "polars", "numba", "scikit-learn")
PAIRS_NOT_LISTED = Reason(
    code="pairs_not_listed",
    message="Tied scores give too many pairs to list. Each row's matches are those of nearest score in `rows`.",
)


@dataclass(frozen=True)
class Output:
    result: Result
    tables: dict[str, pl.DataFrame]  # the downloads that must be stored


def assemble(
    analysis: Analysis, judged: list[JudgedEffect], spec: Spec, ids: pl.Series | None, threads: Threads
) -> Output:
    """`analysis` is that of the first outcome, and `judged` has every outcome's effects."""
    evidence, first, downloads = analysis.evidence, analysis.first_outcome, Downloads()
    cohort, design = evidence.cohort, evidence.design
    # These need one thread each, and go on beside the balance table.
    cells = design.sample.covariates.values.size
    strata = threads.offer(lambda: _strata(analysis, downloads), cells)
    model = threads.offer(lambda: _score_model(design, downloads), cells)
    rows = threads.offer(lambda: row_table(cohort, design, ids), cells)
    effects, verdict = judge_together(judged, spec.alpha) if judged else ([], judge(analysis.findings))
    clipped = max(evidence.overlap.scores_clipped, first.means.capped_rows if first else 0)
    result = Result(
        effect=effects[0] if effects else None,
        effects=effects,
        verdict=verdict,
        percent_bias_reduction=percent_bias_reduction(design),
        design=evidence.design_summary,
        balance=describe_balance(evidence, spec.covariates, spec.alpha, downloads, threads),
        strata=strata(),
        overlap=evidence.overlap.model_copy(update={"scores_clipped": clipped}),
        sample=evidence.sample_summary,
        model=model(),
        outcome_model=first.model if first else None,
        sensitivity=effects[0].sensitivity if effects else None,
        subgroups=[],
        notes=analysis.notes + [PAIRS_NOT_LISTED] * has_too_many_pairs(design),
        downloads=[],
        provenance=Provenance(spec=spec, data_sha256=None, versions=_versions(), seconds={}),
    )
    downloads.tables["rows"] = rows()
    if design.structure.pair_count() and not has_too_many_pairs(design):
        downloads.tables["pairs"] = pair_table(cohort, design, ids)
    result.downloads = sorted([*downloads.tables, "data"])
    return Output(result, downloads.tables)


def _strata(analysis: Analysis, downloads: Downloads) -> list[Stratum]:
    design, first = analysis.evidence.design, analysis.first_outcome
    if design.strata is None:
        return []
    table = strata_table(design, design.strata)
    if first:
        table = table.hstack(effects_by_stratum(design, design.strata, first.outcome, first.means))
    return [Stratum(**row) for row in downloads.shown("strata", table, table["share"].to_numpy())]


def _score_model(design: Design, downloads: Downloads) -> ModelSummary:
    summary = design.scores.summary.model_copy(update={"auc": area_under_curve(design.sample, design.scores)})
    if summary.coefficients:
        table = pl.DataFrame([dict(row) for row in summary.coefficients], infer_schema_length=None)
        strength = np.array([abs(row.estimate or 0) / (row.se or np.inf) for row in summary.coefficients])
        summary.coefficients = [Coefficient(**row) for row in downloads.shown("coefficients", table, strength)]
    return summary


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}

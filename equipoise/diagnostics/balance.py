"""The balance table, before and after adjustment."""

from typing import Literal

import numpy as np
import polars as pl

from api_schemas.balance import Balance, Distribution, Histogram
from api_schemas.spec import Spec
from equipoise.adjustments.design import Design, Strata
from equipoise.arrays import Floats
from equipoise.data.features import Term
from equipoise.data.sample import Sample
from equipoise.diagnostics.arm_tests import tests_before, tests_in_strata
from equipoise.diagnostics.differences import NO_VARIANCE, Differences
from equipoise.diagnostics.distributions import ArmShares
from equipoise.downloads import Downloads
from equipoise.run import Run

MAX_DISTRIBUTIONS = 24
DENOMINATORS: dict[str, Literal["treated", "control"]] = {"att": "treated", "atc": "control"}


def describe_balance(
    sample: Sample,
    design: Design,
    differences: Differences,
    shares: ArmShares,
    spec: Spec,
    downloads: Downloads,
    run: Run,
) -> Balance:
    x, terms = sample.covariates.values, sample.covariates.terms
    continuous = [column for column, term in enumerate(terms) if not term.binary]
    comparisons = run.map_columns(lambda column: shares.compare(x[:, column]), continuous, len(x))
    compared = dict(zip(continuous, comparisons, strict=True))
    table = _covariate_table(sample, differences, {column: ks for column, (ks, _) in compared.items()})
    imbalance = np.abs(differences.after[0, 1:])
    plotted = sorted(sorted(continuous, key=lambda column: -imbalance[column])[:MAX_DISTRIBUTIONS])

    stratum_tests, p_values = [], np.empty(0)
    if isinstance(design.structure, Strata) and design.sets is not None:
        tests = _in_spec_order(tests_in_strata(sample, design.sets, run), spec, "stratum")
        p_values = tests["p_value"].to_numpy()
        stratum_tests = downloads.shown("stratum_tests", tests, 1 - p_values)
    table = _in_spec_order(table, spec)
    return Balance.model_validate(
        {
            "denominator": DENOMINATORS.get(spec.estimand, "pooled"),
            "covariates": downloads.shown("balance", table, np.abs(table["smd_after"].to_numpy())),
            "asamd": differences.asamd(),
            "stratum_tests": stratum_tests,
            "stratum_tests_run": int(np.isfinite(p_values).sum()),
            "stratum_tests_significant": int((p_values < spec.alpha).sum()),
            "distributions": [_distribution(terms[column], compared[column][1]) for column in plotted],
        }
    )


def percent_bias_reduction(sample: Sample, scores: Floats, design: Design) -> float | None:
    """Godfrey (2021), equations 1.4 to 1.6."""
    before, after = sample.difference(scores, sample.weight), sample.difference(scores, design.weights)
    return float(100 * (1 - after / before)) if abs(before) > 1e-12 else None


def _covariate_table(sample: Sample, differences: Differences, ks: dict[int, Floats]) -> pl.DataFrame:
    terms = sample.covariates.terms
    before, after, spread = (matrix[0, 1:] for matrix in (differences.before, differences.after, differences.spread))
    binary = np.array([term.binary for term in terms])
    # For two values the KS distance is the difference in proportions.
    ranges = [np.ptp(sample.covariates.values[:, column]) if term.binary else 1 for column, term in enumerate(terms)]
    distances = np.abs([before, after]) * spread / ranges
    for column, pair in ks.items():
        distances[:, column] = pair

    def ratio(variances: Floats) -> Floats:
        return np.where(binary | (variances[1] < NO_VARIANCE), np.nan, variances[0] / variances[1])

    with np.errstate(divide="ignore", invalid="ignore"):
        figures = {
            "smd_before": np.where(spread > 0, before, np.nan),
            "smd_after": np.where(spread > 0, after, np.nan),
            "percent_bias_reduction": np.where(np.abs(before) > 1e-12, 100 * (1 - np.abs(after / before)), np.nan),
            "variance_ratio_before": ratio(differences.variances_before),
            "variance_ratio_after": ratio(differences.variances_after),
            "ks_before": distances[0],
            "ks_after": distances[1],
        }
    tests = tests_before(sample, differences)
    test_before = tests.drop("stratum", "name", "level").to_struct("test_before")
    return tests.select("name", "level").hstack(pl.DataFrame(figures, nan_to_null=True)).hstack([test_before])


def _in_spec_order(table: pl.DataFrame, spec: Spec, group: str | None = None) -> pl.DataFrame:
    position = {name: index for index, name in enumerate(spec.covariates)}
    keys = [np.array([position[name] for name in table["name"].to_list()])]
    return table[np.lexsort(keys + ([table[group].to_numpy()] if group else []))]


def _distribution(term: Term, histogram: Histogram) -> Distribution:
    edges = [term.original(edge) for edge in histogram.edges]
    return Distribution(name=term.name, **histogram.model_dump(exclude={"edges"}), edges=edges)

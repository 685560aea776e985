"""The balance table, before and after adjustment."""

import numpy as np
import polars as pl

from api_schemas.balance import Balance, Distribution, Histogram
from equipoise.data.features import Term
from equipoise.data.sample import Sample
from equipoise.design.estimands import CONTROL, TREATED
from equipoise.diagnostics.arm_tests import tests_before, tests_in_strata
from equipoise.diagnostics.differences import NO_VARIANCE, Differences
from equipoise.diagnostics.verdict.evidence import DesignEvidence
from equipoise.numerics.arrays import Floats
from equipoise.results.downloads import Downloads
from equipoise.runtime.threads import Threads

MAX_DISTRIBUTIONS = 24
DENOMINATORS = {None: "pooled", TREATED: "treated", CONTROL: "control"}


def describe_balance(
    evidence: DesignEvidence, covariates: list[str], alpha: float, downloads: Downloads, threads: Threads
) -> Balance:
    """With its rows in the order of `covariates`."""
    design, differences, sample = evidence.design, evidence.differences, evidence.design.sample
    terms, compared = sample.covariates.terms, evidence.distributions
    table = _covariate_table(sample, differences, {column: ks for column, (ks, _) in compared.items()})
    gaps = {name: column.gaps.mean() for name, column in evidence.cohort.columns.covariates.items()}
    table = table.insert_column(2, pl.Series("share_missing", [gaps[term.name] for term in terms]))
    imbalance = np.abs(differences.after[0, 1:])
    plotted = sorted(sorted(compared, key=lambda column: -imbalance[column])[:MAX_DISTRIBUTIONS])

    stratum_tests, p_values = [], np.empty(0)
    if design.strata is not None:
        tests = _in_spec_order(tests_in_strata(sample, design.strata, threads), covariates, "stratum")
        p_values = tests["p_value"].to_numpy()
        stratum_tests = downloads.shown("stratum_tests", tests, 1 - p_values)
    table = _in_spec_order(table, covariates)
    return Balance.model_validate(
        {
            "denominator": DENOMINATORS[design.population.arm],
            "covariates": downloads.shown("balance", table, np.abs(table["smd_after"].to_numpy())),
            "asamd": differences.asamd(),
            "stratum_tests": stratum_tests,
            "stratum_tests_run": int(np.isfinite(p_values).sum()),
            "stratum_tests_significant": int((p_values < alpha).sum()),
            "distributions": [_distribution(terms[column], compared[column][1]) for column in plotted],
        }
    )


def _covariate_table(sample: Sample, differences: Differences, ks: dict[int, Floats]) -> pl.DataFrame:
    terms = sample.covariates.terms
    before, after, spread = (matrix[0, 1:] for matrix in (differences.before, differences.after, differences.spread))
    binary = np.array([term.binary for term in terms])
    # For two values the KS distance is the difference in proportions.
    ranges = [
        np.ptp(sample.covariates.values[:, column]) if term.binary else np.nan for column, term in enumerate(terms)
    ]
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


def _in_spec_order(table: pl.DataFrame, covariates: list[str], group: str | None = None) -> pl.DataFrame:
    position = {name: index for index, name in enumerate(covariates)}
    keys = [np.array([position[name] for name in table["name"].to_list()])]
    return table[np.lexsort(keys + ([table[group].to_numpy()] if group else []))]


def _distribution(term: Term, histogram: Histogram) -> Distribution:
    edges = term.unstandardised(np.array(histogram.edges)).tolist()
    return Distribution(name=term.name, **histogram.model_dump(exclude={"edges"}), edges=edges)

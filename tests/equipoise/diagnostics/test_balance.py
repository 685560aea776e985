"""Balance against direct computation and SciPy."""

from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from equipoise import estimate
from tests.support.data import QUESTION, linear, mixed

LOGISTIC = QUESTION | {"method": "logistic", "strata": 5}


@pytest.mark.parametrize("seed", range(6))
def test_ks_is_exact(seed):
    n = [50, 3_000, 40_000][seed % 3]
    frame = linear(n, seed).with_columns(x2=(3 * pl.col("x2")).exp(), x3=pl.col("x3").round(1))
    result = estimate(frame, **LOGISTIC)
    z, weight = frame["z"].to_numpy(), result.table()["weight"].to_numpy()
    signed = np.where(z, weight / weight[z == 1].sum(), -weight / weight[z == 0].sum())
    for row in result.balance.covariates:
        x = frame[row.name].to_numpy()
        assert row.ks_before == pytest.approx(stats.ks_2samp(x[z == 1], x[z == 0], method="asymp").statistic, abs=1e-12)
        gaps = np.cumsum(np.bincount(np.unique(x, return_inverse=True)[1], signed))
        assert row.ks_after == pytest.approx(np.abs(gaps).max(), abs=1e-12)
    assert result.model.auc == pytest.approx(roc_auc_score(z, result.table()["score"]))


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_asamd_against_explicit_product_columns(estimand):
    frame = mixed().with_columns(linear()["x4"])
    result = estimate(frame, **LOGISTIC, estimand=estimand)
    z, weight = frame["z"].to_numpy() == 1, result.table()["weight"].to_numpy()
    columns = [(name, stats.zscore(frame[name].to_numpy())) for name in ("x1", "x2", "x4")]
    columns += [("x3", stats.zscore(1.0 * (frame["x3"] == level).to_numpy())) for level in ("low", "mid", "high")]

    def smd(x, ddof=1):
        variances = [x[z].var(ddof=ddof)] + [x[~z].var(ddof=ddof)] * (estimand == "ate")
        return (
            abs(np.average(x[z], weights=weight[z]) - np.average(x[~z], weights=weight[~z])) / np.mean(variances) ** 0.5
        )

    pairs = list(combinations_with_replacement(columns, 2))
    asamd = result.balance.asamd
    assert asamd.main.after == pytest.approx(np.mean([smd(x, name in ("x1", "x4")) for name, x in columns]))
    assert asamd.squares.after == pytest.approx(np.mean([smd(x * x) for name, x in columns if name in ("x1", "x4")]))
    assert asamd.interactions.after == pytest.approx(np.mean([smd(a[1] * b[1]) for a, b in pairs if a[0] != b[0]]))


def test_tests_within_strata():
    frame = mixed()
    result = estimate(frame, **LOGISTIC)
    second = frame.filter(result.table()["set"] == 2)
    tests = {test.name: test for test in result.balance.stratum_tests if test.stratum == 2}
    treated, control = (second.filter(z=z) for z in (1, 0))
    welch, pooled = (stats.ttest_ind(treated["x1"], control["x1"], equal_var=equal) for equal in (False, True))
    found = tests["x1"]
    assert (found.statistic, found.p_value, found.pooled_statistic, found.pooled_p_value) == pytest.approx(
        (*welch, *pooled)
    )
    p1, p0 = treated["x2"].mean(), control["x2"].mean()
    z = (p1 - p0) / np.sqrt(p1 * (1 - p1) / len(treated) + p0 * (1 - p0) / len(control))
    assert (tests["x2"].test, tests["x2"].statistic, tests["x2"].p_value) == (
        "z",
        pytest.approx(z),
        pytest.approx(2 * stats.norm.sf(abs(z))),
    )


def test_a_covariate_that_is_constant_in_a_stratum_has_no_test_there():
    result = estimate(mixed(), **LOGISTIC | {"covariates": ["x2"]})
    assert [test.statistic for test in result.balance.stratum_tests] == [None, None]


def test_no_bias_reduction_where_there_was_no_bias():
    frame = linear().with_columns(e=0.4)
    assert estimate(frame, **QUESTION, method="provided", score_column="e").percent_bias_reduction is None


def test_a_wide_table_with_many_strata_stays_under_a_megabyte():
    random = np.random.default_rng(0)
    names = [f"measurement_number_{number}" for number in range(1000)]
    frame = pl.DataFrame(random.standard_normal((2500, 1000)), names)
    frame = frame.with_columns(z=random.integers(2, size=2500), y=random.random(2500), e=random.random(2500))
    result = estimate(
        frame, treatment="z", outcome="y", covariates=names, method="provided", score_column="e", strata=400
    )
    assert len(result.model_dump_json()) < 1_000_000
    assert len(result.balance.covariates) == 1000
    assert result.table("stratum_tests").height == 1000 * result.design.strata_used
    assert result.table("strata")["share"].sum() == pytest.approx(1)

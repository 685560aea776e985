"""Gaps in covariates, against simulated truth and R's mice."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from equipoise import EquipoiseError, estimate
from equipoise.inference.estimates import Estimates
from equipoise.inference.pooling import pool
from tests.support.data import QUESTION, linear, mixed
from tests.support.situations import AIPW, LOGISTIC, SITUATIONS, WEIGHTING, three_columns_with_gaps

CLINIC = {"treatment": "z", "outcome": "y", "covariates": ["severity", "age", "female", "stage"]}
AT_RANDOM, MANY_SMALL = "40% of a confounder missing at random", "15 correlated confounders, each 6% missing"


def errors(label, draws, **spec):
    """Each draw's error and standard error, as two rows."""
    results = [SITUATIONS[label].analyse(draw, **spec) for draw in range(draws)]
    return np.array([[result.effect.estimate - truth, result.effect.se] for result, truth in results]).T


@pytest.mark.parametrize(
    ("label", "spec", "worse"),
    [
        (AT_RANDOM, AIPW, "indicator"),
        ("30% of a confounding category missing", WEIGHTING, "indicator"),
        ("Gaps in a curved confounder, where the effect is larger", AIPW | {"terms": [["dose", "dose"]]}, "drop"),
        ("A test that was not done guided nobody", AIPW, "impute"),
        ("A column that applies only to smokers", AIPW, None),
        (MANY_SMALL, AIPW, "indicator"),
    ],
)
def test_auto_is_unbiased_and_calibrated_where_another_remedy_is_not(label, spec, worse):
    found, reported = errors(label, 50, **spec)
    assert abs(found.mean()) < 3.5 * found.std() / np.sqrt(50)
    assert 0.75 < reported.mean() / found.std() < 1.4
    if worse:
        assert abs(errors(label, 4, **spec, missing=worse)[0].mean()) > 1.2 * found.std()


def test_many_small_gaps_cost_no_rows_and_little_precision():
    kept, dropped = (SITUATIONS[MANY_SMALL].analyse(0, **AIPW, missing=how)[0] for how in ("auto", "drop"))
    assert kept.sample.rows_analysed == 2500 and {each.fill for each in kept.sample.imputed} == {"regression"}
    assert kept.effect.se < 0.8 * dropped.effect.se


def test_rows_that_others_stand_for_are_accounted_for_and_leave_the_population_as_it_was():
    label = "Gaps in a curved confounder, where the effect is larger"
    result, age = (
        SITUATIONS[label].analyse(0, **WEIGHTING)[0],
        SITUATIONS[label].make(np.random.default_rng([16, 0]))[0]["age"],
    )
    rows, (left_out,) = result.table(), result.sample.dropped
    assert left_out.reason == "missing_confounder" and left_out.rows == (rows["weight"] == 0).sum() > 600
    assert result.sample.population_change is None and "complete_rows" in [note.code for note in result.notes]
    assert np.average(age, weights=rows["weight"]) == pytest.approx(age.mean(), abs=0.08)
    assert age[rows["weight"] > 0].mean() < age.mean() - 0.2


def test_complete_rows_do_not_stand_for_rows_that_none_is_like():
    frame = linear(3000).with_columns(x1=pl.when(pl.col("x3") < 0.7).then("x1"))
    result = estimate(frame, **QUESTION, **AIPW)
    assert result.sample.rows_analysed == 3000
    assert "remedies_disagree" in [reason.code for reason in result.verdict.reasons]


@pytest.mark.parametrize("missing", ["auto", "impute"])
def test_without_gaps_the_remedy_changes_nothing(missing):
    expected = estimate(linear(), **QUESTION, **LOGISTIC, missing="error")
    assert estimate(linear(), **QUESTION, **LOGISTIC, missing=missing).effect == expected.effect


def test_the_design_under_auto_owes_nothing_to_the_outcome():
    frame = three_columns_with_gaps()
    with_it, without = (estimate(frame, **CLINIC | LOGISTIC | {"outcome": outcome}) for outcome in ("y", None))
    assert with_it.table().equals(without.table()) and with_it.sample.dropped


def test_provided_scores_keep_all_their_rows():
    frame = three_columns_with_gaps().with_columns(e=0.4)
    assert estimate(frame, **CLINIC, method="provided", score_column="e").sample.rows_analysed == 1500


def test_the_bootstrap_repeats_the_remedy():
    plain, resampled = (SITUATIONS[AT_RANDOM].analyse(0, **AIPW, bootstrap=draws)[0].effect for draws in (None, 60))
    assert resampled.estimate == plain.estimate and resampled.se == pytest.approx(plain.se, rel=0.25)


def test_imputation_agrees_with_mice():
    """mice 3.19's defaults at 200 imputations, each analysed by AIPW in R. Both sides have Monte Carlo error."""
    effect = estimate(three_columns_with_gaps(), **CLINIC, **AIPW, missing="impute", imputations=60).effect
    assert effect.estimate == pytest.approx(-0.9588, abs=0.015)
    assert effect.textbook.se == pytest.approx(0.07037, rel=0.07)
    assert (effect.imputation.count, effect.imputation.missing_information) == (60, pytest.approx(0.279, abs=0.1))


@pytest.mark.parametrize(("complete_df", "df"), [(np.inf, 12.009058186), (30, 5.98147017908)])
def test_rubins_rules_agree_with_mices_pool_scalar(complete_df, df):
    figures = zip([1.2, 0.9, 1.5, 1.1, 1.35], [0.04, 0.05, 0.045, 0.06, 0.038], strict=True)
    pooled = pool(
        [Estimates(np.array([value, 0]), np.diag([noise, 0]), "influence", df=complete_df) for value, noise in figures]
    )
    assert (pooled.values[0], pooled.covariance[0, 0], pooled.df) == pytest.approx((1.21, 0.1102, df), rel=1e-9)


def test_imputations_grow_with_the_missing_information_and_ignore_the_rows_order():
    many = SITUATIONS["80% of a confounder missing at random"].analyse(0, **AIPW, missing="impute")[0].effect
    few, shuffled = (
        estimate(frame, **QUESTION, **LOGISTIC, missing="impute").effect
        for frame in (mixed(), mixed().sample(fraction=1, shuffle=True, seed=1))
    )
    assert few == shuffled and few.imputation.count == 10 and many.imputation.count > 30


@pytest.mark.parametrize("spec", [{"imputations": 5}, {"missing": "impute", "bootstrap": 20}])
def test_options_that_do_not_apply_are_refused(spec):
    with pytest.raises(EquipoiseError, match=r"impute|Rubin"):
        estimate(mixed(), **QUESTION, **spec)


def test_remedies_that_disagree_are_shown_as_they_would_come_out():
    label = "A confounder missing because of the outcome"
    result = SITUATIONS[label].analyse(0, **AIPW)[0]
    indicator, imputed = result.effect.remedies
    assert indicator.estimate == SITUATIONS[label].analyse(0, **AIPW, missing="indicator")[0].effect.estimate
    assert abs(imputed.estimate + 1) < 3 * imputed.se
    assert (
        f"'indicator' {indicator.estimate:.3g}, 'impute' {imputed.estimate:.3g}" in result.verdict.reasons[-1].message
    )


@pytest.mark.parametrize("spec", [{"missing": "indicator"}, {"missing": "impute", "imputations": 2}])
def test_balance_is_of_the_observed_values(spec):
    frame = three_columns_with_gaps()
    result = estimate(frame, **CLINIC, **LOGISTIC, **spec)
    row, seen = (
        result.balance.covariates[0],
        frame.hstack(result.table().select("weight", "set")).drop_nulls("severity"),
    )
    values, weights = ([seen.filter(z=z)[name].to_numpy() for z in (True, False)] for name in ("severity", "weight"))
    assert (row.name, row.level, row.share_missing) == ("severity", None, frame["severity"].null_count() / 1500)
    assert (row.test_before.mean_treated, row.test_before.mean_control) == pytest.approx(
        [each.mean() for each in values]
    )
    assert row.test_before.statistic == pytest.approx(stats.ttest_ind(*values, equal_var=False).statistic)
    assert row.ks_before == pytest.approx(stats.ks_2samp(*values).statistic)
    treated, control = (np.average(each, weights=weight) for each, weight in zip(values, weights, strict=True))
    assert row.smd_after == pytest.approx((treated - control) / np.sqrt(np.mean([each.var(ddof=1) for each in values])))
    in_first = seen.filter(pl.col("set") == 1, z=False)["severity"].mean()
    assert result.balance.stratum_tests[0].mean_control == pytest.approx(in_first)


def test_missing_outcomes_are_weighted_for_by_default_under_auto_alone():
    frame = linear().with_columns(y=pl.when(pl.int_range(400) % 20 > 0).then("y"))
    assert [estimate(frame, **QUESTION, method=name).sample.rows_analysed for name in ("auto", "logistic")] == [
        400,
        380,
    ]

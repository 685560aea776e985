"""Estimates and standard errors against statsmodels and simulated truth."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from api_schemas.adjustments import ADJUSTMENTS
from api_schemas.simulation import SimulationSpec
from equipoise import EquipoiseError, estimate
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.simulation.parts import split_into_parts
from equipoise.studies.simulation.performance import run_part, summarise_simulation
from tests.support.data import QUESTION, linear, mixed

LOGISTIC = QUESTION | {"method": "logistic"}
GIVEN = QUESTION | {"method": "provided", "score_column": "given"}


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({}, {"adjustment": "weighting", "estimand": "ato"}),
        ({}, {"adjustment": "weighting", "estimand": "atc", "outcome_model": "linear"}),
        ({}, {"adjustment": "nearest_matching", "estimand": "att", "ratio": 2}),
        ({}, {"adjustment": "nearest_matching", "outcome_model": "linear"}),
        ({}, {"adjustment": "entropy_balancing"}),
        ({}, {"outcome_model": "linear"}),
        ({"cluster_size": 8}, {"adjustment": "weighting", "cluster": "cluster"}),
        ({"survey": True}, {"adjustment": "weighting", "sample_weight": "weight"}),
        ({"survey": True}, {"outcome_model": "linear", "sample_weight": "weight"}),
    ],
    ids=str,
)
def test_standard_errors_match_the_spread_of_estimates(design, options):
    analyses = [{"method": "logistic"} | options]
    spec = SimulationSpec(design={"name": "linear"} | design, n=600, replications=150, analyses=analyses)
    (found,) = summarise_simulation(spec, [run_part(spec, part, SERIAL) for part in split_into_parts(spec)]).performance
    assert found.failures == 0
    assert abs(found.bias.value) < 3.5 * found.bias.mc_error
    assert abs(found.reported_se.value - found.se.value) < 3.5 * found.se.mc_error


@pytest.mark.parametrize(("adjustment", "cluster"), [("weighting", "cluster"), ("full_matching", None)])
def test_clustered_errors_agree_with_statsmodels(adjustment, cluster):
    frame = mixed().with_columns(given=np.random.default_rng(0).uniform(0.2, 0.5, 400))
    result = estimate(frame, **GIVEN, adjustment=adjustment, cluster=cluster)
    groups = (frame[cluster] if cluster else result.table()["set"]).to_numpy()
    model = sm.WLS(frame["y"].to_numpy(), sm.add_constant(frame["z"].to_numpy()), result.table()["weight"].to_numpy())
    theirs = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert result.effect.estimate == pytest.approx(theirs.params[1])
    assert result.effect.textbook.se == pytest.approx(theirs.bse[1] * np.sqrt(398 / 399))


def test_full_matching_on_a_few_tied_scores_has_the_error_of_stratification():
    spec = LOGISTIC | {"covariates": ["x2"]}
    matched, stratified = (
        estimate(mixed(), **spec, adjustment=name).effect for name in ("full_matching", "stratification")
    )
    assert (matched.estimate, matched.se) == pytest.approx((stratified.estimate, stratified.se), rel=0.01)


@pytest.mark.parametrize(
    "options",
    [
        {"adjustment": "weighting"},
        {"adjustment": "entropy_balancing"},
        {"adjustment": "weighting", "outcome_model": "linear"},
    ],
)
def test_whole_survey_weights_act_as_copies(options):
    frame = mixed().drop_nulls()
    copied = frame[np.repeat(np.arange(len(frame)), frame["weight"])]
    weighted, repeated = (
        estimate(frame, **LOGISTIC | options, sample_weight="weight"),
        estimate(copied, **LOGISTIC | options),
    )
    assert weighted.effect.estimate == pytest.approx(repeated.effect.estimate)
    assert [row.ks_after for row in weighted.balance.covariates] == pytest.approx(
        [row.ks_after for row in repeated.balance.covariates], abs=1e-7
    )


def test_equal_survey_weights_change_nothing():
    frame = linear(401).with_columns(weight=0.1)
    assert estimate(frame, **LOGISTIC, sample_weight="weight").effect == estimate(frame, **LOGISTIC).effect


@pytest.mark.parametrize("cluster", [None, "cluster"])
def test_the_bootstrap_agrees_with_the_sandwich(cluster):
    frame, spec = linear(800, cluster_size=10), LOGISTIC | {"adjustment": "weighting", "cluster": cluster}
    resampled = estimate(frame, **spec, bootstrap=200).effect
    assert resampled.se_method == "bootstrap"
    assert resampled.se == pytest.approx(estimate(frame, **spec).effect.se, rel=0.2)


@pytest.mark.parametrize(
    "options", [{"method": "auto"}, {"method": "logistic"}, {"method": "logistic", "outcome_model": "linear"}]
)
def test_the_strata_add_up_to_the_estimate(options):
    result = estimate(mixed(), **QUESTION | options, estimand="att")
    assert sum(stratum.share * stratum.effect for stratum in result.strata) == pytest.approx(result.effect.estimate)


def test_subgroups_are_analyses_of_their_rows():
    frame = mixed(800).with_columns(y=pl.col("y") + 2 * pl.col("z") * (pl.col("site") == "north"))
    frame = frame.with_columns(site=pl.when(pl.int_range(800) > 5).then("site"))
    (found,) = estimate(frame, **LOGISTIC, subgroups=["site"]).subgroups
    north, south = (estimate(frame.filter(site=site), **LOGISTIC).effect for site in ("north", "south"))
    assert [level.effect for level in found.levels] == [north, south, None]
    assert (found.levels[2].level, found.levels[2].error.code) == ("(missing)", "arm_too_small")
    z = (north.estimate - south.estimate) / np.hypot(north.se, south.se)
    assert found.test.p_value == pytest.approx(2 * stats.norm.sf(abs(z)), rel=1e-6, abs=0)
    assert found.test.p_value < 0.001


def test_subgroups_that_share_clusters_are_not_taken_as_independent():
    half = linear(600, cluster_size=6)
    noise = np.random.default_rng(0).normal(0.2 * half["z"], 0.05)
    frame = pl.concat([half.with_columns(wave=1), half.with_columns(wave=2, y=pl.col("y") + noise)])
    (found,) = estimate(frame, **LOGISTIC, subgroups=["wave"], cluster="cluster").subgroups
    assert found.levels[0].effect.se > 0.1 and found.test.p_value < 1e-6


def test_a_linear_model_that_would_interpolate_is_refused():
    frame = linear(60).with_columns(z=1 * (pl.int_range(60) < 6))
    with pytest.raises(EquipoiseError, match="too small for a linear model"):
        estimate(frame, **LOGISTIC, outcome_model="linear")


@pytest.mark.parametrize("estimand", ["ate", "att"])
@pytest.mark.parametrize("adjustment", ADJUSTMENTS)
def test_survey_weights_undo_sampling_on_the_outcome_and_the_treatment(adjustment, estimand):
    everyone = linear(400_000).with_columns(y=pl.col("y") + pl.col("z") * pl.col("x2"))
    truth = 1 + (everyone if estimand == "ate" else everyone.filter(z=1))["x2"].mean()
    chance = everyone.select(0.04 * (1 + 2 * (pl.col("y") > 1.5)) * (1 + pl.col("z"))).to_series().to_numpy()
    frame = everyone.with_columns(weight=1 / chance).filter(np.random.default_rng(1).random(400_000) < chance)
    effect = estimate(frame, **LOGISTIC, adjustment=adjustment, estimand=estimand, sample_weight="weight").effect
    assert abs(effect.estimate - truth) < 3 * effect.se < 0.15

"""The default method and the verdict, against simulated truth."""

import numpy as np
import polars as pl
import pytest

from api_schemas.simulation import Godfrey3a, KangSchafer, Keller, Steps
from equipoise import EquipoiseError, estimate
from equipoise.studies.simulation.designs import draw, true_effect
from tests.support.data import QUESTION, linear
from tests.support.situations import SITUATIONS

BB = Keller(name="keller", scenario="BB")


def analysed(design, n, seed=0, **spec):
    frame = draw(design, n, np.random.default_rng(seed))
    return estimate(frame, treatment="z", outcome="y", covariates=design.covariate_names(), **spec)


def codes(result):
    return [reason.code for reason in result.verdict.reasons]


@pytest.mark.parametrize(
    ("design", "widest"), [(BB, 0.07), (Steps(name="steps"), 0.07), (KangSchafer(name="kang_schafer"), 0.4)]
)
@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_auto_finds_what_logistic_regression_misses(design, widest, estimand):
    effect = analysed(design, 2000, estimand=estimand).effect
    assert abs(effect.estimate - true_effect(design, estimand)) < 3 * effect.se
    assert effect.se < widest


def thin_overlap(random):
    x = random.normal(size=(3, 400))
    z = random.logistic(size=400) < 2 * x[0]
    return pl.DataFrame(x.T).with_columns(z=z, y=x[0] + x[1] + random.normal(size=400))


def unlearnt_curves(random):
    design = KangSchafer(name="kang_schafer")
    return draw(design, 250, random).with_columns(y=pl.col("y") - true_effect(design, "ate") * pl.col("z"))


@pytest.mark.parametrize("make", [thin_overlap, unlearnt_curves])
def test_the_standard_error_matches_the_error(make):
    """The first needs the outcomes' weights through the model's fit, and the second the allowance for bias."""
    frames = [make(np.random.default_rng(seed)) for seed in range(50)]
    covariates = frames[0].drop("z", "y").columns
    effects = [estimate(frame, treatment="z", outcome="y", covariates=covariates).effect for frame in frames]
    errors, reported = np.array([[effect.estimate, effect.se] for effect in effects]).T
    assert 0.9 < reported.mean() / np.sqrt(np.mean(errors**2)) < 1.25


def test_the_outcome_model_rescues_a_wrong_score():
    assert abs(analysed(BB, 2000, method="logistic").effect.estimate + 0.4) > 0.4
    assert abs(analysed(BB, 2000, method="logistic", outcome_model="auto").effect.estimate + 0.4) < 0.15


@pytest.mark.parametrize(
    "label", ["An outcome that is a curve in a risk score", "An outcome model that lacks the confounder"]
)
def test_the_score_rescues_a_wrong_outcome_model(label):
    results = [SITUATIONS[label].analyse(draw) for draw in range(8)]
    errors, reported = np.array([[result.effect.estimate - truth, result.effect.se] for result, truth in results]).T
    assert abs(errors.mean()) < reported.mean() < 0.08


def test_thin_tails_are_answered_with_caution_and_counted():
    result = analysed(Godfrey3a(name="godfrey_3a"), 2000)
    assert (result.verdict.level, codes(result)[0]) == ("caution", "thin_overlap")
    assert 0.1 < result.overlap.extrapolated_share < 0.5
    assert result.overlap.scores_clipped > 0


def test_arms_that_two_covariates_separate_are_refused_or_marked():
    frame = linear(1000).with_columns(z=pl.col("x1") + pl.col("x2") > 0)
    with pytest.raises(EquipoiseError, match="nobody comparable"):
        estimate(frame, **QUESTION)
    named = estimate(frame, **QUESTION, method="logistic")
    assert named.verdict.level == "unreliable"
    assert {"no_overlap", "separation"} <= set(codes(named))


def test_a_rare_randomised_treatment_is_answered():
    frame = linear(6000)
    z = np.random.default_rng(0).random(6000) < 0.005
    result = estimate(frame.with_columns(z=z, y=pl.col("y") - pl.col("z") + z), **QUESTION)
    assert abs(result.effect.estimate - 1) < 3 * result.effect.se
    assert result.overlap.extrapolated_share < 0.02


def test_more_covariates_than_rows():
    random = np.random.default_rng(0)
    x, z = random.standard_normal((120, 200)), random.integers(2, size=120)
    frame = pl.DataFrame(x).with_columns(z=z, y=3 * x[:, 7] + z + random.standard_normal(120))
    spec = {"treatment": "z", "outcome": "y", "covariates": frame.columns[:200]}
    effect = estimate(frame, **spec).effect
    assert abs(effect.estimate - 1) < 3 * effect.se < 1
    with pytest.raises(EquipoiseError, match="cannot determine 201 coefficients"):
        estimate(frame, **spec, method="logistic")


def test_an_outcome_without_noise_or_with_a_wild_value():
    exact = estimate(linear().with_columns(y=pl.col("x1") + 2 * pl.col("z")), **QUESTION)
    assert exact.effect.estimate == pytest.approx(2, abs=1e-4)
    wild = linear().with_columns(x1=pl.when(pl.int_range(400) == 3).then(1e6).otherwise("x1"))
    effect = estimate(wild, **QUESTION).effect
    assert abs(effect.estimate - 1) < 3 * effect.se < 0.5


def test_logistic_regression_on_bb_is_not_ok():
    assert all("second_order_imbalance" in codes(analysed(BB, 2000, seed, method="logistic")) for seed in range(10))


@pytest.mark.parametrize(("n", "method"), [(60, "logistic"), (60, "auto"), (20_000, "logistic")])
def test_a_randomised_experiment_is_ok(n, method):
    frames = [linear(n, seed).with_columns(z=np.random.default_rng(seed).permutation(n) % 2) for seed in range(20)]
    assert sum(estimate(frame, **QUESTION, method=method).verdict.level == "ok" for frame in frames) >= 18


def test_the_bias_that_five_strata_leave_is_flagged_in_a_large_sample():
    result = estimate(linear(300_000), **QUESTION, method="logistic", strata=5)
    assert abs(result.effect.estimate - 1) > 3 * result.effect.se
    assert codes(result) == ["leftover_bias"]


@pytest.mark.parametrize(("strata", "flagged"), [(5, False), (60, True)])
def test_strata_too_small_for_survey_weights_are_flagged(strata, flagged):
    result = estimate(linear(600, survey=True), **QUESTION, method="logistic", strata=strata, sample_weight="weight")
    assert ("small_weighted_strata" in codes(result)) == flagged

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
    "label",
    [
        "An outcome that is a curve in a risk score",
        "An outcome model that lacks the confounder",
        "An outcome model that lacks what the effect varies with",
    ],
)
def test_the_score_rescues_a_wrong_outcome_model(label):
    results = [SITUATIONS[label].analyse(draw) for draw in range(8)]
    errors, reported = np.array([[result.effect.estimate - truth, result.effect.se] for result, truth in results]).T
    assert abs(errors.mean()) < reported.mean() < (0.15 if "effect" in label else 0.08)


def test_confounding_off_the_axes_is_learnt_and_what_is_left_is_allowed_for():
    """Without the network the bias is about 0.5."""
    situation = SITUATIONS["Confounding by cut-offs on sums of eight columns"]
    results = [situation.analyse(draw)[0] for draw in range(4)]
    assert abs(np.mean([result.effect.estimate for result in results]) - 1) < 0.2
    assert all(result.effect.ci[0] < 1 < result.effect.ci[1] for result in results)
    assert all("network" in [member.name for member in result.outcome_model.members] for result in results)


def test_many_products_that_are_each_too_small_to_find():
    random = np.random.default_rng(0)
    x = random.normal(size=(20, 1500))
    shared = np.sum(x * (random.normal(size=(20, 20)) @ x), axis=0) / 25
    z = random.logistic(size=1500) < 0.7 * shared
    frame = pl.DataFrame(x.T).with_columns(z=z, y=z + 1.5 * shared + random.normal(size=1500))
    result = estimate(frame, treatment="z", outcome="y", covariates=frame.columns[:20])
    assert abs(result.effect.estimate - 1) < 3 * result.effect.se < 0.45
    assert max(result.outcome_model.members, key=lambda member: member.weight).name == "quadratic"


def test_a_skewed_outcome_gets_the_link_that_fits_it_in_any_unit():
    random = np.random.default_rng(0)
    x = random.normal(size=(4, 1000))
    z, noise = random.logistic(size=1000) < 0.7 * x[0], random.gamma(8, 1 / 8, 1000)

    def analysed_with(y):
        frame = pl.DataFrame(x.T).with_columns(z=z, y=y)
        return estimate(frame, treatment="z", outcome="y", covariates=frame.columns[:4])

    costs = np.exp(x.sum(axis=0) / 2) * noise
    in_dollars, in_cents, shifted = map(analysed_with, (costs, 100 * costs, costs - 1))
    additive = analysed_with(np.abs(8 + 2 * x[0] + 20 * (random.random(1000) < 0.02)))
    links = [result.outcome_model.hyperparameters["link"] for result in (in_dollars, shifted, additive)]
    assert links == ["log", "identity", "identity"]
    assert in_cents.effect.ci == pytest.approx(100 * np.array(in_dollars.effect.ci), rel=1e-6)
    assert abs(in_dollars.effect.estimate) < 3 * in_dollars.effect.se < 3 * shifted.effect.se


@pytest.mark.parametrize("seed", range(4))
def test_an_amount_that_is_0_in_all_but_two_rows(seed):
    """Some folds then learn from zeros alone."""
    frame = linear(100, seed).with_columns(y=pl.Series([1.0, 2.0] + [0.0] * 98))
    effect = estimate(frame, **QUESTION).effect
    assert -1 < effect.ci[0] < 0 < effect.ci[1] < 1


def test_imbalance_that_only_the_capped_weights_have_is_named():
    random = np.random.default_rng(0)
    need = random.normal(size=3000)
    z = random.logistic(size=3000) < 2.3 * need
    frame = pl.DataFrame({"need": need, "z": z, "y": need + random.normal(size=3000)})
    result = estimate(frame, treatment="z", outcome="y", covariates=["need"])
    (message,) = (reason.message for reason in result.verdict.reasons if reason.code == "capped_imbalance")
    assert "'need'" in message and "imbalance" not in codes(result)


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

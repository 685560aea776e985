"""Many outcomes on one design."""

import numpy as np
import polars as pl
import pytest

from equipoise import EquipoiseError, estimate, pipeline
from tests.support.data import QUESTION, linear, mixed, several

DESIGN = {"treatment": "z", "covariates": QUESTION["covariates"]}
LOGISTIC = DESIGN | {"method": "logistic"}
OUTCOMES = ["y", {"column": "status", "value": "dead"}, "spend"]
ALONE = [{"outcome": "y"}, {"outcome": "status", "outcome_value": "dead"}, {"outcome": "spend"}]


def own(effect):
    return effect.model_dump(exclude={"p_value_adjusted"})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "auto"},
        {"method": "random_forest", "hyperparameters": {"trees": 30}, "adjustment": "weighting"},
        {"adjustment": "full_matching", "outcome_model": "linear"},
        {"adjustment": "nearest_matching"},
        {"adjustment": "nearest_matching", "estimand": "att", "replace": False},
        {"adjustment": "entropy_balancing", "cluster": "cluster", "sample_weight": "weight"},
        {"bootstrap": 20},
    ],
    ids=str,
)
@pytest.mark.parametrize("covariates", [QUESTION["covariates"], ["x2", "x3"]], ids=["distinct", "tied"])
def test_each_effect_is_that_of_its_own_job(options, covariates):
    spec = LOGISTIC | options | {"covariates": covariates}
    together = estimate(several(), **spec, outcomes=OUTCOMES)
    alone = [estimate(several(), **spec, **outcome) for outcome in ALONE]
    assert list(map(own, together.effects)) == [own(result.effect) for result in alone]
    assert (together.effect, together.verdict, together.strata) == (
        together.effects[0],
        alone[0].verdict,
        alone[0].strata,
    )
    assert [(effect.verdict, effect.sensitivity) for effect in together.effects] == [
        (r.verdict, r.sensitivity) for r in alone
    ]
    assert together.table().equals(alone[0].table())


def test_the_downloads_weights_give_every_effect_or_a_note_says_why_not():
    spec = LOGISTIC | {"covariates": ["x2", "x3"], "outcomes": ["y", "spend"], "estimand": "att"}
    result = estimate(several(), **spec, adjustment="full_matching")
    means = result.table("data").group_by("z").agg(pl.col("spend").dot("equipoise_weight") / pl.sum("equipoise_weight"))
    assert (means.sort("z")["spend"].diff()[1], result.notes) == (pytest.approx(result.effects[1].estimate), [])
    by_chance = estimate(several(), **spec, adjustment="nearest_matching", replace=False)
    assert [note.code for note in by_chance.notes] == ["tied_rows"]


def test_the_score_is_fitted_once(monkeypatch):
    fits, fit_scores = [], pipeline.fit_scores
    monkeypatch.setattr(pipeline, "fit_scores", lambda *given: fits.append(1) or fit_scores(*given))
    estimate(several(), **LOGISTIC, outcomes=OUTCOMES)
    assert len(fits) == 1


@pytest.mark.parametrize("missing_outcome", [None, "drop"])
@pytest.mark.parametrize("more", [{}, {"bootstrap": 20, "subgroups": ["site"]}], ids=str)
def test_gaps_in_one_outcome_change_no_other(missing_outcome, more):
    frame = several().with_columns(gappy=pl.when(pl.int_range(400) % 4 > 0).then("spend"))
    result = estimate(frame, **LOGISTIC | more, outcomes=["y", "gappy", "spend"], missing_outcome=missing_outcome)
    for index, name in enumerate(("y", "gappy", "spend")):
        alone = estimate(frame, **LOGISTIC | more, outcome=name, missing_outcome=missing_outcome or "weight")
        assert own(result.effects[index]) == own(alone.effect)
        for by, by_alone in zip(result.subgroups, alone.subgroups, strict=True):
            assert [level.effects[index].se for level in by.levels] == [level.effect.se for level in by_alone.levels]
            assert by.tests[index] == by_alone.test
    assert result.sample.rows_analysed == 400
    assert ("own_design" in [note.code for note in result.notes]) == bool(missing_outcome)
    assert [effect.outcomes_missing for effect in result.effects] == [0, 0 if missing_outcome else 100, 0]


def test_an_outcome_that_is_constant_in_a_subgroup_leaves_the_others_there():
    frame = several().with_columns(spend=pl.when(site="north").then("spend").otherwise(0))
    result = estimate(frame, **LOGISTIC, outcomes=["spend", "y"], subgroups=["site"])
    south = result.subgroups[0].levels[1]
    assert (south.effect, [effect.outcome for effect in south.effects], south.error.code) == (
        None,
        ["y"],
        "outcome_single_value",
    )
    assert [test.outcome for test in result.subgroups[0].tests] == ["y"]
    assert "no effect can show" in result.report() and "no effect can show" in str(result).replace("\n   ", "")


@pytest.mark.parametrize(
    ("outcome", "code", "words"),
    [
        ("status", "outcome_value_needed", "Set its `value` in `outcomes`"),
        ("site ", "outcome_value_needed", "'north', 'south'"),
        ("spent", "unknown_column", "Did you mean 'spend'"),
        ("rare", "arm_too_small", "'rare' has"),
        ({"column": "spend", "valeu": 1}, "invalid_spec", "valeu: There is no such field"),
    ],
)
def test_a_faulty_outcome_is_named(outcome, code, words):
    frame = several().with_columns(rare=pl.when(pl.int_range(400) < 6).then("y"))
    with pytest.raises(EquipoiseError, match=words) as refusal:
        estimate(frame, **LOGISTIC, outcomes=["y", outcome])
    assert refusal.value.problem.code == code and refusal.value.problem.field.startswith("outcomes")


def test_the_ratio_of_means_nears_the_delta_methods_in_a_large_sample():
    frame = linear(50_000).with_columns(given=0.4, spend=(pl.col("y") / 3).exp())
    effects = estimate(frame, **DESIGN, method="provided", score_column="given", outcomes=["spend", "y"]).effects
    arms = [frame.filter(z=z)["spend"] for z in (1, 0)]
    error = np.sqrt(sum(arm.var() / len(arm) / arm.mean() ** 2 for arm in arms))
    ratio = effects[0].mean_ratio
    assert ratio.estimate == pytest.approx(arms[0].mean() / arms[1].mean())
    assert np.log(ratio.ci) - np.log(ratio.estimate) == pytest.approx([-1.96 * error, 1.96 * error], rel=0.02)
    assert effects[1].mean_ratio is None


@pytest.mark.parametrize(
    "options", [{}, {"adjustment": "full_matching"}, {"cluster": "cluster"}, {"bootstrap": 20}], ids=str
)
def test_a_copy_of_an_outcome_costs_nothing_and_an_unrelated_one_does(options):
    random = np.random.default_rng(0)
    frame = mixed().with_columns(y=random.normal(0.3 * mixed()["z"]), other=random.normal(size=400))
    frame = frame.with_columns(copy=2 * pl.col("y"))
    copied, unrelated = (
        estimate(frame, **LOGISTIC | options, outcomes=["y", name]).effect for name in ("copy", "other")
    )
    assert copied.p_value_adjusted == pytest.approx(copied.p_value, rel=0.01)
    assert unrelated.p_value_adjusted == pytest.approx(1 - (1 - unrelated.p_value) ** 2, rel=0.05)


def test_adjusted_p_values_and_negative_controls_keep_their_level():
    def false_alarms(seed):
        random, frame = np.random.default_rng([1, seed]), linear(400, seed)
        noise = random.normal(size=(400, 1)) + 0.7 * random.normal(size=(400, 8)) + frame.select("x1").to_numpy()
        outcomes = [{"column": f"column_{number}", "negative_control": number > 4} for number in range(8)]
        result = estimate(frame.hstack(pl.DataFrame(noise)), **LOGISTIC, adjustment="weighting", outcomes=outcomes)
        flagged = "negative_control_effect" in [reason.code for reason in result.verdict.reasons]
        return min(effect.p_value_adjusted for effect in result.effects[:5]) < 0.05, flagged

    assert np.mean([false_alarms(seed) for seed in range(300)], axis=0) == pytest.approx([0.05, 0.05], abs=0.035)


def test_a_negative_control_shows_a_confounder_that_was_left_out():
    frame = linear(3000).with_columns(before=pl.col("x1") + np.random.default_rng(1).normal(size=3000))
    outcomes = ["y", {"column": "before", "negative_control": True}]
    adjusted, confounded = (
        estimate(frame, **LOGISTIC | {"covariates": names}, outcomes=outcomes)
        for names in (DESIGN["covariates"], ["x2", "x3"])
    )
    assert adjusted.verdict.level == confounded.effect.verdict.level == "ok"
    assert [reason.code for reason in confounded.verdict.reasons] == ["negative_control_effect"]
    assert confounded.effect.p_value_adjusted == confounded.effect.p_value

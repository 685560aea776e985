"""Missing outcomes that are weighted for, against a published figure and simulated truth."""

import numpy as np
import polars as pl
import pytest
from causaldata import nhefs
from scipy.special import expit

from equipoise import estimate
from tests.support.data import NHEFS, QUESTION, linear

WEIGHTED = QUESTION | {"method": "logistic", "missing_outcome": "weight"}


def test_what_ifs_program_12_7():
    squares = [[name, name] for name in ("age", "smokeintensity", "smokeyrs", "wt71")]
    options = {"method": "logistic", "adjustment": "weighting", "missing_outcome": "weight", "terms": squares}
    effect = estimate(nhefs.load_pandas().data, **NHEFS, **options).effect
    assert (effect.estimate, effect.outcomes_missing) == (pytest.approx(3.497, abs=0.001), 63)


def lost_where_the_effect_is_larger(seed, outcome, rows=1000):
    """And the true effect."""
    random, frame = np.random.default_rng([2, seed]), linear(rows, seed)
    z, x1, x3 = (frame[name].to_numpy() for name in ("z", "x1", "x3"))
    y, truth = {
        "normal": (frame["y"].to_numpy() + z * x3, 1),
        "skewed": (np.exp(random.normal(0.3 * x1 + 0.4 * x3, 0.7)), 0),
        "sparse": (random.random(rows) < expit(-2.7 + 0.5 * x1 + 0.5 * x3), 0),
    }[outcome]
    lost = random.random(rows) < expit(-1.5 + 0.8 * x3 + 0.5 * z)
    return frame.with_columns(y=np.where(lost, np.nan, y)), truth


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("normal", {"adjustment": "weighting"}),
        ("skewed", {"adjustment": "weighting"}),
        ("sparse", {"adjustment": "weighting"}),
        ("normal", {"adjustment": "entropy_balancing"}),
        ("normal", {"outcome_model": "linear"}),
        ("skewed", {"outcome_model": "linear", "adjustment": "full_matching"}),
        ("normal", {"outcome_model": "linear", "adjustment": "nearest_matching"}),
    ],
    ids=str,
)
def test_estimates_are_unbiased_and_their_errors_calibrated(outcome, options):
    draws = [lost_where_the_effect_is_larger(seed, outcome) for seed in range(150)]
    effects = [(estimate(frame, **WEIGHTED | options).effect, truth) for frame, truth in draws]
    errors, reported = np.array([[effect.estimate - truth, effect.se] for effect, truth in effects]).T
    assert abs(errors.mean()) < 3.5 * errors.std() / np.sqrt(150)
    assert reported.mean() == pytest.approx(errors.std(), rel=0.2)


@pytest.mark.parametrize("method", ["auto", "logistic"])
def test_weighting_mends_what_dropping_gets_wrong(method):
    frame, truth = lost_where_the_effect_is_larger(0, "normal", rows=20_000)
    weighted, dropped = (
        estimate(frame, **WEIGHTED | {"method": method, "missing_outcome": how}) for how in ("weight", "drop")
    )
    assert abs(weighted.effect.estimate - truth) < 3 * weighted.effect.se < abs(dropped.effect.estimate - truth)
    assert sum(stratum.share * stratum.effect for stratum in weighted.strata) == pytest.approx(weighted.effect.estimate)
    assert "many_outcomes_missing" in [reason.code for reason in weighted.verdict.reasons]


def test_arms_may_lose_outcomes_for_opposite_reasons():
    frame = linear(20_000).with_columns(y=pl.col("y") + 2 * pl.col("x3"))
    chance = expit(-1 + frame["x3"].to_numpy() * (2 * frame["z"].to_numpy() - 1))
    frame = frame.with_columns(y=np.where(np.random.default_rng(1).random(20_000) < chance, np.nan, frame["y"]))
    effect = estimate(frame, **WEIGHTED, adjustment="weighting").effect
    assert abs(effect.estimate - 1) < 3 * effect.se < 0.3


def test_one_gap_changes_next_to_nothing():
    frame = linear()
    whole, gappy = (
        estimate(each, **WEIGHTED, adjustment="weighting").effect
        for each in (frame, frame.with_columns(y=frame["y"].scatter(5, None)))
    )
    assert (gappy.estimate, gappy.se) == pytest.approx((whole.estimate, whole.se), rel=0.03)

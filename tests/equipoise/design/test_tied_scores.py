"""Strata on scores that take few values, and calling the other arm treated."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from equipoise import estimate
from tests.support.data import QUESTION, linear, mixed

GIVEN = {"treatment": "z", "outcome": "y", "covariates": ["block"], "method": "provided", "score_column": "e"}


def blocks(shares, seed=0, rows=3000):
    random = np.random.default_rng(seed)
    block = random.choice(len(shares), rows, p=np.divide(shares, sum(shares)))
    e = expit(np.linspace(-0.8, 0.8, len(shares)))[block]
    z = random.random(rows) < e
    return pl.DataFrame({"block": block, "e": e, "z": z, "y": z + 3 * block + random.normal(size=rows)})


@pytest.mark.parametrize(
    ("shares", "strata"),
    [([92, 8], 5), ([8, 92], 5), ([2, 96, 2], 3), ([23, 23, 23, 23, 8], 5), ([60, *[2] * 20], "auto")],
)
@pytest.mark.parametrize("estimand", ["ate", "att", "atc"])
def test_each_block_is_a_stratum(shares, strata, estimand):
    frame = blocks(shares)
    result = estimate(frame, **GIVEN, strata=strata, estimand=estimand)
    assert (result.table()["set"] == frame["block"] + 1).all()


def test_more_blocks_than_strata_still_fill_those_asked_for():
    result = estimate(blocks([80, *[2] * 10]), **GIVEN, strata=5)
    assert result.design.strata_used == 5 and result.strata[0].score_min == result.strata[0].score_max


@pytest.mark.parametrize(
    ("frame", "spec"),
    [
        (blocks([92, 8]), GIVEN | {"method": "logistic", "score_column": None}),
        # Every cut falls on a row.
        (linear(401), QUESTION | {"method": "logistic", "strata": 5}),
        (linear(60).with_columns(z=np.arange(60) % 2), QUESTION | {"method": "logistic", "strata": 14}),
        (mixed(), QUESTION | {"method": "logistic", "strata": 60, "exact": ["site"]}),
        (mixed(), QUESTION),
    ],
)
@pytest.mark.parametrize(("estimand", "mirrored"), [("ate", "ate"), ("att", "atc")])
def test_swapping_the_arms_negates_the_effect(frame, spec, estimand, mirrored):
    one = estimate(frame, **spec, estimand=estimand).effect
    other = estimate(frame, **spec, estimand=mirrored, treated_value=0).effect
    assert (-other.estimate, other.se, -other.ci[0]) == pytest.approx((one.estimate, one.se, one.ci[1]), rel=1e-4)

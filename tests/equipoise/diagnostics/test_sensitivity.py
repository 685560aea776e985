"""Sensitivity analyses against their definitions."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from equipoise import estimate
from tests.support.data import QUESTION, linear

GIVEN = QUESTION | {"method": "provided", "score_column": "e"}


def test_the_e_value_of_a_risk_ratio_of_3_9():
    """The example of VanderWeele and Ding (2017)."""
    events = [1] * 390 + [0] * 610 + [1] * 100 + [0] * 900
    frame = linear(2000).with_columns(z=pl.Series([1] * 1000 + [0] * 1000), y=pl.Series(events), e=0.5)
    for treated_value in (1, 0):
        assert estimate(frame, **GIVEN, treated_value=treated_value).sensitivity.e_value.estimate == pytest.approx(
            7.26, abs=0.005
        )


def test_rosenbaum_bounds_for_binary_pairs_are_mcnemars():
    outcomes = [1, 0] * 110 + [0, 1] * 40 + [1, 1] * 50
    frame = linear(400).with_columns(
        z=pl.Series([1, 0] * 200), y=pl.Series(outcomes), e=np.repeat(np.linspace(0.2, 0.8, 200), 2)
    )
    bounds = estimate(frame, **GIVEN, adjustment="full_matching").sensitivity.rosenbaum

    def p_value(gamma):
        chance = gamma / (1 + gamma)
        return min(1, 2 * stats.norm.sf((110 - 150 * chance) / np.sqrt(150 * chance * (1 - chance))))

    assert [bound.p_value for bound in bounds.bounds] == pytest.approx(
        [p_value(bound.gamma) for bound in bounds.bounds]
    )
    assert p_value(bounds.gamma) == pytest.approx(0.05, abs=0.001)


def test_rosenbaum_bounds_for_sets_against_every_hidden_covariate():
    frame = linear(120).with_columns(z=1 * (np.random.default_rng(1).random(120) < 0.45))
    frame = frame.with_columns(y=pl.col("y") + 1.5 * pl.col("z"), e=np.linspace(0.3, 0.6, 120) ** 1.1)
    result = estimate(frame, **GIVEN, adjustment="full_matching")
    expectation = variance = 0
    for _, members in result.table().hstack(frame.select("y")).group_by("set"):
        y, size = members["y"].to_numpy(), len(members)
        sign = 1 if members["treated"].sum() == 1 else -1
        possible = np.array([sign * (y[row] - np.delete(y, row).mean()) * size / 120 for row in range(size)])
        chances = [odds / odds.sum() for odds in map(np.array, product([1.0, 2.0], repeat=size))]
        worst = max(chances, key=lambda chance: chance @ possible)
        expectation, variance = expectation + worst @ possible, variance + worst @ possible**2 - (worst @ possible) ** 2
    expected = 2 * stats.norm.sf((result.effect.estimate - expectation) / np.sqrt(variance))
    assert next(bound.p_value for bound in result.sensitivity.rosenbaum.bounds if bound.gamma == 2) == pytest.approx(
        expected
    )


def test_the_robustness_value_against_regressions():
    frame = linear().to_pandas()
    result = estimate(frame, **QUESTION, method="logistic")
    outcome, treatment = (
        smf.ols("y ~ z + x1 + x2 + x3 + x4", frame).fit(),
        smf.ols("z ~ x1 + x2 + x3 + x4", frame).fit(),
    )
    found = result.sensitivity.robustness
    # A confounder of this strength in both regressions brings a bias as large as the estimate.
    bias = outcome.bse["z"] * np.sqrt(outcome.df_resid * found.value**2 / (1 - found.value))
    assert bias == pytest.approx(result.effect.estimate)
    t_squared = np.array([treatment.tvalues["x1"], outcome.tvalues["x1"]]) ** 2
    assert found.strongest_covariate == "x1"
    assert [found.r2_treatment, found.r2_outcome] == pytest.approx(
        t_squared / (t_squared + np.array([treatment.df_resid, outcome.df_resid]))
    )

"""Figures from R, Stata and the literature."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from equipoise import EquipoiseError, estimate
from tests.support import data
from tests.support.matchit import CASES

STATA = data.CATTANEO | {"method": "probit", "terms": [["mage", "mage"]], "adjustment": "weighting"}
AIPW = {"outcome_model": "linear", "outcome_covariates": ["prenatal1", "mmarried", "mage", "fbaby"]}
PSMATCH = {
    "method": "logistic",
    "terms": [],
    "covariates": ["mmarried", "mage", "fage", "medu", "prenatal1"],
    "adjustment": "nearest_matching",
}


@pytest.mark.parametrize("name", CASES)
def test_stratification_agrees_with_matchit(name):
    case = CASES[name]
    case.check(estimate(case.frame(), **case.spec).model_dump())


def test_godfreys_t_test_on_nhefs():
    result = estimate(data.nhefs(), **data.NHEFS, method="logistic")
    test = next(row.test_before for row in result.balance.covariates if row.name == "smokeintensity")
    assert (test.mean_treated, test.mean_control) == pytest.approx((18.60, 21.19), abs=0.005)
    assert (test.statistic, test.pooled_statistic) == pytest.approx((-3.680, -3.821), abs=0.0005)
    assert test.p_value == pytest.approx(0.000252, abs=5e-7)


@pytest.mark.parametrize(
    ("options", "expected", "se"),
    [
        ({}, -230.688638, 25.815244),
        ({"estimand": "att"}, -225.177261, 23.664583),
        (AIPW, -230.989201, 26.210565),
        (PSMATCH, -229.4492, 25.88746),
    ],
    ids=["ipw", "ipw att", "aipw", "psmatch"],
)
def test_statas_teffects(options, expected, se):
    effect = estimate(data.cattaneo(), **STATA | options).effect
    assert effect.estimate == pytest.approx(expected, rel=1e-6)
    assert effect.textbook.se == pytest.approx(se, rel=1e-6)


def test_hernan_and_robins_program_12_2():
    squares = [[name, name] for name in ("age", "smokeintensity", "smokeyrs", "wt71")]
    fitted = estimate(data.nhefs(), **data.NHEFS, method="logistic", adjustment="weighting", terms=squares)
    assert fitted.effect.estimate == pytest.approx(3.440535, rel=1e-6)
    frame = data.nhefs().assign(given=fitted.table()["score"].to_numpy())
    fixed = estimate(frame, **data.NHEFS, method="provided", score_column="given", adjustment="weighting")
    assert fixed.effect.textbook.se == pytest.approx(0.5255, abs=5e-5)


def test_twangs_logistic_weighting_on_lalonde():
    result = estimate(data.lalonde(), **data.LALONDE, method="logistic", adjustment="weighting")
    assert result.effect.estimate == pytest.approx(1214.071, rel=1e-6)


@pytest.mark.parametrize(
    ("frame", "spec", "least"), [(data.lalonde, data.LALONDE, 2.141616), (data.nhefs, data.NHEFS, 1.199073)]
)
def test_full_matching_reaches_the_least_distance(frame, spec, least):
    result = estimate(frame(), **spec, method="logistic", adjustment="full_matching")
    assert result.design.total_distance == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize(("method", "model"), [("logistic", smf.logit), ("probit", smf.probit)])
def test_coefficients_agree_with_statsmodels(method, model):
    frame = data.lalonde()
    theirs = model("treat ~ age + re74 + I(age ** 3)", frame).fit(disp=False, tol=1e-12)
    ours = estimate(frame, treatment="treat", covariates=["age", "re74"], terms=[["age"] * 3], method=method)
    figures = np.array([[row.estimate, row.se] for row in ours.model.coefficients])
    np.testing.assert_allclose(figures, np.column_stack([theirs.params, theirs.bse]), rtol=1e-5)


def test_auto_refuses_the_ate_of_nsw_and_cps_and_finds_the_experiments_att():
    with pytest.raises(EquipoiseError, match="estimand 'att'") as refusal:
        estimate(data.nsw_cps(), **data.NSW)
    assert refusal.value.problem.code == "no_overlap"
    low, high = estimate(data.nsw_cps(), **data.NSW, estimand="att").effect.ci
    assert low < 1794 < high < low + 3500
    assert estimate(data.nsw_cps(), **data.NSW, trim="crump").sample.population_change.share_left_out > 0.9
    assert estimate(data.nsw_cps(), **data.NSW, method="logistic").verdict.level == "unreliable"

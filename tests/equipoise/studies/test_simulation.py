"""The designs, and the summaries of a simulation."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from api_schemas.limits import Limits
from api_schemas.simulation import Godfrey3a, Keller, Linear, SimulationSpec, Steps
from equipoise import EquipoiseError, estimate
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.simulation.designs import draw, true_effect
from equipoise.studies.simulation.parts import MAX_PARTS, check_size, split_into_parts
from equipoise.studies.simulation.performance import run_part, summarise_simulation


def simulated(**fields):
    spec = SimulationSpec(**fields)
    return summarise_simulation(spec, [run_part(spec, part, SERIAL) for part in split_into_parts(spec)]).performance


def test_godfreys_equations_can_be_read_back():
    frame = draw(Godfrey3a(name="godfrey_3a", interaction=0.5), 60_000, np.random.default_rng(0)).to_pandas()
    assert smf.logit("z ~ x1 * x2 + v", frame).fit(disp=False).params.tolist() == pytest.approx(
        [0.5, 0.25, 0.75, 0.5, 1], abs=0.05
    )
    assert smf.ols("y ~ z + x1 + x2", frame).fit().params.tolist() == pytest.approx([1, 2, 0.5, 2], abs=0.03)
    np.testing.assert_allclose(frame[["x1", "x2"]].cov(), [[2, 1], [1, 1]], atol=0.03)


def test_bb_is_scaled_so_that_logistic_regression_has_kellers_bias():
    """The coefficients were chosen to give these figures, so this guards the design and confirms nothing."""
    analyses = [{"method": "logistic", "adjustment": "full_matching"}]
    (found,) = simulated(design={"name": "keller", "scenario": "BB"}, replications=30, analyses=analyses)
    assert found.percent_bias.value == pytest.approx(145.3, abs=15)
    assert found.mse.value == pytest.approx(0.3457, abs=0.07)


def test_true_effects():
    assert true_effect(Keller(name="keller", covariates=50), "att") == -0.4
    assert true_effect(Steps(name="steps"), "ate") == pytest.approx(1, abs=0.001)
    assert true_effect(Steps(name="steps"), "att") > 1.02
    assert true_effect(Linear(name="linear", survey=True), "ate") == pytest.approx(1, abs=0.002)


def test_the_summary_is_that_of_the_draws_and_counts_failures():
    analyses = [{"method": "logistic"}, {"method": "logistic", "covariates": ["nope"]}]
    vary = {"parameter": "effect", "values": [0, 3]}
    found = simulated(design={"name": "linear"}, n=200, replications=5, seed=7, analyses=analyses, vary=vary)
    design = Linear(name="linear", effect=3)
    frames = [draw(design, 200, np.random.default_rng([7, number])) for number in range(5)]
    spec = {"treatment": "z", "outcome": "y", "covariates": design.covariate_names(), "method": "logistic"}
    errors = np.array([estimate(frame, **spec).effect.estimate - 3 for frame in frames])
    assert (found[2].bias.value, found[2].mse.value, found[2].se.value) == pytest.approx(
        (errors.mean(), np.mean(errors**2), errors.std(ddof=1))
    )
    assert found[0].percent_bias.value is None
    assert (found[3].failures, found[3].first_error.code, found[3].bias.value) == (5, "unknown_column", None)


def test_parts_cover_every_fit_once_and_size_is_limited():
    spec = SimulationSpec(
        design={"name": "keller"}, replications=9_999, analyses=[{}, {"method": "logistic"}, {"method": "gbm"}]
    )
    parts = split_into_parts(spec)
    assert len(parts) <= MAX_PARTS
    assert [(part.analysis, number) for part in parts for number in part.replications] == [
        (a, n) for a in range(3) for n in range(9_999)
    ]
    with pytest.raises(EquipoiseError, match="29,997 fits"):
        check_size(spec, Limits(max_simulation_fits=20_000))

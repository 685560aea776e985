"""Newton's method against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from equipoise.numerics.links import logistic_loss, probit_loss
from equipoise.numerics.newton import minimise


@pytest.mark.parametrize(("loss", "model"), [(logistic_loss, sm.Logit), (probit_loss, sm.Probit)])
def test_the_minimum_and_its_curvature_from_a_start_that_overshoots(loss, model):
    random = np.random.default_rng(0)
    x = random.standard_normal((300, 2))
    z = 1.0 * (random.logistic(size=300) < x[:, 0])
    ours, theirs = minimise(loss, x, z, np.ones(300), start=np.full(3, 5.0)), model(z, sm.add_constant(x)).fit(disp=0)
    assert ours.finite and ours.coefficients == pytest.approx(theirs.params)
    assert np.linalg.inv(ours.hessian) == pytest.approx(theirs.cov_params(), rel=1e-4)
    assert not minimise(loss, x, 1.0 * (x[:, 0] > 0), np.ones(300)).finite

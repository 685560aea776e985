"""Adjusted p-values against SciPy's integral of the multivariate normal."""

import numpy as np
import pytest
from scipy import stats

from equipoise.inference.estimates import Estimates, Influence
from equipoise.inference.joint_tests import adjusted_p_values


def estimates(z_values, influence):
    units = np.arange(influence.shape[1])
    return [
        Estimates(np.array([z]), np.eye(1), "influence", Influence(row[None], units))
        for z, row in zip(z_values, influence, strict=True)
    ]


def adjusted(each):
    return adjusted_p_values(each, np.array([2 * stats.norm.sf(abs(one.values[0])) for one in each]))


@pytest.mark.parametrize("seed", range(5))
def test_step_down_p_values(seed):
    random = np.random.default_rng(seed)
    influence = random.normal(size=(4, 6))
    influence /= np.linalg.norm(influence, axis=1, keepdims=True)
    z_values = np.array([3.0, -2.3, 2.2, 0.7])
    steps = [
        1
        - stats.multivariate_normal(cov=rest @ rest.T, seed=0).cdf(
            [abs(z)] * len(rest), lower_limit=[-abs(z)] * len(rest)
        )
        for z, rest in ((z, influence[step:]) for step, z in enumerate(z_values))
    ]
    order = random.permutation(4)
    found = adjusted(estimates(z_values[order], influence[order]))
    assert found == pytest.approx(np.maximum.accumulate(steps)[order], rel=0.02)


def test_tiny_p_values_and_estimates_with_no_influence_values():
    each = [Estimates(np.array([z]), np.eye(1), "abadie_imbens") for z in (50.0, 12.0, 2.0, 0.0)]
    expected = [0, 3 * 2 * stats.norm.sf(12), 1 - (1 - 2 * stats.norm.sf(2)) ** 2, 1]
    assert adjusted(each) == pytest.approx(expected, rel=0.01, abs=0)

"""The weights nearest to equal that give each arm the target population's means (Hainmueller 2012)."""

import numpy as np

from api_schemas.errors import EquipoiseError, quoted
from api_schemas.spec import Spec
from equipoise.adjustments.design import Calibration, Design
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.regression import cross, minimise, predict
from equipoise.scores import Scores

# In standard deviations.
TOLERANCE = 1e-6


def _exponential_loss(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    value = np.exp(np.minimum(predictor, 200))
    return value, value, value


def balance_means(sample: Sample, scores: Scores, spec: Spec) -> Design:
    """Solves the dual problem, whose gradient is the imbalance. The scores play no part."""
    target = sample.target(spec.estimand)
    x = sample.predictors.values
    means = cross(x, target) / target.sum()
    weights = np.empty(len(sample))
    for arm, name in zip(sample.arms, ("treated", "control"), strict=True):
        base = sample.weight[arm] / sample.weight[arm].sum()
        dual = minimise(_exponential_loss, x[arm], base, base, reward=means)
        shares = base * _exponential_loss(predict(x[arm], dual.coefficients), base)[0]
        if not np.abs(cross(x[arm], shares) - means).max() < TOLERANCE:
            raise _out_of_reach(sample, arm, name, means[1:])
        weights[arm] = shares * target.sum() / shares.sum()
    return Design(weights, target, Calibration())


def _out_of_reach(sample: Sample, arm: slice, name: str, means: Floats) -> EquipoiseError:
    x = sample.predictors.values[arm]
    hardest = np.argmax(np.abs(x.mean(axis=0) - means) / (x.std(axis=0) + 1e-9))
    detail = (
        f"No weights give the {name} rows the target population's means; "
        f"{quoted(sample.predictors.terms[hardest].label)} is furthest out of reach. "
        "Try another estimand, `trim`, or fewer covariates or levels."
    )
    return EquipoiseError("balance_impossible", detail, "adjustment")

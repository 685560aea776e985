"""The weights nearest to equal that give each arm the target population's means (Hainmueller 2012)."""

import numpy as np

from api_schemas.errors import EquipoiseError, quoted
from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, Design, DesignOptions, Structure
from equipoise.design.scores import Scores
from equipoise.inference.arm_means import ArmMeans
from equipoise.inference.estimates import Estimates
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.least_squares import cross, gram, inverse, predict
from equipoise.numerics.newton import minimise

# In standard deviations.
TOLERANCE = 1e-6
MAX_LEVERAGE = 0.9


class ExactBalance(Structure):
    def estimates(self, design: Design, means: ArmMeans, units: Codes) -> Estimates:
        """Exact balance on the predictors removes the residuals' linear trend in them (Zhao and Percival 2017).

        Heavy rows pull that trend towards themselves, so a residual is divided by sqrt(1 - leverage), as in HC2.
        """
        x, trends, leverage = design.sample.predictors.values, [], np.empty(len(design.sample))
        for arm in means.arms:
            weights = design.weights[arm]
            precision = inverse(gram(x[arm], weights))
            trends.append(predict(x, precision @ cross(x[arm], weights * means.residuals[arm])))
            projected = x[arm] @ precision[1:] + precision[0]
            leverage[arm] = weights * (projected[:, 0] + np.einsum("ij,ij->i", projected[:, 1:], x[arm]))
        influence = means.influence(np.array(trends), 1 / np.sqrt(1 - np.clip(leverage, 0, MAX_LEVERAGE)))
        return design.from_influence(means, influence, "influence", units)


def adjust(sample: Sample, scores: Scores, options: DesignOptions) -> Adjusted:
    """In each arm w exp([1 x] b), where b minimises their sum less b . (the target's means). Scores play no part."""
    target = options.population.weights(sample)
    x = sample.predictors.values
    means = cross(x, target) / target.sum()
    weights = np.empty(len(sample))
    for code, arm in enumerate(sample.arms):
        base = sample.weight[arm] / sample.weight[arm].sum()
        dual = minimise(_exponential_loss, x[arm], base, base, linear_term=means)
        shares = base * _exponential_loss(predict(x[arm], dual.coefficients), base)[0]
        if not np.abs(cross(x[arm], shares) - means).max() < TOLERANCE:
            raise _out_of_reach(sample, code, means[1:])
        weights[arm] = shares * target.sum() / shares.sum()
    return Adjusted(weights, target, ExactBalance())


def _exponential_loss(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    value = np.exp(np.minimum(predictor, 200))
    return value, value, value


def _out_of_reach(sample: Sample, arm: int, means: Floats) -> EquipoiseError:
    x = sample.predictors.values[sample.arms[arm]]
    hardest = np.argmax(np.abs(x.mean(axis=0) - means) / (x.std(axis=0) + 1e-9))
    detail = (
        f"No weights give the {'control' if arm == sample.arms.control else 'treated'} rows the target population's "
        f"means; {quoted(sample.predictors.terms[hardest].label)} is furthest out of reach. "
        "Try another estimand, `trim`, or fewer covariates or levels."
    )
    return EquipoiseError("balance_impossible", detail, "adjustment")

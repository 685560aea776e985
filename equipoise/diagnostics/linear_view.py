"""The outcome's least-squares regression on the treatment and the covariates, as a yardstick."""

from dataclasses import dataclass

import numpy as np

from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.regression import cross, gram, solve

MIN_DF = 10


@dataclass(frozen=True)
class LinearView:
    slopes: Floats  # of the outcome on the predictors, given the treatment
    outcome_sd: float  # left by the treatment and the predictors
    treatment_sd: float  # left by the predictors
    # For each covariate, its partial R^2 with the treatment and with the outcome.
    partial_r2: dict[str, tuple[float, float]]


def linear_view(sample: Sample, y: Floats) -> LinearView | None:
    """None where the regression leaves too little to judge by."""
    x, weight, z = sample.predictors.values, sample.weight / sample.weight.sum(), sample.response
    if len(sample) - x.shape[1] < MIN_DF:
        return None
    y = y - weight @ y
    inverse = solve(gram(x, weight), np.eye(x.shape[1] + 1))
    with_z, with_y = cross(x, weight * z), cross(x, weight * y)
    z_slopes, y_slopes = inverse @ with_z, inverse @ with_y
    z_left = weight @ z - with_z @ z_slopes
    if z_left < 1e-9:
        return None
    effect = (weight @ (z * y) - with_z @ y_slopes) / z_left
    y_left = weight @ y**2 - with_y @ y_slopes - effect**2 * z_left
    if y_left < 1e-11 * (weight @ y**2):
        return None
    slopes = y_slopes - effect * z_slopes
    inverse_given_z = inverse + np.outer(z_slopes, z_slopes) / z_left

    def partial(columns: list[int], coefficients: Floats, matrix: Floats, left: float) -> float:
        gain = coefficients[columns] @ solve(matrix[np.ix_(columns, columns)], coefficients[columns])
        return float(gain / (gain + left))

    groups: dict[str, list[int]] = {}
    for column, term in enumerate(sample.predictors.terms, 1):
        groups.setdefault(term.name, []).append(column)
    partial_r2 = {
        name: (partial(columns, z_slopes, inverse, z_left), partial(columns, slopes, inverse_given_z, y_left))
        for name, columns in groups.items()
    }
    return LinearView(slopes[1:], float(np.sqrt(y_left)), float(np.sqrt(z_left)), partial_r2)

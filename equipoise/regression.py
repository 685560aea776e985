"""Weighted least squares and Newton's method. Coefficients start with the intercept."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import log_ndtr

from equipoise.arrays import Floats, row_blocks
from equipoise.run import SERIAL, Run

# From linear predictors and responses to each row's loss, and its first and second derivatives.
RowLoss = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]


def logistic_loss(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    small = np.exp(-np.abs(predictor))
    larger = 1 / (1 + small)
    loss = np.maximum(predictor, 0) - response * predictor - np.log(larger)
    return loss, 0.5 + np.copysign(larger - 0.5, predictor) - response, small * larger**2


def probit_loss(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    sign = 2 * response - 1
    log_chance = log_ndtr(sign * predictor)
    mills = np.exp(-(predictor**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
    return -log_chance, -sign * mills, mills * (mills + sign * predictor)


def predict(x: Floats, coefficients: Floats) -> Floats:
    return np.asarray(coefficients[0] + x @ coefficients[1:])


def predict_exactly(x: Floats, coefficients: Floats) -> Floats:
    """Equal rows give equal predictions, which a BLAS product does not promise in the last bit."""
    predictions = np.full(len(x), coefficients[0])
    for rows in row_blocks(len(x), 4):
        for column, coefficient in zip(x[rows].T, coefficients[1:], strict=True):
            predictions[rows] += coefficient * column
    return predictions


def cross(x: Floats, values: Floats) -> Floats:
    """[1 x]' values."""
    return np.concatenate([[values.sum()], values @ x])


def gram(x: Floats, weights: Floats, run: Run = SERIAL) -> Floats:
    """[1 x]' diag(weights) [1 x], for weights of at least 0."""

    def over_part(part: slice) -> Floats:
        product = np.zeros((x.shape[1] + 1,) * 2)
        for rows in row_blocks(*x[part].shape):
            root = np.sqrt(weights[part][rows])
            scaled = np.empty((len(product), len(root)))
            scaled[0] = root
            np.multiply(x[part][rows].T, root, out=scaled[1:])
            # Unlike @, np.dot lets other threads run even when its result is small.
            product += np.dot(scaled, scaled.T)
        return product

    return reduce(np.add, run.map(over_part, _parts(x), x.size))


def _parts(x: Floats) -> list[slice]:
    """For threads. Each part's cross-products are kept until all are summed, so they must be small beside it."""
    return row_blocks(len(x), x.shape[1], least=16 * x.shape[1]) or [slice(0)]


def solve(matrix: Floats, right: Floats) -> Floats:
    """Solve normal equations. A trace of ridge settles directions that the data leave open."""
    ridge = 1e-13 * np.trace(matrix) / len(matrix) + 1e-300
    return np.asarray(np.linalg.solve(matrix + ridge * np.eye(len(matrix)), right), dtype=np.float64)


@dataclass(frozen=True)
class Minimum:
    coefficients: Floats
    hessian: Floats
    # False where the loss keeps falling along some direction, as under separation.
    finite: bool


def minimise(
    row_loss: RowLoss,
    x: Floats,
    response: Floats,
    weights: Floats,
    *,
    penalty: Floats | None = None,
    reward: Floats | float = 0.0,
    start: Floats | None = None,
    tolerance: float = 1e-13,
    run: Run = SERIAL,
) -> Minimum:
    """Minimise sum(weights * loss) + penalty . b^2 / 2 - reward . b over b, by damped Newton steps."""
    ridge = np.zeros(x.shape[1] + 1) if penalty is None else penalty

    def over_block(rows: slice, at: Floats) -> tuple[float, Floats, Floats]:
        loss, slope, curvature = row_loss(predict(x[rows], at), response[rows])
        return (
            float(weights[rows] @ loss),
            cross(x[rows], weights[rows] * slope),
            gram(x[rows], weights[rows] * curvature),
        )

    def evaluate(at: Floats) -> tuple[float, Floats, Floats]:
        parts = run.map(lambda rows: over_block(rows, at), _parts(x), x.size)
        loss, gradient, hessian = (sum(part) for part in zip(*parts, strict=True))
        return (
            float(loss + ridge @ at**2 / 2 - np.sum(reward * at)),
            gradient + ridge * at - reward,
            hessian + np.diag(ridge),
        )

    coefficients = np.zeros(len(ridge)) if start is None else start
    loss, gradient, hessian = evaluate(coefficients)
    enough = tolerance * weights.sum()
    for _ in range(50):
        step = solve(hessian, gradient)
        if step @ gradient < enough:
            return Minimum(coefficients - step, hessian, finite=bool(np.abs(step).max() < 1e-3))
        for _ in range(40):
            trial = evaluate(coefficients - step)
            if trial[0] <= loss + enough:
                break
            step = step / 2
        else:
            break
        coefficients = coefficients - step
        loss, gradient, hessian = trial
    return Minimum(coefficients, hessian, finite=False)

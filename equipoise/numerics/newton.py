"""Damped Newton's method, for any convex loss of a linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import cross, gram, parts_for_threads, predict, solve
from equipoise.numerics.links import RowLoss
from equipoise.runtime.threads import ONE_THREAD, Threads

Extra = TypeVar("Extra")
MAX_STEPS, MAX_HALVINGS = 50, 40


@dataclass(frozen=True)
class Minimum:
    coefficients: Floats
    hessian: Floats
    # False where the loss keeps falling along some direction, as under separation.
    finite: bool


def backtrack(
    loss_at: Callable[[float], tuple[float, Extra]], highest: float, halvings: int = MAX_HALVINGS
) -> tuple[float, tuple[float, Extra]] | None:
    """The first step length of 1, 1/2, 1/4, ... whose loss is at most `highest`, and what `loss_at` gave for it."""
    for length in 0.5 ** np.arange(halvings):
        if (trial := loss_at(length))[0] <= highest:
            return length, trial
    return None


def minimise(
    row_loss: RowLoss,
    x: Floats,
    response: Floats,
    weights: Floats,
    *,
    penalty: Floats | None = None,
    linear_term: Floats | float = 0.0,
    start: Floats | None = None,
    tolerance: float = 1e-13,
    threads: Threads = ONE_THREAD,
) -> Minimum:
    """The b that minimises sum(weights * loss([1 x] b)) + penalty . b^2 / 2 - linear_term . b.

    `x` is (rows, p), and b, `penalty` and `linear_term` are (1 + p,). It stops once the Newton decrement
    is under `tolerance` for each unit of weight (Boyd and Vandenberghe 2004, section 9.5).
    """
    ridge = np.zeros(x.shape[1] + 1) if penalty is None else penalty

    def over_part(at: Floats, rows: slice) -> tuple[float, Floats, Floats]:
        part, weight = x[rows], weights[rows]
        loss, slope, curvature = row_loss(predict(part, at), response[rows])
        return float(weight @ loss), cross(part, weight * slope), gram(part, weight * curvature)

    def evaluate(origin: Floats, step: Floats | float, length: float) -> tuple[float, tuple[Floats, Floats]]:
        at = origin - length * step
        parts = threads.map(partial(over_part, at), parts_for_threads(x), x.size)
        loss, gradient, hessian = (sum(part) for part in zip(*parts, strict=True))
        penalised = float(loss + ridge @ at**2 / 2 - np.sum(linear_term * at))
        return penalised, (gradient + ridge * at - linear_term, hessian + np.diag(ridge))

    coefficients = np.zeros(len(ridge)) if start is None else start
    loss, (gradient, hessian) = evaluate(coefficients, 0, 0)
    enough = tolerance * weights.sum()
    for _ in range(MAX_STEPS):
        step = solve(hessian, gradient)
        if step @ gradient < enough:
            return Minimum(coefficients - step, hessian, finite=bool(np.abs(step).max() < 1e-3))
        if not (accepted := backtrack(partial(evaluate, coefficients, step), loss + enough)):
            break
        length, (loss, (gradient, hessian)) = accepted
        coefficients = coefficients - length * step
    return Minimum(coefficients, hessian, finite=False)

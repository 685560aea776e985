"""The pieces of weighted least squares. `x` is (rows, p) and has no constant; coefficients are (1 + p,)."""

from functools import reduce

import numpy as np

from equipoise.numerics.arrays import Floats, row_blocks
from equipoise.runtime.threads import ONE_THREAD, Threads


def predict(x: Floats, coefficients: Floats) -> Floats:
    """[1 x] b."""
    return np.asarray(coefficients[0] + x @ coefficients[1:])


def predict_exactly(x: Floats, coefficients: Floats) -> Floats:
    """[1 x] b, such that equal rows give equal predictions, which BLAS does not promise in the last bit."""
    predictions = np.full(len(x), coefficients[0])
    for rows in row_blocks(len(x), 4):
        for column, coefficient in zip(x[rows].T, coefficients[1:], strict=True):
            predictions[rows] += coefficient * column
    return predictions


def cross(x: Floats, values: Floats) -> Floats:
    """[1 x]' values."""
    return np.concatenate([[values.sum()], values @ x])


def gram(x: Floats, weights: Floats, threads: Threads = ONE_THREAD) -> Floats:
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

    return reduce(np.add, threads.map(over_part, parts_for_threads(x), x.size))


def parts_for_threads(x: Floats) -> list[slice]:
    """Each part's cross-products are kept until all are summed, so they must be small beside its rows."""
    return row_blocks(len(x), x.shape[1], least=16 * x.shape[1]) or [slice(0)]


def solve(matrix: Floats, right: Floats) -> Floats:
    """Solve normal equations. A trace of ridge settles directions that the data leave open."""
    ridge = 1e-13 * np.trace(matrix) / len(matrix) + 1e-300
    return np.asarray(np.linalg.solve(matrix + ridge * np.eye(len(matrix)), right), dtype=np.float64)


def inverse(matrix: Floats) -> Floats:
    """With the same ridge."""
    return solve(matrix, np.eye(len(matrix)))


def explained_by(columns: list[int], coefficients: Floats, precision: Floats) -> float:
    """b' P^-1 b over these columns: how much the weighted squared residuals would grow without them.

    `precision` is the inverse of the cross-products.
    """
    return float(coefficients[columns] @ solve(precision[np.ix_(columns, columns)], coefficients[columns]))

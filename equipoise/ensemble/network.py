"""Learning the sums of columns along which a response bends."""

import numpy as np

from equipoise.ensemble import constants
from equipoise.numerics.arrays import Floats
from equipoise.numerics.least_squares import inverse


def learn_hinges(x: Floats, beside: Floats, response: Floats, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
    """Directions W, (hinges, columns), and knots k of a network with one layer, v . max(W x - k, 0).

    It is fitted beside the lines of `x` and `beside`, both (columns, rows). The loss is the residuals' norm, so that
    the penalty needs no estimate of the noise (Belloni, Chernozhukov and Wang 2011). That is weight decay and the
    nuclear norm of W, which draws the hinges into a few dimensions. scikit-learn's network has none of the three.
    """
    columns, count = len(x), 1 + len(response) // constants.BATCH_ROWS
    lines = np.vstack([x, -np.ones(len(response)), beside, response]) * np.sqrt(weights / weights.mean())
    target, lines = lines[-1], lines[:-1]
    projector = inverse(lines @ lines.T) @ lines
    target = target - (lines @ target) @ projector
    whole = lines, projector * count, target / (target.std() + 1e-100)
    batches = [[part[..., first::count].astype(np.float32) for part in whole] for first in range(count)]
    penalty *= columns**constants.PENALTY_GROWTH / count**0.5

    # A row has a hinge's direction, its knot, and its coefficient. The knot is hardly penalised.
    start = np.random.default_rng(0).standard_normal((constants.HINGES, columns + 2))
    network = (start * np.r_[np.full(columns, 0.3 / columns**0.5), 0.3, 0.1]).astype(np.float32)
    decay = np.r_[np.full(columns, penalty), penalty / 10, penalty].astype(np.float32)
    mean, square = np.zeros_like(network), np.zeros_like(network)
    for step in range(constants.NETWORK_STEPS):
        gradient = decay * network + _loss_gradient(network, *batches[step % count])
        left, sizes, right = np.linalg.svd(network[:, :columns], full_matrices=False)
        gradient[:, :columns] += 2 * penalty * (left * (sizes / np.hypot(sizes, 0.1))) @ right
        # Adam (Kingma and Ba 2015), slowing to a halt over the second half.
        mean += 0.15 * (gradient - mean)
        square += 0.05 * (gradient**2 - square)
        rate = constants.LEARNING_RATE * min(1, 2 * (1 - step / constants.NETWORK_STEPS))
        network -= rate * mean / (np.sqrt(square / (1 - 0.95 ** (step + 1))) + 1e-6)
    return network[:, :columns].astype(np.float64), network[:, columns].astype(np.float64)


def _loss_gradient(network: Floats, lines: Floats, projector: Floats, target: Floats) -> Floats:
    inputs, coefficients = lines[: network.shape[1] - 1], network[:, -1]
    hinges = np.maximum(network[:, :-1] @ inputs, 0)
    error = coefficients @ hinges - target
    error -= (lines @ error) @ projector
    error /= np.linalg.norm(error) + 1e-20
    inward = coefficients[:, None] * ((hinges > 0).astype(hinges.dtype) @ (inputs * error).T)
    return np.column_stack([inward, hinges @ error])

"""A network's loss and its gradient, and L-BFGS on them.

tanh is the logistic sigmoid rescaled: the same networks, but centred, so that they train faster. Rows pass in
cache-sized blocks and in single precision, which scikit-learn's L-BFGS does not keep to.
"""

from itertools import pairwise

import numpy as np
from scipy.optimize import minimize

from equipoise.arrays import Floats, row_blocks
from equipoise.regression import logistic_loss
from equipoise.run import Run

# Each is units by (a bias, then the inputs). The last has one unit: the log-odds.
Layers = list[Floats]


def random_layers(inputs: int, hidden: list[int], random: np.random.Generator) -> Layers:
    """Glorot and Bengio (2010)."""
    return [
        random.uniform(-1, 1, (units, 1 + before)) * np.sqrt(6 / (before + units))
        for before, units in pairwise([inputs, *hidden, 1])
    ]


def activations(layers: Layers, inputs: Floats) -> list[Floats]:
    """The inputs and each hidden layer's outputs, as units by rows."""
    found = [inputs]
    for layer in layers[:-1]:
        # tanh(a) = 2 / (1 + exp(-2a)) - 1, which NumPy does in half the time. An overflow rightly gives -1.
        units = np.dot(-2 * layer[:, 1:], found[-1])
        units -= 2 * layer[:, :1]
        with np.errstate(over="ignore"):
            np.exp(units, out=units)
        units += 1
        found.append(np.subtract(np.divide(2, units, out=units), 1, out=units))
    return found


def loss_and_gradient(layers: Layers, inputs: Floats, response: Floats, weights: Floats) -> tuple[float, Floats]:
    """The summed log loss, by backpropagation."""
    outputs = activations(layers, inputs)
    loss, slope, _ = logistic_loss(layers[-1][0, 0] + layers[-1][0, 1:] @ outputs[-1], response)
    back, gradients = (weights * slope)[None], []
    for layer, below in zip(layers[::-1], outputs[::-1], strict=True):
        gradients.append(np.column_stack([back.sum(axis=1), np.dot(back, below.T)]))
        if below is not inputs:
            back = np.dot(layer[:, 1:].T, back)
            # The outputs are not needed again, so their room holds tanh's derivative.
            back *= np.subtract(1, np.square(below, out=below), out=below)
    return float((weights * loss).sum(dtype=np.float64)), _flat(gradients[::-1])


def train(start: Layers, x: Floats, response: Floats, weights: Floats, decay: float, steps: int, run: Run) -> Layers:
    """Minimise the summed log loss plus decay times the squared weights, in at most so many steps."""
    width = max(len(layer) for layer in start)
    blocks: list[list[np.ndarray]] = [
        [np.ascontiguousarray(part[rows].T, np.float32) for part in (x, response, weights)]
        for rows in row_blocks(len(x), width)
    ]
    ends, total = np.cumsum([layer.size for layer in start]), weights.sum()
    penalty = decay * _flat([np.indices(layer.shape)[1] > 0 for layer in start])

    def as_layers(flat: Floats) -> Layers:
        return [flat[end - layer.size : end].reshape(layer.shape) for layer, end in zip(start, ends, strict=True)]

    def objective(flat: Floats) -> tuple[float, Floats]:
        layers = as_layers(flat.astype(np.float32))
        losses, gradients = zip(*run.map(lambda block: loss_and_gradient(layers, *block), blocks, x.size), strict=True)
        return (sum(losses) + penalty @ flat**2) / total, (np.sum(gradients, axis=0) + 2 * penalty * flat) / total

    return as_layers(minimize(objective, _flat(start), jac=True, method="L-BFGS-B", options={"maxiter": steps}).x)


def _flat(layers: Layers) -> Floats:
    return np.concatenate([layer.ravel() for layer in layers], dtype=np.float64)

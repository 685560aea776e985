"""From a fitted model to every row's score."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Floats, row_blocks
from equipoise.numerics.links import logistic_loss
from equipoise.numerics.newton import minimise
from equipoise.runtime.threads import Threads


def platt_scaling(margins: Floats, sample: Sample) -> Callable[[Floats], Floats]:
    """expit(a + b margin), fitted to targets just inside 0 and 1 (Platt 1999). `margins` is (rows,)."""
    treated, control = sample.arms.sizes
    targets = np.where(sample.treated, (treated + 1) / (treated + 2), 1 / (control + 2))
    level, slope = minimise(logistic_loss, margins[:, None], targets, sample.weight, tolerance=1e-9).coefficients
    return lambda new: expit(level + slope * new)


def predict_in_blocks(model: Callable[[Floats], Floats], x: Floats, threads: Threads) -> Floats:
    """(rows,), rounded so that equal rows stay equal whatever BLAS does to the last bit."""
    return np.concatenate(threads.map(lambda rows: model(x[rows]), row_blocks(*x.shape))).round(9)

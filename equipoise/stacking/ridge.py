"""Ridge regression in which each group of terms takes the penalty that the evidence favours (MacKay 1992)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from equipoise.arrays import Codes, Floats, expit, totals
from equipoise.stacking.products import Product, evaluate

UPDATES = 8
NEWTON_STEPS = 6
# Under separation the evidence would lift the penalty altogether. This is a prior SD of 2 in the log-odds.
LEAST_LOGISTIC_PENALTY = 0.25


@dataclass(frozen=True)
class Task:
    """Rows to learn from."""

    values: Floats  # columns by rows
    response: Floats
    weights: Floats
    binary: bool

    def linearised(self, margin: Floats) -> tuple[Floats, Floats]:
        """The response and weights of the least-squares problem that approximates the task near `margin`."""
        if not self.binary:
            return self.response, self.weights
        chance = expit(margin)
        # The floor damps Newton's steps where a chance is close to 0 or 1.
        variance = np.maximum(chance * (1 - chance), 0.02 * self.response.var())
        return margin + (self.response - chance) / variance, self.weights * variance


@dataclass(frozen=True, eq=False)
class Ridge:
    products: list[Product]
    bounds: Floats  # 2 by products
    coefficients: Floats
    inverse: Floats  # of the penalised normal equations
    margin: Floats  # on the rows that it learnt from

    def features(self, values: Floats) -> Floats:
        features = evaluate(self.products, values)
        return np.clip(features, self.bounds[0][:, None], self.bounds[1][:, None], out=features)

    def strengths(self) -> Floats:
        """Squared t statistics, times the noise variance."""
        return np.asarray(self.coefficients**2 / np.diag(self.inverse))


def fit_ridge(task: Task, free: list[Product], groups: list[list[Product]], margin: Floats) -> Ridge:
    """`free` terms have no penalty. `margin` is where Newton's method starts, for a binary response."""
    groups = [group for group in groups if group]
    products = free + [product for group in groups for product in group]
    membership = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    features = evaluate(products, task.values)
    penalties = None
    for _ in range(NEWTON_STEPS if task.binary else 1):
        response, weights = task.linearised(margin)
        scaled = features * np.sqrt(weights)
        moments, right = scaled @ scaled.T, features @ (weights * response)
        scale = totals(membership, np.diag(moments)[len(free) :]) / np.bincount(membership) + 1e-12
        updates = UPDATES if penalties is None else 2
        penalties = 10 * scale / len(response) if penalties is None else penalties
        for _ in range(updates):
            inverse = _inverse(moments, np.append(np.zeros(len(free)), penalties[membership]))
            coefficients = inverse @ right
            used = np.maximum(1 - penalties[membership] * np.diag(inverse)[len(free) :], 1e-9)
            left = weights @ response**2 - coefficients @ (2 * right - moments @ coefficients)
            noise = 1 if task.binary else max(float(left), 1e-14) / max(len(response) - len(free) - used.sum(), 1)
            penalties = _favoured(membership, used, coefficients[len(free) :], noise, scale, task)
        before, margin = margin, coefficients @ features
        if weights @ (margin - before) ** 2 < 3:
            break
    # A polynomial must not run wild on a new row beyond those that it has seen.
    curved = np.array([len(product) > 1 for product in products])
    bounds = np.where(curved, [features.min(axis=1), features.max(axis=1)], [[-np.inf], [np.inf]])
    return Ridge(products, bounds, coefficients, inverse, margin)


def _favoured(membership: Codes, used: Floats, coefficients: Floats, noise: float, scale: Floats, task: Task) -> Floats:
    penalties = noise * totals(membership, used) / (totals(membership, coefficients**2) + 1e-300)
    least = LEAST_LOGISTIC_PENALTY if task.binary else 1e-9 * scale
    return np.asarray(np.clip(penalties, least, 1e4 * scale + least))


def _inverse(moments: Floats, penalties: Floats) -> Floats:
    factor = lapack.dpotrf(moments + np.diag(penalties + 1e-10 * np.diag(moments) + 1e-12), lower=True)[0]
    half = lapack.dtrtri(factor, lower=True)[0]
    return np.asarray(half.T @ half)

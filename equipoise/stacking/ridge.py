"""Ridge regression in which each group of terms takes the penalty that the evidence favours (MacKay 1992)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from equipoise.arrays import Codes, Floats, expit, totals
from equipoise.regression import gram, logistic_loss
from equipoise.stacking.products import Product, evaluate

UPDATES = 8
NEWTON_STEPS = 15
# Under separation the evidence would lift the penalty altogether. This is a prior SD of 2 in the log-odds.
LEAST_LOGISTIC_PENALTY = 0.25


@dataclass(frozen=True)
class Task:
    """Rows to learn from."""

    values: Floats  # columns by rows
    response: Floats
    weights: Floats
    binary: bool

    def losses(self, margin: Floats, rows: Codes | slice = slice(None)) -> Floats:
        """Each row's weighted log loss or squared error."""
        y = self.response[rows]
        return np.asarray(self.weights[rows] * (logistic_loss(margin, y)[0] if self.binary else (y - margin) ** 2))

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
    noise: float
    margin: Floats  # on the rows that it learnt from

    def features(self, values: Floats) -> Floats:
        features = evaluate(self.products, values)
        return np.clip(features, self.bounds[0][:, None], self.bounds[1][:, None], out=features)

    def strengths(self) -> Floats:
        """Squared t statistics."""
        return np.asarray(self.coefficients**2 / np.diag(self.inverse) / self.noise)


def fit_ridge(task: Task, free: list[Product], groups: list[list[Product]], start: dict[Product, float]) -> Ridge:
    """`free` terms, the constant first, have no penalty. Newton's method begins with the coefficients in `start`."""
    groups = [group for group in groups if group]
    products = free + [product for group in groups for product in group]
    membership = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    features = evaluate(products, task.values)
    remaining = dict(start)
    coefficients = np.array([remaining.pop(product, 0.0) for product in products])
    margin, penalties = coefficients @ features, None
    for _ in range(NEWTON_STEPS if task.binary else 1):
        response, weights = task.linearised(margin)
        moments, right = gram(features[1:].T, weights), features @ (weights * response)
        scale = totals(membership, np.diag(moments)[len(free) :]) / np.bincount(membership) + 1e-12
        # To begin with, each group is expected to explain a third as much as the noise.
        updates = UPDATES if penalties is None else 2
        penalties = 3 * np.bincount(membership) * scale / len(response) if penalties is None else penalties
        for _ in range(updates):
            diagonal = np.append(np.zeros(len(free)), penalties[membership])
            inverse = _inverse(moments, diagonal)
            proposal = inverse @ right
            used = np.maximum(1 - diagonal * np.diag(inverse), 1e-9)
            left = float(weights @ response**2 - proposal @ (2 * right - moments @ proposal))
            noise = 1 if task.binary else max(left, 1e-14) / max(len(response) - used.sum(), 1)
            penalties = _favoured(membership, used[len(free) :], proposal[len(free) :], noise, scale, task)
        step = proposal - coefficients
        change = step @ features
        length = _step_length(task, margin, change, diagonal, coefficients, step) if task.binary else 1
        coefficients, margin = coefficients + length * step, margin + length * change
        if weights @ change**2 < 3:
            break
    # A polynomial must not run wild on a new row beyond those that it has seen.
    curved = np.array([len(product) > 1 for product in products])
    bounds = np.where(curved, [features.min(axis=1), features.max(axis=1)], [[-np.inf], [np.inf]])
    return Ridge(products, bounds, coefficients, inverse, noise, margin)


def _step_length(task: Task, margin: Floats, change: Floats, penalties: Floats, start: Floats, step: Floats) -> float:
    """Halved until the penalised loss falls. A full step overshoots where the response is rare."""

    def objective(length: float) -> float:
        return float(task.losses(margin + length * change).sum() + penalties @ (start + length * step) ** 2 / 2)

    current = objective(0)
    return next((0.5**halvings for halvings in range(12) if objective(0.5**halvings) <= current), 0.0)


def _favoured(membership: Codes, used: Floats, coefficients: Floats, noise: float, scale: Floats, task: Task) -> Floats:
    penalties = noise * totals(membership, used) / (totals(membership, coefficients**2) + 1e-300)
    least = LEAST_LOGISTIC_PENALTY if task.binary else 1e-9 * scale
    return np.asarray(np.clip(penalties, least, 1e4 * scale + least))


def _inverse(moments: Floats, penalties: Floats) -> Floats:
    factor = lapack.dpotrf(moments + np.diag(penalties + 1e-10 * np.diag(moments) + 1e-12), lower=True)[0]
    half = lapack.dtrtri(factor, lower=True)[0]
    return np.asarray(half.T @ half)

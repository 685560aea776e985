"""Ridge regression in which each group of terms takes the penalty that the evidence favours (MacKay 1992)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from equipoise.ensemble import constants
from equipoise.ensemble.links import IDENTITY, LOGIT, Link
from equipoise.ensemble.products import Product, evaluate, with_directions
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.least_squares import gram
from equipoise.numerics.newton import backtrack
from equipoise.numerics.weighted import totals


@dataclass(frozen=True)
class TrainingRows:
    values: Floats  # (columns, rows)
    response: Floats
    weights: Floats
    link: Link

    def usual_mean(self) -> Floats:
        """Kept inside 0 to 1, where every link is finite: a fold may have no event. An amount's mean is scaled to 1."""
        return np.asarray(np.clip(self.response.mean(), 0.5 / len(self.response), 1 - 0.5 / len(self.response)))

    def losses(self, margin: Floats) -> Floats:
        return self.weights * self.link.loss(margin, self.response)

    def linearised(self, margin: Floats) -> tuple[Floats, Floats]:
        """The working response f + (y - p) / v and weights w v of iteratively reweighted least squares."""
        if self.link is IDENTITY:
            return self.response, self.weights
        mean, usual = self.link.mean(margin), self.link.variance(self.usual_mean())
        variance = np.maximum(self.link.variance(mean), constants.VARIANCE_FLOOR * usual)
        return margin + (self.response - mean) / variance, self.weights * variance


@dataclass(frozen=True, eq=False)
class Ridge:
    products: list[Product]
    directions: Floats | None  # that the products use as further columns
    bounds: Floats  # (2, products)
    coefficients: Floats
    inverse: Floats  # of the penalised normal equations
    noise: float  # the residuals' variance
    margin: Floats  # on the rows that it learnt from

    def features(self, values: Floats) -> Floats:
        """(products, rows), from (columns, rows)."""
        features = evaluate(self.products, with_directions(values, self.directions))
        return np.clip(features, self.bounds[0][:, None], self.bounds[1][:, None], out=features)

    def margins(self, scenarios: list[Floats]) -> Floats:
        """(scenarios, rows), from each one's (columns, rows)."""
        return np.array([self.coefficients @ self.features(values) for values in scenarios])

    def t_squared(self) -> Floats:
        """Each coefficient's square over its posterior variance."""
        return np.asarray(self.coefficients**2 / np.diag(self.inverse) / self.noise)


def fit_ridge(
    rows: TrainingRows,
    free: list[Product],
    groups: list[list[Product]],
    start: dict[Product, float],
    directions: Floats | None = None,
) -> Ridge:
    """Minimises the loss plus, for each group, its penalty times the sum of its squared coefficients.

    `free` terms, the constant first, have no penalty. Newton's method begins with the coefficients in `start`.
    """
    groups = [group for group in groups if group]
    products = free + [product for group in groups for product in group]
    group_of = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    sizes, penalised = np.bincount(group_of), slice(len(free), None)
    features = evaluate(products, with_directions(rows.values, directions))
    unused = dict(start)
    coefficients = np.array([unused.pop(product, 0.0) for product in products])
    margin, penalties = coefficients @ features, None
    is_linear, is_binary = rows.link is IDENTITY, rows.link is LOGIT
    for _ in range(1 if is_linear else constants.NEWTON_STEPS):
        response, weights = rows.linearised(margin)
        moments, right = gram(features[1:].T, weights), features @ (weights * response)
        scale = totals(group_of, np.diag(moments)[penalised]) / sizes + 1e-12
        least = 1e-9 * scale if is_linear else constants.LEAST_PENALTY
        updates = constants.FIRST_EVIDENCE_UPDATES if penalties is None else constants.LATER_EVIDENCE_UPDATES
        if penalties is None:
            penalties = constants.NOISE_TO_GROUP_VARIANCE * sizes * scale / len(response)
        for _ in range(updates):
            diagonal = np.append(np.zeros(len(free)), penalties[group_of])
            root = _root_of_inverse(moments, diagonal)
            proposal = root @ right @ root
            effective_df = np.maximum(1 - diagonal * np.einsum("ij,ij->j", root, root), 1e-9)
            squared_residuals = float(weights @ response**2 - proposal @ (2 * right - moments @ proposal))
            noise = 1 if is_binary else max(squared_residuals, 1e-14) / max(len(response) - effective_df.sum(), 1)
            favoured = mackay_update(group_of, effective_df[penalised], proposal[penalised], noise)
            penalties = np.clip(favoured, least, 1e4 * scale + least)
        step = proposal - coefficients
        change = step @ features
        length = 1 if is_linear else _step_length(rows, margin, change, diagonal, coefficients, step)
        coefficients, margin = coefficients + length * step, margin + length * change
        if weights @ change**2 < constants.NEGLIGIBLE_STEP * noise:
            break
    # A product must not extrapolate on a new row beyond those that it has seen.
    curved = np.array([len(product) > 1 for product in products])
    bounds = np.where(curved, [features.min(axis=1), features.max(axis=1)], [[-np.inf], [np.inf]])
    return Ridge(products, directions, bounds, coefficients, root.T @ root, noise, margin)


def mackay_update(group_of: Codes, effective_df: Floats, coefficients: Floats, noise: float) -> Floats:
    """(groups,): the noise's variance times a group's effective degrees of freedom, over its squared coefficients."""
    return noise * totals(group_of, effective_df) / (totals(group_of, coefficients**2) + 1e-300)


def _step_length(
    rows: TrainingRows, margin: Floats, change: Floats, penalties: Floats, start: Floats, step: Floats
) -> float:
    """A full step overshoots where the response is rare."""

    def loss_at(length: float) -> tuple[float, None]:
        return float(rows.losses(margin + length * change).sum() + penalties @ (start + length * step) ** 2 / 2), None

    accepted = backtrack(loss_at, loss_at(0)[0], constants.NEWTON_HALVINGS)
    return accepted[0] if accepted else 0.0


def _root_of_inverse(moments: Floats, penalties: Floats) -> Floats:
    """R, such that R' R inverts the penalised normal equations."""
    factor = lapack.dpotrf(moments + np.diag(penalties + 1e-10 * np.diag(moments) + 1e-12), lower=True)[0]
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])

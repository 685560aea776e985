"""Allowing for chances that were fitted by maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from equipoise.inference.sandwich import sandwich
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.least_squares import cross, gram, predict, solve


@dataclass(frozen=True)
class Likelihood:
    x: Floats  # (rows, p)
    density: Floats  # (rows,): each chance's derivative in its linear predictor
    residual: Floats  # (rows,): each weighted log likelihood's derivative in its linear predictor
    information: Floats  # (1 + p, 1 + p)

    def score_covariance(self, clusters: Codes | None) -> Floats:
        """(1 + p, 1 + p): the middle of the coefficients' sandwich, where rows are weighted or not independent."""
        if clusters is None:
            return gram(self.x, self.residual**2)
        return sandwich(np.vstack([self.residual, self.x.T * self.residual]), clusters)

    def influence_on(self, derivatives: Floats) -> Floats:
        """Each row moves the coefficients, and they the estimates: g' I^-1 x_i residual_i.

        `derivatives` and the answer are (estimates, rows). They are the estimates' in each row's chance, from which
        g, the gradient in the coefficients, follows (Lunceford and Davidian 2004).
        """
        gradients = [cross(self.x, row * self.density) for row in derivatives]
        return np.array([predict(self.x, solve(self.information, gradient)) * self.residual for gradient in gradients])

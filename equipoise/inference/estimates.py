"""Estimates with their uncertainty: the one input to contrasts, ratios, intervals and joint tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from api_schemas.result import SeMethod
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.weighted import divide, totals


@dataclass(frozen=True)
class Influence:
    """To first order, an estimate's error is the sum of its influence values (Hampel 1974)."""

    values: Floats  # (k, rows)
    # (rows,): rows with one number are dependent. The numbers hold across outcomes and subgroups.
    units: Codes


@dataclass(frozen=True)
class Estimates:
    values: Floats  # (k,)
    covariance: Floats  # (k, k)
    method: SeMethod
    influence: Influence | None = None
    # Of the t distribution that tests and intervals refer to.
    df: float = np.inf

    @property
    def se(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    def contrast(self, matrix: Floats) -> "Estimates":
        """C v with covariance C V C', for C of (contrasts, k)."""
        return self.transformed(matrix @ self.values, matrix)

    def transformed(self, values: Floats, jacobian: Floats) -> "Estimates":
        """g(v) with covariance J V J', by the delta method. `jacobian` is (len(values), k)."""
        influence = self.influence and Influence(jacobian @ self.influence.values, self.influence.units)
        return replace(self, values=values, covariance=jacobian @ self.covariance @ jacobian.T, influence=influence)

    def allowing_for(self, bias: Floats) -> "Estimates":
        """With V + B' B as the covariance: the mean squared error, had they independent biases B of (sources, k)."""
        return replace(self, covariance=self.covariance + bias.T @ bias)

    def intervals(self, alpha: float) -> Floats:
        """(k, 2): v -+ t(1 - alpha / 2) se."""
        return np.asarray(self.values[:, None] + np.outer(self.se, [1, -1]) * stdtrit(self.df, alpha / 2))

    def p_values(self) -> Floats:
        """(k,): two-sided, of v / se (Godfrey 2021, section 1.6)."""
        return np.asarray(2 * stdtr(self.df, -np.abs(divide(self.values, self.se))))


def correlation(each: Sequence[Estimates]) -> Floats:
    """(m, m), of m single estimates, from their influence values summed by unit. One with none gets 0."""
    influences = {index: estimate.influence for index, estimate in enumerate(each) if estimate.influence}
    count = 1 + max((influence.units.max() for influence in influences.values()), default=0)
    # Only units that several estimates rest on add to a covariance. Subgroups may share none.
    uses = np.zeros(count, np.int32)
    for influence in influences.values():
        uses[influence.units] += 1
    shared = np.flatnonzero(uses > 1)
    directions = np.zeros((len(each), len(shared)))
    for index, influence in influences.items():
        sums = totals(influence.units, influence.values[0], count)
        directions[index] = sums[shared] / (np.linalg.norm(sums) or 1)
    found = directions @ directions.T
    np.fill_diagonal(found, 1)
    return found

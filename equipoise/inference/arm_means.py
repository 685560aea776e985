"""Each arm's mean outcome in the target population, in the form that a variance needs."""

from dataclasses import dataclass, replace

import numpy as np

from equipoise.data.arms import Arms
from equipoise.numerics.arrays import Floats
from equipoise.numerics.weighted import divide


@dataclass(frozen=True)
class ArmMeans:
    """values[a] = target . predictions[a] + weights[a] . residuals (Robins, Rotnitzky and Zhao 1994)."""

    arms: Arms
    values: Floats  # (arms,)
    target: Floats  # (rows,), summing to 1
    weights: Floats  # (arms, rows)
    predictions: Floats  # (arms, rows); without an outcome model, the arm's mean throughout
    residuals: Floats  # (rows,); where outcomes are missing, 0 or divided by the chance of being observed
    bias_allowance: Floats  # (sources, arms): biases of plausible size, as from the outcome model
    # (rows,): how many rows each one's residual stands for. It is 0 where the outcome is missing.
    standing_for: Floats | float = 1.0
    is_modelled: bool = False
    # (arms, rows): the further weight that each residual has through the outcome model's fit.
    model_weights: Floats | float = 0.0
    # Residuals of rows that the model learnt from are too small by about this factor.
    inflation: Floats | float = 1.0
    capped_rows: int = 0
    # (arms, rows): influence through the fitted chance of being observed. None if every outcome is.
    censoring_influence: Floats | None = None

    @property
    def is_plain(self) -> bool:
        """Whether these are weighted means of outcomes that were all observed."""
        return not self.is_modelled and self.censoring_influence is None

    @property
    def plain_residuals(self) -> Floats:
        """(rows,): not divided by the chance of being observed."""
        return divide(self.residuals, np.asarray(self.standing_for))

    def allowing_for(self, bias: Floats) -> "ArmMeans":
        """With one more source of bias, of (arms,)."""
        return replace(self, bias_allowance=np.vstack([self.bias_allowance, bias]))

    def influence(self, balanced: Floats | None = None, inflation: Floats | float = 1.0) -> Floats:
        """(arms, rows): (w + model weights) (r - own b) + target (predictions + b - mean).

        b, `balanced`, is (arms, rows): the part of the residuals that the design balances exactly.
        """
        balanced = np.zeros((len(self.arms), 1)) if balanced is None else balanced
        noise = (self.residuals - self.arms.own(balanced)) * self.inflation * inflation
        spread = self.predictions + balanced - self.values[:, None]
        influence = (self.weights + self.model_weights) * noise + self.target * spread
        return np.asarray(influence if self.censoring_influence is None else influence + self.censoring_influence)

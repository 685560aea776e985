"""An arm against the control: intervals that hold on both sides, and the test that goes with them.

Each arm's mean gets limits of its own, at which it lies so many of the standard errors that it would have *there*
(Wilson 1927). The two arms' limits are joined as errors are, in quadrature (Zou and Donner 2008).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from api_schemas.result import Ratio
from equipoise.inference.estimates import Estimates
from equipoise.inference.noise import ArmNoise
from equipoise.numerics.arrays import Floats

# The standard error is read off the 95% interval. Narrower intervals are in proportion to that one.
USUAL_Z = float(-ndtri(0.025))
# The normal deviates among which a p-value is looked up. Past the last it is under 1e-299.
DEVIATES = np.geomspace(USUAL_Z, 37, 60)
# Round a confidence ellipse, from its point with the most extreme difference.
ANGLES = np.linspace(0, 2 * np.pi, 720, endpoint=False)
BELOW, ABOVE = -1, 1


@dataclass(frozen=True)
class Contrast:
    means: Estimates  # of all arms
    noise: ArmNoise
    arm: int
    alpha: float

    @cached_property
    def difference(self) -> Estimates:
        """The arm less the control, with the standard error on the side that faces 0."""
        return replace(self._wald, covariance=np.array([[self.se_towards(self._facing_zero) ** 2]]))

    def se_towards(self, side: int) -> float:
        """The distance to that end of the 95% interval, over 1.96."""
        return float(self._reach(side, USUAL_Z)[0] / USUAL_Z)

    def interval(self) -> tuple[float, float]:
        """Of the difference."""
        low, high = (self._wald.values[0] + side * self._reach(side, self._critical)[0] for side in (BELOW, ABOVE))
        return float(low), float(high)

    def p_value(self) -> float:
        """The alpha at which the interval would end at 0."""
        # The interval's own deviate is among them, so the two cannot disagree.
        deviates = np.union1d([0, self._critical], DEVIATES)
        deviate = np.interp(abs(self._wald.values[0]), self._reach(self._facing_zero, deviates), deviates)
        return float(2 * ndtr(-deviate))

    def ratio(self, scale: Callable[[Floats], Floats] = np.positive, most: float = np.inf) -> Ratio:
        """scale(the arm's mean) / scale(the control's), for means between 0 and `most`.

        Its limits are its extremes over the ellipses that give the difference's (Fieller 1954), so its interval leaves
        out 1 just when that one leaves out 0. A figure that has no bound is null.
        """

        def at(means: Floats) -> Floats:
            top, bottom = scale(np.where(means < self._negligible, 0, means).clip(max=most))
            return np.where(top == bottom, 1, top / bottom)

        with np.errstate(all="ignore"):
            low, high = at(self._ellipse(BELOW)).min(), at(self._ellipse(ABOVE)).max()
            return Ratio(estimate=float(at(self.means.values[self._pair])), ci=(low, high))

    @property
    def _pair(self) -> list[int]:
        return [self.arm, len(self.means.values) - 1]

    @property
    def _negligible(self) -> float:
        """A smaller mean is rounding noise in a 0."""
        return float(1e-12 * np.abs(self.means.values).max())

    @property
    def _critical(self) -> float:
        return float(-ndtri(self.alpha / 2))

    @property
    def _facing_zero(self) -> int:
        return BELOW if self._wald.values[0] > 0 else ABOVE

    @cached_property
    def _wald(self) -> Estimates:
        return self.means.contrast(np.array([[1.0, -1.0]]) @ np.eye(len(self.means.values))[self._pair])

    @cached_property
    def _shares(self) -> Floats:
        """(2,): each arm's share of the noise."""
        noise = self.noise.variance[self._pair] + 1e-300
        return np.asarray(noise / noise.sum())

    @cached_property
    def _parts(self) -> Floats:
        """(2,): the difference's variance, shared out so."""
        return np.asarray(self._wald.se[0] ** 2 * self._shares)

    @cached_property
    def _df(self) -> float:
        """Welch's (1947), and no more than clusters or imputations allow."""
        return min(float(1 / np.sum(self._shares**2 / self.noise.df[self._pair])), self.means.df)

    def _variances(self, side: int, deviates: Floats | float) -> Floats:
        """(deviates, 2): (h / z)^2, where an arm's limit lies h from its mean, and h^2 = t^2 (variance + growth h)."""
        noise, (arm, control) = self.noise, self._pair
        rising, falling = (noise.growth_above, noise.growth_below)[::side]
        growth, z = np.array([rising[arm], falling[control]]), np.maximum(np.reshape(deviates, (-1, 1)), USUAL_Z)
        t = np.minimum(np.abs(stdtrit(self._df, ndtr(-z))), 1e6)
        # Where fitting the score takes some of the residuals' variance away, their tail shrinks with it.
        kept = min(1, (self._parts.sum() + 1e-300) / (noise.variance[self._pair].sum() + 1e-300))
        half = t * t * growth * np.sqrt(kept) / 2
        return np.asarray(((half + np.sqrt(half**2 + t * t * self._parts)) / z) ** 2)

    def _reach(self, side: int, deviates: Floats | float) -> Floats:
        """How far the difference's limit lies from it, at each normal deviate."""
        return np.asarray(deviates * np.sqrt(self._variances(side, deviates).sum(axis=1)))

    def _ellipse(self, side: int) -> Floats:
        """(2, angles): pairs of means on the edge of the confidence region, as that side's variances give it."""
        variances = self._variances(side, self._critical)[0]
        covariance = self.means.covariance[np.ix_(self._pair, self._pair)] + np.diag(variances - self._parts)
        se = np.sqrt(variances.sum()) + 1e-300
        # The control's mean moves with the difference, and also apart from it, together with the arm's.
        with_difference = (covariance[0, 1] - covariance[1, 1]) / se
        apart = np.sqrt(max(covariance[1, 1] - with_difference**2, 0))
        moves = side * np.outer([with_difference + se, with_difference], np.cos(ANGLES)) + apart * np.sin(ANGLES)
        return np.asarray(self.means.values[self._pair, None] + self._critical * moves)

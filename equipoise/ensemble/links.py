"""The canonical links of generalised linear models (McCullagh and Nelder 1989). A margin is on the link's scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, xlogy

from equipoise.numerics.arrays import Floats
from equipoise.numerics.links import log_odds, logistic_loss


@dataclass(frozen=True)
class Link:
    name: str
    margin: Callable[[Floats], Floats]  # of a mean
    mean: Callable[[Floats], Floats]  # of a margin
    variance: Callable[[Floats], Floats]  # of a mean, up to the dispersion; also the mean's slope in the margin
    loss: Callable[[Floats, Floats], Floats]  # of a margin and a response
    ceiling: Callable[[Floats], float] = lambda responses: np.inf  # on the margins of new rows


IDENTITY = Link("identity", np.asarray, np.asarray, np.ones_like, lambda margin, y: (y - margin) ** 2)
LOGIT = Link("logit", log_odds, expit, lambda mean: mean * (1 - mean), lambda margin, y: logistic_loss(margin, y)[0])
# The loss is half the Poisson deviance. An exponential must not run past every response that was seen.
LOG = Link(
    "log",
    np.log,
    np.exp,
    np.asarray,
    lambda margin, y: np.exp(np.minimum(margin, 50)) - y * (1 + margin) + xlogy(y, y),
    lambda responses: np.log(responses.max() + 1e-9),
)

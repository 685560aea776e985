"""The logit and probit links, and their losses."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr, logit

from equipoise.numerics.arrays import Floats

# From linear predictors and responses to each row's loss, and its first and second derivatives in the predictor.
RowLoss = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]


def log_odds(chances: Floats) -> Floats:
    """log(p / (1 - p)), finite also at exactly 0 and 1."""
    return np.asarray(logit(np.clip(chances, 1e-12, 1 - 1e-12)))


def logistic_loss(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    """log(1 + exp(f)) - y f, then p - y and p (1 - p), from one exponential that cannot overflow."""
    odds_against_likelier = np.exp(-np.abs(predictor))
    likelier = 1 / (1 + odds_against_likelier)
    loss = np.maximum(predictor, 0) - response * predictor - np.log(likelier)
    return loss, 0.5 + np.copysign(likelier - 0.5, predictor) - response, odds_against_likelier * likelier**2


def probit_loss(predictor: Floats, response: Floats) -> tuple[Floats, Floats, Floats]:
    """-log Phi(s f) with s = 2 y - 1, then -s m and m (m + s f), where m is the inverse Mills ratio."""
    sign = 2 * response - 1
    log_chance = log_ndtr(sign * predictor)
    mills = np.exp(-(predictor**2) / 2 - log_chance) / np.sqrt(2 * np.pi)
    return -log_chance, -sign * mills, mills * (mills + sign * predictor)

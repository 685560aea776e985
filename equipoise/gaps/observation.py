"""The chance of being observed, by which rows that have a value stand in for rows like them that lack it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, entr, expit

from equipoise.data.sample import Sample
from equipoise.inference.likelihood import Likelihood
from equipoise.numerics.arrays import Floats, Mask
from equipoise.numerics.least_squares import predict
from equipoise.numerics.links import logistic_loss
from equipoise.numerics.newton import minimise
from equipoise.numerics.weighted import mean
from equipoise.runtime.threads import Threads

# With fewer gaps, or fewer observed rows, than this for each coefficient, the slopes are shrunk.
ROWS_PER_COEFFICIENT = 2
# On standardised columns, the first is a prior SD of 0.5. The second only keeps separation finite.
SHRINKING_PENALTY, SLIGHT_PENALTY = 4.0, 1e-4


@dataclass(frozen=True)
class ObservationModel:
    chance: Floats  # (rows,): of being observed
    likelihood: Likelihood
    bic: float
    is_informative: bool  # whether it beats one chance for all, by the likelihood ratio test at 5%


def fit_observation(observed: Mask, sample: Sample, threads: Threads) -> ObservationModel:
    """Logistic regression of being observed on the arm and the score's predictors (Hernán and Robins 2020, 12.6).

    Each arm gets slopes of its own if the Bayesian information criterion prefers that.
    """
    x, in_arms = sample.predictors.values, sample.arms.indicators[sample.arms.by_size[:-1]]
    response, rarer = observed.astype(np.float64), min(observed.sum(), (~observed).sum())
    share = mean(response, sample.weight)

    def fitted(columns: Floats) -> ObservationModel:
        penalty = np.full(1 + columns.shape[1], SLIGHT_PENALTY)
        if rarer < ROWS_PER_COEFFICIENT * len(penalty):
            penalty[len(sample.arms) :] = SHRINKING_PENALTY
        best = minimise(logistic_loss, columns, response, sample.weight, penalty=penalty, threads=threads)
        predictor = predict(columns, best.coefficients)
        loss, slope, density = logistic_loss(predictor, response)
        likelihood = Likelihood(columns, density, -sample.weight * slope, best.hessian)
        bic = 2 * sample.weight @ loss + len(penalty) * np.log(len(sample))
        gain = 2 * sample.weight @ (entr([share, 1 - share]).sum() - loss)
        return ObservationModel(
            np.maximum(expit(predictor), 1e-12), likelihood, bic, gain > chdtri(len(penalty) - 1, 0.05)
        )

    shared = np.vstack([in_arms, x.T])
    models = [fitted(shared.T)]
    if rarer >= ROWS_PER_COEFFICIENT * len(sample.arms) * (1 + x.shape[1]):
        models.append(fitted(np.vstack([shared, *(x.T * in_arm for in_arm in in_arms)]).T))
    return min(models, key=lambda model: model.bic)

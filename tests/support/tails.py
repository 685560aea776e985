"""Outcomes on which a symmetric interval errs on one side, and some on which it is right."""

from functools import cache

import numpy as np
import polars as pl
from scipy.special import expit

from equipoise import estimate


def revenue(lift=1.0):
    def outcomes(x, random):
        spent = (random.random(len(x)) < expit(0.5 * x - 1.5)) * random.lognormal(0.3 * x, 1.5)
        return spent, lift * spent

    return outcomes


def profit(x, random):
    """The tail is of losses."""
    return (5 - revenue()(x, random)[0],) * 2


def events(log_odds, effect=0.0):
    def outcomes(x, random):
        chance = random.random(len(x))
        return tuple(1.0 * (chance < expit(log_odds + 0.4 * x + shift)) for shift in (0, effect))

    return outcomes


def counts(x, random):
    rate = 0.05 * np.exp(0.3 * x) * random.gamma(0.5, 2, len(x))
    return random.poisson(rate), random.poisson(2 * rate)


def costs(x, random):
    cost = random.lognormal(0.3 * x, 1)
    return cost, 1.3 * cost


def normal(x, random):
    untreated = 10 + x + random.normal(size=len(x))
    return untreated, untreated + 1


# The rows, the treatment's log-odds, and the outcomes without and with it.
TAILS = {
    "Revenue, 70 of 4,000 treated": (4000, -4.2, revenue()),
    "The same, with a lift of 50%": (4000, -4.2, revenue(1.5)),
    "Revenue, 70 of 4,000 untreated": (4000, 4.2, revenue()),
    "Profit with a tail of losses, 70 treated": (4000, -4.2, profit),
    "About 1 event among the treated": (800, -2, events(-4.7)),
    "About 4 events, at twice the odds": (1500, -2, events(-4.7, 0.7)),
    "About 12 events": (1500, -2, events(-2.8)),
    "About 2 treated without the event": (800, -2, events(3.8)),
    "Sparse counts, doubled": (1500, -3.5, counts),
    "Normal, 25 of 600 treated": (600, -3.3, normal),
    "Normal, even arms": (600, 0, normal),
    "Log-normal, even arms": (1000, 0, costs),
    "A common event, even arms": (400, 0, events(-0.5, 0.5)),
}


@cache
def true_means(name):
    random = np.random.default_rng(0)
    return np.mean(TAILS[name][2](random.normal(size=4_000_000), random), axis=1)


def misses(name, draw, spec):
    """For the difference, the ratio and Wald's difference: whether the interval is too low, or too high; its width."""
    (rows, log_odds, outcomes), random = TAILS[name], np.random.default_rng([7, draw])
    x, other = random.normal(size=(2, rows))
    z = random.random(rows) < expit(log_odds + 0.5 * x - 0.3 * other)
    frame = pl.DataFrame({"x": x, "other": other, "z": z, "y": np.choose(z, outcomes(x, random))})
    effect, (control, treated) = (
        estimate(frame, treatment="z", outcome="y", covariates=["x", "other"], **spec).effect,
        true_means(name),
    )
    of_ratio = [np.inf if end is None else end for end in effect.mean_ratio.ci] if effect.mean_ratio else None
    wald = effect.textbook.ci if effect.textbook else None
    intervals = zip((effect.ci, of_ratio, wald), (treated - control, treated / control, treated - control), strict=True)
    return [(ends[1] < truth, ends[0] > truth, np.ptp(ends)) if ends else (np.nan,) * 3 for ends, truth in intervals]

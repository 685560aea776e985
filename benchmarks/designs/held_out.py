"""Designs that `auto` was not developed on: outcomes that follow scores and factors, and not single columns.

Once a change has been chosen by its results here, move the design to `development.py` and write another.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from benchmarks.designs.case import World, invented, named, rotated


def dense_quadratic(n: int, random: Generator) -> World:
    """Each of 25 covariates matters a little, and so does each of their products."""
    fixed, x = np.random.default_rng(101), random.standard_normal((25, n))
    slopes, others = fixed.standard_normal((2, 25)) / 5
    curve = np.sum(x * (fixed.standard_normal((25, 25)) @ x), axis=0) / 35
    untreated = (slopes + 0.5 * others) @ x + 0.7 * curve + random.standard_normal(n)
    return named(x), 0.7 * slopes @ x + 0.4 * curve, untreated, untreated + 1


def dense_waves(n: int, random: Generator) -> World:
    """Smooth functions of all eight covariates at once, with no direction that stands out."""
    fixed, x = np.random.default_rng(102), random.standard_normal((8, n))
    waves = np.cos(0.4 * fixed.standard_normal((60, 8)) @ x + fixed.uniform(0, 2 * np.pi, (60, 1)))
    shared, own = fixed.standard_normal((2, 60)) @ waves / np.sqrt(30)
    untreated = 1.5 * shared + own + random.standard_normal(n)
    return named(x), 0.9 * shared, untreated, untreated + 1 + 0.3 * own


def rotated_rules(n: int, random: Generator) -> World:
    """Cut-offs on scores that each sum all twelve covariates."""
    x = random.standard_normal((12, n))
    urgent = (x[0] > 0.7) | (x[1] < -1)
    untreated = 1.5 * urgent + np.maximum(x[2], 0) + 0.5 * x[3] + 0.8 * random.standard_normal(n)
    log_odds = 1.4 * urgent + 0.6 * np.maximum(x[2], 0) - 0.3 * x[4] - 1
    return named(rotated(x, 103)), log_odds, untreated, untreated - 0.5 - 0.4 * urgent


def rotated_friedman(n: int, random: Generator) -> World:
    """The test function of Friedman (1991), on mixed-up covariates."""
    x = random.standard_normal((10, n))
    u = ndtr(x)
    wave, bowl = np.sin(np.pi * u[0] * u[1]), (u[2] - 0.5) ** 2
    untreated = 2.5 * wave + 5 * bowl + 2.5 * u[3] + 1.25 * u[4] + random.standard_normal(n)
    return named(rotated(x, 104)), 1.8 * wave + 4 * bowl - 1.4, untreated, untreated + 0.5 + u[0]


def single_index(n: int, random: Generator) -> World:
    """Both ends of one score are bad. Treatment follows a second score, and a little of that harm."""
    fixed = np.random.default_rng(105)
    x = np.vstack([random.standard_normal((12, n)), 2.0 * (random.random((8, n)) < 0.5) - 1])
    index, other = fixed.standard_normal((2, 20)) @ x / np.sqrt(20)
    harm = np.sqrt(1 + 4 * (index - 0.3) ** 2) + 0.5 * np.sin(2 * index)
    untreated = harm + random.standard_normal(n)
    return named(x), 0.6 * other + 0.45 * harm - 1.2, untreated, untreated - 0.7


def single_index_event(n: int, random: Generator) -> World:
    """A risk that is flat and then climbs along one score of 15 correlated covariates."""
    x = 0.5 * random.standard_normal(n) + 0.87 * random.standard_normal((15, n))
    index = np.random.default_rng(106).normal(0.04, 0.25, 15) @ x
    risk, chance = -2 + 2.2 * np.logaddexp(0, 3 * (index - 0.3)) / 3, random.random(n)
    log_odds = -0.9 + 0.9 * np.abs(index + 0.4) + 0.3 * x[0]
    return named(x), log_odds, 1.0 * (chance < expit(risk)), 1.0 * (chance < expit(risk - 0.5))


def latent_factors(n: int, random: Generator) -> World:
    """Thirty items measure three factors. All follows the items' factor scores, so nothing is unmeasured."""
    loadings = np.random.default_rng(107).normal(0, 0.25, (30, 3)) + 0.8 * np.repeat(np.eye(3), 10, axis=0)
    x = loadings @ random.standard_normal((3, n)) + 0.7 * random.standard_normal((30, n))
    a, b, c = np.linalg.pinv(loadings) @ x
    untreated = a + 0.6 * a * b + np.abs(c) + random.standard_normal(n)
    return named(x), 0.5 * a + 0.35 * a * b + 0.6 * np.abs(c) - 0.7, untreated, untreated + 1 + 0.4 * b


def targeted_selection(n: int, random: Generator) -> World:
    """Treatment goes to those with the worst prognosis, as in Hahn, Murray and Carvalho (2020)."""
    x, group = random.standard_normal((8, n)), random.integers(0, 3, n)
    prognosis = np.array([1, -0.5, -2])[group] + 2 * np.abs(x[:4].sum(axis=0) / 2 - 1) + 0.5 * x[4] - 2
    chance = 0.05 + 0.85 * ndtr(prognosis / 1.5 - 0.4 * x[5])
    untreated = prognosis + random.standard_normal(n)
    covariates = named(x) | {"group": [f"g{code}" for code in group]}
    return covariates, np.log(chance / (1 - chance)), untreated, untreated + 1 + 0.5 * x[6] * (group == 0)


def targeted_costs(n: int, random: Generator) -> World:
    """A programme for those who are expected to cost most. Many cost nothing, and a few a great deal."""
    x = np.vstack([random.standard_normal((10, n)), random.random((6, n)) < 0.25])
    need = np.random.default_rng(109).uniform(0.1, 0.35, 16) @ x
    cost = (random.random(n) < expit(need)) * np.exp(0.7 * need) * random.gamma(1.5, 1 / 1.5, n)
    return named(x), 1.1 * need - 1.2, cost, 0.8 * cost


HELD_OUT = {
    "Dense: small products": invented(dense_quadratic, 2000),
    "Dense: waves": invented(dense_waves, 1500),
    "Rotated: cut-offs": invented(rotated_rules, 2000),
    "Rotated: Friedman": invented(rotated_friedman, 1500),
    "Single index": invented(single_index, 1500),
    "Single index, an event": invented(single_index_event, 2000),
    "Latent factors": invented(latent_factors, 1500),
    "Selection on prognosis": invented(targeted_selection, 1000),
    "Selection on expected cost": invented(targeted_costs, 2000),
}

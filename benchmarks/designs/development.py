"""Our own designs, on which `auto` was developed."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from api_schemas.simulation import Steps
from benchmarks.designs.case import World, built_in, invented, named, rotated


def skewed(n: int, random: Generator) -> World:
    """Log-normal costs with a multiplicative effect."""
    x = random.standard_normal((6, n))
    cost = np.exp(0.5 * x[0] + 0.3 * x[1] - 0.2 * x[2] + 0.6 * random.standard_normal(n))
    seen = np.vstack([np.exp(x[0]), x[1:]])
    return named(seen), 0.6 * x[0] + 0.4 * x[1] - 0.3 * x[3] - 0.4, cost, 1.3 * cost


def binary(n: int, random: Generator) -> World:
    x = np.vstack([random.standard_normal((5, n)), random.random((3, n)) < 0.35])
    risk = -1.2 + 0.8 * x[0] + 0.5 * np.abs(x[1]) + 0.7 * x[5] * x[2] - 0.6 * x[6]
    chance = random.random(n)
    log_odds = 0.6 * x[0] + 0.6 * np.abs(x[1]) + 0.5 * x[5] * x[2] - 0.5 * x[6] - 0.6
    return named(x), log_odds, 1.0 * (chance < expit(risk)), 1.0 * (chance < expit(risk + 0.5))


def rare_treatment(n: int, random: Generator) -> World:
    x = random.standard_normal((8, n))
    untreated = x[0] + 0.5 * x[1] ** 2 + np.tanh(2 * x[2]) + random.standard_normal(n)
    return named(x), -3.3 + 0.5 * x[0] + 0.2 * x[1] ** 2 + 0.3 * x[2], untreated, untreated + 1 + 0.3 * x[0]


def many_covariates(n: int, random: Generator) -> World:
    x = random.standard_normal((60, n))
    for column in range(1, 60):
        x[column] = 0.5 * x[column - 1] + np.sqrt(0.75) * x[column]
    decay = 1 / np.arange(1, 61)
    untreated = decay @ x + 0.4 * x[0] * x[3] + random.standard_normal(n)
    return named(x), 0.5 * decay @ x + 0.2 * x[0] * x[3], untreated, untreated + 0.5


def categorical(n: int, random: Generator) -> World:
    region, plan, age = random.integers(0, 25, n), random.integers(0, 4, n), random.uniform(18, 80, n)
    wealth = np.sin(region * 2.3)
    untreated = wealth + (plan == 2) * age / 40 + ((age - 50) / 25) ** 2 + random.standard_normal(n)
    covariates = {"region": [f"r{code}" for code in region], "plan": [f"p{code}" for code in plan], "age": age}
    return covariates, 0.7 * wealth + 0.8 * (plan == 2) + (age - 55) / 30, untreated, untreated + 0.4 * plan


def uneven(n: int, random: Generator) -> World:
    """The effect and the noise both grow where treatment is likely."""
    x = random.uniform(-2, 2, (6, n))
    untreated = np.sin(x[0] * x[1]) + x[2] + (0.4 + 0.4 * (x[0] + 2)) * random.standard_normal(n)
    treated = untreated + 1 + x[0] + 0.5 * x[3] ** 2
    return named(x), 0.8 * x[0] + 0.5 * np.sin(x[0] * x[1]) + 0.3 * x[2], untreated, treated


def small_curved(n: int, random: Generator) -> World:
    x = random.standard_normal((5, n))
    untreated = np.exp(x[0] / 1.5) + x[1] - 0.5 * x[2] + random.standard_normal(n)
    return named(x), 0.7 * x[0] - 0.4 * x[1], untreated, untreated + 1 + 0.3 * x[1]


def friedman(n: int, random: Generator) -> World:
    """Nie and Wager (2021), set-up A."""
    x = random.random((6, n))
    wave = np.sin(np.pi * x[0] * x[1])
    score = np.clip(wave, 0.1, 0.9)
    base = wave + 2 * (x[2] - 0.5) ** 2 + x[3] + 0.5 * x[4] + random.standard_normal(n)
    effect = (x[0] + x[1]) / 2
    return named(x), np.log(score / (1 - score)), base - effect / 2, base + effect / 2


def earnings(n: int, random: Generator) -> World:
    """Zero-inflated, long-tailed earnings before and after a programme."""
    age, school = random.uniform(18, 60, n), random.integers(6, 19, n)
    ability = random.standard_normal(n)
    before = (random.random(n) > 0.25) * np.exp(2 + 0.06 * school + 0.5 * ability)
    works = random.random(n) < expit(0.3 + 1.2 * (before > 0) - ((age - 40) / 18) ** 2)
    after = works * (4 + 0.7 * before + 0.3 * school) * random.gamma(6, 1 / 6, n)
    log_odds = 0.8 - 0.45 * np.log1p(before) - (age - 35) / 40
    return {"age": age, "school": school, "before": before}, log_odds, after, after + 2 * works


def counts(n: int, random: Generator) -> World:
    x = np.vstack([random.gamma(2, 1, (3, n)), random.standard_t(5, (3, n)), random.random((4, n)) < 0.5])
    rate = np.exp(0.2 + 0.5 * np.sqrt(x[0]) + 0.4 * np.tanh(x[3]) + 0.4 * x[6] * x[7])
    log_odds = 0.7 * np.sqrt(x[0]) + 0.7 * np.tanh(x[3]) + 0.8 * x[6] * x[7] - 1.4
    return named(x), log_odds, 1.0 * random.poisson(rate), 1.0 * random.poisson(0.8 * rate)


def thresholds(n: int, random: Generator) -> World:
    """Clinical rules: treatment and outcome both follow cut-offs."""
    x = random.standard_normal((15, n))
    severe = (x[0] > 0.5) | ((x[1] > 0) & (x[2] < -0.3))
    untreated = 2 * severe + np.maximum(x[3], 0) + 0.3 * x[4] + 0.7 * random.standard_t(4, n)
    return (named(x), 1.6 * severe + 0.5 * np.maximum(x[3], 0) - 1.3, untreated, untreated - 0.5 - 0.5 * severe)


def rare_event(n: int, random: Generator) -> World:
    x = random.standard_normal((8, n))
    risk, chance = -3.2 + 0.7 * x[0] + 0.3 * x[1] * x[2] + 0.4 * x[3], random.random(n)
    log_odds = 0.6 * x[0] + 0.3 * x[1] * x[2] - 0.4 * x[4]
    return named(x), log_odds, 1.0 * (chance < expit(risk)), 1.0 * (chance < expit(risk - 0.4))


def rotated_steps(n: int, random: Generator) -> World:
    x = random.standard_normal((10, n))
    shared = (x[0] > 0.3) + 0.7 * np.sin(2 * x[1]) + (x[2] > 0) * (x[3] > 0) - 0.7 * np.abs(x[4])
    untreated = 2 * shared + x[5] + random.standard_normal(n)
    return named(rotated(x, 1)), shared - 0.3, untreated, untreated + 1


def two_scores(n: int, random: Generator) -> World:
    """Two sums of 24 correlated covariates act together."""
    x = 0.6 * np.repeat(random.standard_normal((4, n)), 6, axis=0) + 0.8 * random.standard_normal((24, n))
    a, b = np.random.default_rng(2).normal(0, 0.2, (2, 24)) @ x
    shared = np.tanh(a) * b + np.cos(1.5 * a)
    untreated = 1.5 * shared + 0.5 * b + random.standard_normal(n)
    return named(x), 0.7 * shared + 0.3 * a - 0.5, untreated, untreated + 1 + 0.3 * a


def small_network(n: int, random: Generator) -> World:
    """Twenty hinges, each along a direction of its own."""
    fixed, x = np.random.default_rng(3), random.standard_normal((9, n))
    units = np.maximum(fixed.standard_normal((20, 9)) @ x / 3 + fixed.normal(0, 0.5, (20, 1)), 0)
    shared = fixed.normal(0, 0.5, 20) @ (units - 0.45)
    untreated = 1.5 * shared + random.standard_normal(n)
    return named(x), 0.6 * shared + 0.3 * x[0], untreated, untreated + 0.5


def dense_products(n: int, random: Generator) -> World:
    """All the products of 18 correlated covariates matter a little."""
    x = 0.4 * random.standard_normal(n) + 0.9 * random.standard_normal((18, n))
    shared = np.sum(x * (np.random.default_rng(5).standard_normal((18, 18)) @ x), axis=0) / 22
    untreated = shared + x[:6].mean(axis=0) + random.standard_normal(n)
    return named(x), 0.5 * shared + 0.4 * x[0], untreated, untreated + 1


def visits(n: int, random: Generator) -> World:
    """Overdispersed counts, whose log follows a sum of 14 covariates."""
    x = random.standard_normal((14, n))
    index = np.random.default_rng(4).normal(0, 0.25, 14) @ x
    rate = np.exp(index) * random.gamma(2, 0.5, n)
    return named(x), 0.7 * index + 0.4 * x[0] - 0.5, 1.0 * random.poisson(rate), 1.0 * random.poisson(1.25 * rate)


def effect_by_need(n: int, random: Generator) -> World:
    """The effect is greatest at both ends of the sum of twelve covariates that guides the treatment."""
    x = random.standard_normal((12, n))
    need = x.sum(axis=0) / np.sqrt(12)
    untreated = need + random.standard_normal(n)
    return named(x), 1.3 * need, untreated, untreated + 2 * np.abs(need)


def steep_costs(n: int, random: Generator) -> World:
    """Expected costs span two orders of magnitude, and the dearest are seldom left untreated."""
    x = random.standard_normal((10, n))
    index = np.random.default_rng(6).normal(0, 0.35, 10) @ x
    cost = np.exp(index) * random.gamma(8, 1 / 8, n)
    return named(x), 0.8 * index + 0.3 * x[1], cost, 0.9 * cost


def mistyped_covariates(n: int, random: Generator) -> World:
    """One value in a thousand is recorded a hundred times too large."""
    x = random.standard_normal((6, n))
    shared = np.abs(x[0]) + np.maximum(x[1], 0) + 0.5 * x[2] * x[3]
    untreated = 1.5 * shared + random.standard_normal(n)
    return named(x * np.where(random.random((6, n)) < 0.001, 100, 1)), 0.7 * shared - 1, untreated, untreated + 1


DEVELOPMENT = {
    "Steps": built_in(Steps(name="steps"), 2000),
    "Skewed outcome": invented(skewed, 1500),
    "Binary outcome": invented(binary, 2000),
    "Rare treatment": invented(rare_treatment, 3000),
    "60 covariates": invented(many_covariates, 1000),
    "Categories": invented(categorical, 1500),
    "Uneven effect and noise": invented(uneven, 1500),
    "Curved, n = 150": invented(small_curved, 150),
    "Nie and Wager A": invented(friedman, 1000),
    "Earnings": invented(earnings, 1500),
    "Counts": invented(counts, 800),
    "Thresholds": invented(thresholds, 2000),
    "Rare event": invented(rare_event, 3000),
    "Steps, rotated": invented(rotated_steps, 2000),
    "Two scores": invented(two_scores, 1500),
    "Twenty hinges": invented(small_network, 1500),
    "Dense products": invented(dense_products, 1500),
    "Visits": invented(visits, 1500),
    "An effect that follows need": invented(effect_by_need, 1500),
    "Steep costs": invented(steep_costs, 1000),
    "Mistyped covariates": invented(mistyped_covariates, 800),
    "Counts, n = 100,000": invented(counts, 100_000, 20),
}

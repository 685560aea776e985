"""The designs of the accuracy benchmark.

PUBLISHED come from the literature. FURTHER were used while the default method was developed.
HELD_OUT were run only after its recipe was fixed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import distribution
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit

from api_schemas.simulation import Godfrey1, Godfrey3a, KangSchafer, Keller, SimulationDesign, Steps
from equipoise.numerics.arrays import Floats
from equipoise.studies.simulation.designs import draw, true_effect

# Covariates, the log-odds of treatment, and the outcomes without and with it.
World = tuple[dict[str, Any], Floats, Floats, Floats]


@dataclass(frozen=True)
class Case:
    # From a draw's number to its data and true effect.
    data: Callable[[int], tuple[pl.DataFrame, float]]
    draws: int = 200
    peer_draws: int = 40


def _random(number: int) -> Generator:
    return np.random.default_rng([2027, number])


def published(design: SimulationDesign, n: int) -> Case:
    truth = cache(partial(true_effect, design, "ate"))
    return Case(lambda number: (draw(design, n, _random(number)), truth()))


def invented(world: Callable[[int, Generator], World], n: int, draws: int = 100, peer_draws: int = 20) -> Case:
    @cache
    def truth() -> float:
        _, _, untreated, treated = world(2_000_000, np.random.default_rng(0))
        return float(np.mean(treated - untreated))

    def data(number: int) -> tuple[pl.DataFrame, float]:
        random = _random(number)
        covariates, log_odds, untreated, treated = world(n, random)
        z = random.random(n) < expit(log_odds)
        return pl.DataFrame(covariates | {"z": z * 1, "y": np.where(z, treated, untreated)}), truth()

    return Case(data, draws, peer_draws)


def acic(number: int) -> tuple[pl.DataFrame, float]:
    """One of the ten ACIC 2016 sets that causallib ships, with y in its standard deviations."""
    folder = distribution("causallib").locate_file("causallib/datasets/data/acic_challenge_2016")
    x = pl.read_csv(f"{folder}/x.csv", infer_schema_length=None)
    known = pl.read_csv(f"{folder}/zymu_{number + 1}.csv", infer_schema_length=None)
    y = np.where(known["z"], known["y1"], known["y0"])
    truth = np.mean((known["mu1"] - known["mu0"]).to_numpy()) / y.std()
    return x.with_columns(z=known["z"], y=y / y.std()), float(truth)


def _named(x: Floats) -> dict[str, Any]:
    return {f"x{number + 1}": column for number, column in enumerate(x)}


def skewed(n: int, random: Generator) -> World:
    """Log-normal costs with a multiplicative effect."""
    x = random.standard_normal((6, n))
    cost = np.exp(0.5 * x[0] + 0.3 * x[1] - 0.2 * x[2] + 0.6 * random.standard_normal(n))
    seen = np.vstack([np.exp(x[0]), x[1:]])
    return _named(seen), 0.6 * x[0] + 0.4 * x[1] - 0.3 * x[3] - 0.4, cost, 1.3 * cost


def binary(n: int, random: Generator) -> World:
    x = np.vstack([random.standard_normal((5, n)), random.random((3, n)) < 0.35])
    risk = -1.2 + 0.8 * x[0] + 0.5 * np.abs(x[1]) + 0.7 * x[5] * x[2] - 0.6 * x[6]
    chance = random.random(n)
    log_odds = 0.6 * x[0] + 0.6 * np.abs(x[1]) + 0.5 * x[5] * x[2] - 0.5 * x[6] - 0.6
    return _named(x), log_odds, 1.0 * (chance < expit(risk)), 1.0 * (chance < expit(risk + 0.5))


def rare_treatment(n: int, random: Generator) -> World:
    x = random.standard_normal((8, n))
    untreated = x[0] + 0.5 * x[1] ** 2 + np.tanh(2 * x[2]) + random.standard_normal(n)
    return _named(x), -3.3 + 0.5 * x[0] + 0.2 * x[1] ** 2 + 0.3 * x[2], untreated, untreated + 1 + 0.3 * x[0]


def many_covariates(n: int, random: Generator) -> World:
    x = random.standard_normal((60, n))
    for column in range(1, 60):
        x[column] = 0.5 * x[column - 1] + np.sqrt(0.75) * x[column]
    decay = 1 / np.arange(1, 61)
    untreated = decay @ x + 0.4 * x[0] * x[3] + random.standard_normal(n)
    return _named(x), 0.5 * decay @ x + 0.2 * x[0] * x[3], untreated, untreated + 0.5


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
    return _named(x), 0.8 * x[0] + 0.5 * np.sin(x[0] * x[1]) + 0.3 * x[2], untreated, treated


def small_curved(n: int, random: Generator) -> World:
    x = random.standard_normal((5, n))
    untreated = np.exp(x[0] / 1.5) + x[1] - 0.5 * x[2] + random.standard_normal(n)
    return _named(x), 0.7 * x[0] - 0.4 * x[1], untreated, untreated + 1 + 0.3 * x[1]


def friedman(n: int, random: Generator) -> World:
    """Nie and Wager (2021), set-up A."""
    x = random.random((6, n))
    wave = np.sin(np.pi * x[0] * x[1])
    score = np.clip(wave, 0.1, 0.9)
    base = wave + 2 * (x[2] - 0.5) ** 2 + x[3] + 0.5 * x[4] + random.standard_normal(n)
    effect = (x[0] + x[1]) / 2
    return _named(x), np.log(score / (1 - score)), base - effect / 2, base + effect / 2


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
    return _named(x), log_odds, 1.0 * random.poisson(rate), 1.0 * random.poisson(0.8 * rate)


def thresholds(n: int, random: Generator) -> World:
    """Clinical rules: treatment and outcome both follow cut-offs."""
    x = random.standard_normal((15, n))
    severe = (x[0] > 0.5) | ((x[1] > 0) & (x[2] < -0.3))
    untreated = 2 * severe + np.maximum(x[3], 0) + 0.3 * x[4] + 0.7 * random.standard_t(4, n)
    return (_named(x), 1.6 * severe + 0.5 * np.maximum(x[3], 0) - 1.3, untreated, untreated - 0.5 - 0.5 * severe)


def rare_event(n: int, random: Generator) -> World:
    x = random.standard_normal((8, n))
    risk, chance = -3.2 + 0.7 * x[0] + 0.3 * x[1] * x[2] + 0.4 * x[3], random.random(n)
    log_odds = 0.6 * x[0] + 0.3 * x[1] * x[2] - 0.4 * x[4]
    return _named(x), log_odds, 1.0 * (chance < expit(risk)), 1.0 * (chance < expit(risk - 0.4))


PUBLISHED = {
    **{f"Keller {name}": published(Keller(name="keller", scenario=name), 2000) for name in ("AA", "AB", "BA", "BB")},
    "Godfrey 1, n = 100": published(Godfrey1(name="godfrey_1"), 100),
    "Godfrey 3a": published(Godfrey3a(name="godfrey_3a"), 2000),
    "Kang and Schafer": published(KangSchafer(name="kang_schafer"), 1000),
    "Steps": published(Steps(name="steps"), 2000),
    "ACIC 2016": Case(acic, 10, 10),
}
FURTHER = {
    "Skewed outcome": invented(skewed, 1500),
    "Binary outcome": invented(binary, 2000),
    "Rare treatment": invented(rare_treatment, 3000),
    "60 covariates": invented(many_covariates, 1000),
    "Categories": invented(categorical, 1500),
    "Uneven effect and noise": invented(uneven, 1500),
    "Curved, n = 150": invented(small_curved, 150, 200, 40),
}
HELD_OUT = {
    "Nie and Wager A": invented(friedman, 1000),
    "Earnings": invented(earnings, 1500),
    "Counts": invented(counts, 800),
    "Thresholds": invented(thresholds, 2000),
    "Rare event": invented(rare_event, 3000),
    "Counts, n = 100,000": invented(counts, 100_000, 20, 0),
}
CASES = PUBLISHED | FURTHER | HELD_OUT

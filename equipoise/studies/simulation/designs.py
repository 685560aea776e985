"""Data with a known effect."""

from dataclasses import dataclass, field
from functools import singledispatch

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit

from api_schemas.simulation import (
    Godfrey,
    Godfrey2,
    Godfrey3a,
    Godfrey3b,
    KangSchafer,
    Keller,
    Linear,
    SimulationDesign,
    Steps,
)
from equipoise.numerics.arrays import Floats


@dataclass(frozen=True)
class Population:
    """Rows before treatment is assigned."""

    covariates: Floats
    log_odds: Floats
    untreated: Floats
    effect: Floats | float
    other_columns: dict[str, Floats] = field(default_factory=dict)


def draw(design: SimulationDesign, n: int, random: Generator) -> pl.DataFrame:
    """A data set with the design's covariates, the treatment `z` and the outcome `y`."""
    rows = population(design, n, random)
    treated = random.random(n) < expit(rows.log_odds)
    covariates = dict(zip(design.covariate_names(), rows.covariates.T, strict=True))
    observed = {"z": treated.astype(np.int64), "y": rows.untreated + rows.effect * treated}
    return pl.DataFrame({**covariates, **rows.other_columns, **observed})


def true_effect(design: SimulationDesign, estimand: str) -> float:
    """Exact where the effect is constant; otherwise the mean over a million rows."""
    random = np.random.default_rng(0)
    effect = population(design, 2, random).effect
    if not isinstance(effect, np.ndarray):
        return effect
    rows = population(design, 1_000_000, random)
    score = expit(rows.log_odds)
    tilt = {"ate": np.ones_like(score), "att": score, "atc": 1 - score, "ato": score * (1 - score)}[estimand]
    return float(np.average(rows.effect, weights=tilt * rows.other_columns.get("weight", 1.0)))


@singledispatch
def population(design: object, n: int, random: Generator) -> Population:
    """A design's rows before treatment is assigned."""
    raise TypeError(f"{design!r} is not a design")


@population.register
def _godfrey(design: Godfrey, n: int, random: Generator) -> Population:
    """Godfrey (2021), equations 5.2 to 5.11."""
    x1, x2 = random.multivariate_normal([0.5, 1], [[2, 1], [1, 1]], n, method="cholesky").T
    u, v = random.standard_normal((2, n))
    log_odds = 0.5 + 0.25 * x1 + 0.75 * x2 + v
    untreated = 1 + 0.5 * x1 + 2 * x2 + u
    if isinstance(design, Godfrey2):
        untreated = 1 + design.strength * (x1 + x2) + u
    elif isinstance(design, Godfrey3a):
        log_odds += design.interaction * x1 * x2
    elif isinstance(design, Godfrey3b):
        hidden = random.random(n) < 1 / (1 + np.exp(0.5))
        log_odds -= design.confounding * hidden
        untreated -= 0.3 * hidden
    return Population(np.column_stack([x1, x2, v]), log_odds, untreated, design.effect)


# The paper prints no coefficients. These put logistic regression with full matching near its table.
KELLER_SELECTION = np.array([-0.34, -0.13, -0.28, -0.18, -0.11, 0.36, -0.59, 0.06, -0.22, 0.51, -0.03, -0.24])
KELLER_OUTCOME = np.array([0.24, 0.38, -0.50, 0.40, -0.60, -0.30, 0.06, -0.66, 0.58, 0.34, -0.58, -0.40])
# Two covariates, counted from 1, and their product's coefficient in the selection and in the outcome.
KELLER_PRODUCTS = [
    (1, 12, -0.25, -0.20),
    (2, 12, -0.16, -0.13),
    (2, 10, 0.10, -0.47),
    (4, 12, -0.22, 0.10),
    (1, 8, 0.19, 0.21),
    (2, 2, -0.30, -0.28),
    (5, 5, 0.28, 0.39),
    (8, 8, 0.18, 0.29),
    (11, 11, 0.22, 0.25),
]


@population.register
def _keller(design: Keller, n: int, random: Generator) -> Population:
    count = design.covariates
    x = np.sqrt(0.7) * random.standard_normal((n, count)) + np.sqrt(0.3) * random.standard_normal((n, 1))
    scale = np.sqrt(12 / count)
    log_odds = -0.5 + x @ np.resize(KELLER_SELECTION, count) * scale
    untreated = 1 + x @ np.resize(KELLER_OUTCOME, count) * scale + random.standard_normal(n)
    for first, second, in_selection, in_outcome in KELLER_PRODUCTS[: design.higher_order_terms]:
        product = design.strength * x[:, first - 1] * x[:, second - 1]
        log_odds += (design.scenario[0] == "B") * in_selection * product
        untreated += (design.scenario[1] == "B") * in_outcome * product
    return Population(x, log_odds, untreated, design.effect)


@population.register
def _kang_schafer(design: KangSchafer, n: int, random: Generator) -> Population:
    u1, u2, u3, u4, noise = random.standard_normal((5, n))
    seen = [np.exp(u1 / 2), u2 / (1 + np.exp(u1)) + 10, (u1 * u3 / 25 + 0.6) ** 3, (u2 + u4 + 20) ** 2]
    untreated = 210 + 27.4 * u1 + 13.7 * (u2 + u3 + u4) + noise
    return Population(np.column_stack(seen), -u1 + 0.5 * u2 - 0.25 * u3 - 0.1 * u4, untreated, 10.0)


@population.register
def _steps(design: Steps, n: int, random: Generator) -> Population:
    x = random.standard_normal((10, n))
    shared = (x[0] > 0.3) + 0.7 * np.sin(2 * x[1]) + (x[2] > 0) * (x[3] > 0) - 0.7 * np.abs(x[4])
    return Population(x.T, shared - 0.3, 2 * shared + x[5] + random.standard_normal(n), 0.75 + 0.5 * (x[0] > 0))


@population.register
def _linear(design: Linear, n: int, random: Generator) -> Population:
    cluster = np.arange(n) // design.cluster_size
    shared = random.standard_normal((7, n))[:, cluster]
    x = (random.standard_normal((4, n)) + shared[:4]) / np.sqrt(2)
    untreated = 1 + np.array([1, 0.5, -0.5, 0.25]) @ x + (random.standard_normal(n) + shared[4]) / np.sqrt(2)
    log_odds = -1 + np.array([0.4, -0.3, 0.2, 0.2]) @ x + 0.8 * shared[5] * (design.cluster_size > 1)
    # A fifth of the population has the larger effect, and half of the survey's sample.
    oversampled = (shared[6] > 0) * design.survey
    weight = np.where(oversampled, 0.4, 1.6) if design.survey else np.ones(n)
    effect = design.effect + oversampled - 0.2 if design.survey else design.effect
    return Population(x.T, log_odds, untreated, effect, {"cluster": cluster.astype(float), "weight": weight})

"""A design, as numbered draws of data with a known effect."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.special import expit
from scipy.stats import ortho_group

from api_schemas.simulation import SimulationDesign
from equipoise.numerics.arrays import Floats
from equipoise.studies.simulation.designs import draw, true_effect

# Covariates, the log-odds of treatment, and the outcomes without and with it.
World = tuple[dict[str, Any], Floats, Floats, Floats]


@dataclass(frozen=True)
class Case:
    # From a draw's number to its data and true effect.
    data: Callable[[int], tuple[pl.DataFrame, float]]
    draws: int


def built_in(design: SimulationDesign, n: int) -> Case:
    """One of the designs that simulation jobs offer."""
    truth = cache(partial(true_effect, design, "ate"))
    return Case(lambda number: (draw(design, n, _random(number)), truth()), 100)


def invented(world: Callable[[int, Generator], World], n: int, draws: int = 60) -> Case:
    @cache
    def truth() -> float:
        _, _, untreated, treated = world(2_000_000, np.random.default_rng(0))
        return float(np.mean(treated - untreated))

    def data(number: int) -> tuple[pl.DataFrame, float]:
        random = _random(number)
        covariates, log_odds, untreated, treated = world(n, random)
        z = random.random(n) < expit(log_odds)
        return pl.DataFrame(covariates | {"z": z * 1, "y": np.where(z, treated, untreated)}), truth()

    return Case(data, draws)


def named(x: Floats) -> dict[str, Any]:
    return {f"x{number + 1}": column for number, column in enumerate(x)}


def rotated(x: Floats, seed: int) -> Floats:
    """The same information, with none of it along a single column. `x` is (columns, rows)."""
    return np.asarray(ortho_group.rvs(len(x), random_state=seed) @ x)


def _random(number: int) -> Generator:
    return np.random.default_rng([2027, number])

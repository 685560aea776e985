"""What a stack is asked to predict, and from which columns."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from equipoise.arrays import Codes, Floats, Mask, expit
from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.stacking.knots import Grid, make_grid
from equipoise.stacking.ridge import Task

CHUNK_ROWS = 4_000


@dataclass(frozen=True)
class Problem:
    grid: Grid  # the predictors, then tamed copies of the wild ones, then for an outcome the treatment
    whole: Task
    treated: Mask
    # The treatment column's value under each arm. Empty where the treatment is the response.
    arm_values: tuple[float, ...]

    def task(self, rows: Codes) -> Task:
        whole = self.whole
        return Task(whole.values.take(rows, axis=1), whole.response[rows], whole.weights[rows], whole.binary)

    def versions(self, rows: Codes) -> list[Floats]:
        """The rows' columns under each arm, or just as they are."""
        values = self.grid.values.take(rows, axis=1)
        return [np.vstack([values[:-1], np.full(len(rows), value)]) for value in self.arm_values] or [values]

    def observed(self, margins: Floats, rows: Codes | slice = slice(None)) -> Floats:
        """Of (... by) versions by rows, the version that each row is in."""
        return np.where(self.treated[rows], margins[..., 0, :], margins[..., -1, :])

    def losses(self, margins: Floats, rows: Codes | slice = slice(None)) -> Floats:
        return self.whole.losses(self.observed(margins, rows), rows)

    def loss(self, margins: Floats, rows: Codes | slice = slice(None)) -> float:
        return float(self.losses(margins, rows).sum())

    def response_scale(self, margins: Floats) -> Floats:
        return expit(margins) if self.whole.binary else margins


def pose(sample: Sample, predictors: Features, outcome: Floats | None = None, binary: bool = True) -> Problem:
    """The problem of predicting the outcome or, without one, the treatment."""
    x = predictors.values.T
    wild = [column for column, term in zip(x, predictors.terms, strict=True) if not term.binary and _is_wild(column)]
    columns = [x, *map(_tamed, wild)]
    arm_values: tuple[float, ...] = ()
    if outcome is not None:
        share = float(sample.response.mean())
        arm_values = (1 - share, -share)
        columns.append(sample.response - share)
    grid = make_grid(np.vstack(columns))
    whole = Task(grid.values, sample.response if outcome is None else outcome, sample.weight, binary)
    return Problem(grid, whole, sample.treated, arm_values)


def chunks(rows: Codes) -> list[Codes]:
    """Few enough rows at a time for their features to stay in cache."""
    return np.array_split(rows, 1 + len(rows) // CHUNK_ROWS)


def at_most(count: int, rows: Codes) -> Codes:
    """Evenly spaced, which within an arm is at random."""
    return rows if len(rows) <= count else rows[np.arange(count) * len(rows) // count]


def _is_wild(column: Floats) -> bool:
    """Skewed or heavy-tailed, well beyond what chance would make a normal column."""
    squares = column * column
    chance = 1 / np.sqrt(len(column))
    return bool(
        abs(squares @ column) / len(column) > 0.6 + 7 * chance or squares @ squares / len(column) > 5 + 15 * chance
    )


def _tamed(column: Floats) -> Floats:
    """About the column's normal scores, by interpolation between a few quantiles."""
    levels = np.array([0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999])
    quantiles, first = np.unique(np.quantile(column, levels, method="nearest"), return_index=True)
    scores = np.interp(column, quantiles, np.add.reduceat(ndtri(levels), first) / np.diff(first, append=len(levels)))
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))

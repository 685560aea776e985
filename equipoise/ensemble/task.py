"""What a stack is asked to predict, and from which columns. A margin is a prediction on the scale of the link."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from equipoise.data.features import Features
from equipoise.data.sample import Sample
from equipoise.ensemble.constants import KURTOSIS_LIMIT, SKEWNESS_LIMIT
from equipoise.ensemble.knots import KnotGrid, make_grid
from equipoise.ensemble.links import LOGIT, Link
from equipoise.ensemble.products import Factor, Product
from equipoise.ensemble.ridge import TrainingRows
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.links import log_odds

CHUNK_ROWS = 4_000
NORMAL_SCORE_LEVELS = np.array([0.001, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 0.999])


@dataclass(frozen=True)
class PredictionTask:
    # The predictors, then the normal scores of the heavy-tailed ones, then for an outcome the score's logit
    # and the treatment.
    grid: KnotGrid
    whole: TrainingRows  # a row whose response is unknown has no weight
    treated: Mask
    # The treatment column's value under each arm. Empty where the treatment is the response.
    arm_values: tuple[float, ...] = ()

    @property
    def treatment(self) -> list[Product]:
        """Its term in an outcome's model, whose coefficient is never shrunk."""
        return [(Factor(len(self.grid.values) - 1),)] if self.arm_values else []

    @property
    def predictor_count(self) -> int:
        """The columns before the score's."""
        return len(self.grid.values) - 2 * len(self.treatment)

    def with_link(self, link: Link, centre: float, scale: float) -> "PredictionTask":
        """Whose response is less `centre`, over `scale`."""
        return replace(self, whole=replace(self.whole, response=(self.whole.response - centre) / scale, link=link))

    def training(self, rows: Codes) -> TrainingRows:
        whole = self.whole
        return TrainingRows(whole.values.take(rows, axis=1), whole.response[rows], whole.weights[rows], whole.link)

    def with_response(self, rows: Codes) -> Codes:
        """Those of the rows that a model can learn from."""
        return rows[self.whole.weights[rows] > 0]

    def scenarios(self, rows: Codes) -> list[Floats]:
        """The rows' columns, as (columns, rows), under each arm; or for the treatment, just as they are."""
        values = self.grid.values.take(rows, axis=1)
        return [np.vstack([values[:-1], np.full(len(rows), value)]) for value in self.arm_values] or [values]

    def factual(self, margins: Floats, rows: Codes | slice = slice(None)) -> Floats:
        """From (..., scenarios, rows), each row's margin in the scenario that it is in."""
        return np.where(self.treated[rows], margins[..., 0, :], margins[..., -1, :])

    def losses(self, margins: Floats) -> Floats:
        return self.whole.losses(self.factual(margins))

    def loss(self, margins: Floats) -> float:
        return float(self.losses(margins).sum())


def treatment_task(sample: Sample) -> PredictionTask:
    """Predicting the treatment from the sample's predictors."""
    grid = make_grid(np.vstack(_columns(sample.predictors)))
    return PredictionTask(grid, TrainingRows(grid.values, sample.treatment, sample.weight, LOGIT), sample.treated)


def outcome_task(
    sample: Sample, predictors: Features, scores: Floats, outcome: Floats, observed: Mask
) -> PredictionTask:
    """Predicting an outcome from these predictors, the propensity score and the centred treatment, as a risk."""
    share, logits = float(sample.treatment.mean()), log_odds(scores)
    logits = (logits - logits.mean()) / max(logits.std(), 1e-6)
    grid = make_grid(np.vstack([*_columns(predictors), logits, sample.treatment - share]))
    whole = TrainingRows(grid.values, outcome, sample.weight * observed, LOGIT)
    return PredictionTask(grid, whole, sample.treated, (1 - share, -share))


def chunks(rows: Codes) -> list[Codes]:
    """Few enough rows at a time for their features to stay in cache."""
    return np.array_split(rows, 1 + len(rows) // CHUNK_ROWS)


def is_heavy_tailed(column: Floats) -> bool:
    """Whether a standardised column's third or fourth moment is well beyond what a normal one has by chance."""
    squares, chance = column * column, np.array([1, 1 / np.sqrt(len(column))])
    skewness, kurtosis = squares @ column / len(column), squares @ squares / len(column)
    return bool(abs(skewness) > chance @ SKEWNESS_LIMIT or kurtosis > chance @ KURTOSIS_LIMIT)


def normal_scores(column: Floats) -> Floats:
    """About Phi^-1(rank / n), standardised, by interpolation between a few quantiles."""
    quantiles, first = np.unique(np.quantile(column, NORMAL_SCORE_LEVELS, method="nearest"), return_index=True)
    at_quantiles = np.add.reduceat(ndtri(NORMAL_SCORE_LEVELS), first) / np.diff(first, append=len(NORMAL_SCORE_LEVELS))
    scores = np.interp(column, quantiles, at_quantiles)
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))


def _columns(predictors: Features) -> list[Floats]:
    x = predictors.values.T
    continuous = (column for column, term in zip(x, predictors.terms, strict=True) if not term.binary)
    return [x, *map(normal_scores, filter(is_heavy_tailed, continuous))]

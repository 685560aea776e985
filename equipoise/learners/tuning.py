"""One tuner for all learners: a cross-validated grid search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.methods import Hyperparameters
from api_schemas.model_summary import Trial, TuningTrace
from api_schemas.spec import Spec
from equipoise.adjustments import adjust
from equipoise.arrays import Floats, effective_size, logit, mean
from equipoise.data.sample import Sample
from equipoise.diagnostics.differences import standardised_differences
from equipoise.regression import logistic_loss
from equipoise.run import Run
from equipoise.scores import Scores

H = TypeVar("H", bound=Hyperparameters)
# Learns from a sample and scores other rows under each candidate, sharing what work it can among them.
Path = Callable[[Sample, Floats, list[H]], list[Floats]]

FOLDS = 3
TUNING_ROWS = 20_000
# Balance on every product of more columns than this costs more than the fits.
BALANCE_COLUMNS = 60
# A candidate may not buy balance with more of the effective sample than this, beside the best predictor.
LEAST_ESS_SHARE = 0.5


@dataclass(frozen=True)
class Tried:
    """One candidate's scores for every row of a sample."""

    held_out: Floats  # each from a model that did not see the row
    # As the learner would deliver them, once for each fold's model. Balance is averaged over these.
    delivered: list[Floats]


Trier = Callable[[Sample, list[H], Run], list[Tried]]


@dataclass(frozen=True)
class Tuned(Generic[H]):
    settings: H
    trace: TuningTrace | None = None
    held_out: Floats | None = None  # the chosen candidate's scores, if tuning saw every row


def tune(
    sample: Sample, spec: Spec, run: Run, settings: H, grid: Mapping[str, Sequence[float]], trier: Trier[H]
) -> Tuned[H]:
    """`settings` holds the defaults and what the spec gives; only what it does not give is searched."""
    grid = {name: values for name, values in grid.items() if name not in spec.hyperparameters}
    if spec.tuning not in ("balance", "prediction") or not grid:
        return Tuned(settings)
    part = sample.subsample(TUNING_ROWS)
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    candidates = [settings.model_copy(update=choice) for choice in choices]
    with run.stage("tuning", 0, 0.7) as tuning:
        tried = trier(part, candidates, tuning)
        judged = _with_least_balanced_columns(part)
        imbalances, sizes = np.array(
            run.map(
                lambda one: np.mean([_balance(judged, scores, spec) for scores in one.delivered], axis=0),
                tried,
                part.covariates.values.size,
            )
        ).T
    objectives = losses = np.array([_log_loss(part, one.held_out) for one in tried])
    if spec.tuning == "balance":
        # Nor may it overfit until, on held-out rows, it predicts worse than no model at all.
        tolerable = max(losses.min(), _log_loss(part, np.full(len(part), mean(part.response, part.weight))))
        sound = (sizes >= LEAST_ESS_SHARE * sizes[np.argmin(losses)]) & (losses <= tolerable)
        objectives = np.where(sound, imbalances, np.inf)
    best = int(np.lexsort((losses, objectives.round(9)))[0])
    trials = [
        Trial(
            hyperparameters=choice,
            asamd=imbalances[i],
            log_loss=losses[i],
            ess=sizes[i],
            objective=objectives[i],
            chosen=i == best,
        )
        for i, choice in enumerate(choices)
    ]
    trace = TuningTrace(criterion=spec.tuning, rows=len(part), trials=trials)
    return Tuned(candidates[best], trace, tried[best].held_out if part is sample else None)


def cross_validated(path: Path[H], seed: int) -> Trier[H]:
    def trier(sample: Sample, candidates: list[H], run: Run) -> list[Tried]:
        folds = np.unique(sample.folds(FOLDS, np.random.default_rng([seed, 1])), return_inverse=True)[1]
        finished = []

        def score_all(fold: int) -> list[Floats]:
            scores = path(sample.take(np.flatnonzero(folds != fold)), sample.predictors.values, candidates)
            finished.append(fold)
            run.progress("tuning", len(finished) / FOLDS)
            return scores

        by_fold = run.map(score_all, range(folds.max() + 1))
        return [Tried(np.choose(folds, scores), list(scores)) for scores in zip(*by_fold, strict=True)]

    return trier


def _log_loss(sample: Sample, scores: Floats) -> float:
    return mean(logistic_loss(logit(np.clip(scores, 1e-4, 1 - 1e-4)), sample.response)[0], sample.weight)


def _balance(sample: Sample, scores: Floats, spec: Spec) -> tuple[float, float]:
    """ASAMD and the effective size after the adjustment that the spec asks for."""
    try:
        weights = adjust(sample, Scores(scores), spec).weights
    except EquipoiseError:
        return np.inf, 0.0
    imbalance = standardised_differences(sample, weights, spec.estimand).asamd().overall.after
    return imbalance or 0.0, 4 / sum(1 / effective_size(weights[arm]) for arm in sample.arms)


def _with_least_balanced_columns(sample: Sample) -> Sample:
    x = sample.covariates.values
    gaps = np.abs(x[sample.arms[0]].mean(axis=0) - x[sample.arms[1]].mean(axis=0))
    return replace(sample, covariates=sample.covariates.select(sorted(np.argsort(-gaps)[:BALANCE_COLUMNS].tolist())))

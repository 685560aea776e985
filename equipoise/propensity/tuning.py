"""One tuner for all learners: a cross-validated grid search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.hyperparameters import Hyperparameters
from api_schemas.model_summary import Trial, TuningTrace
from equipoise.data.sample import Sample
from equipoise.design.adjusting import make_design
from equipoise.design.design import DesignOptions
from equipoise.design.scores import Scores
from equipoise.diagnostics.differences import standardised_differences
from equipoise.numerics.arrays import Floats
from equipoise.numerics.links import log_odds, logistic_loss
from equipoise.numerics.weighted import effective_size, mean
from equipoise.propensity.learner import LearnerOptions
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

Candidate = TypeVar("Candidate", bound=Hyperparameters)
# Learns from a sample and scores other rows under each candidate, sharing what work it can among them.
FitPath = Callable[[Sample, Floats, list[Candidate]], list[Floats]]

FOLDS = 3
TUNING_ROWS = 20_000
# Balance on every product of more columns than this costs more than the fits.
BALANCE_COLUMNS = 60
# A candidate may not buy balance with more of the effective sample than this, beside the best predictor.
LEAST_ESS_SHARE = 0.5


@dataclass(frozen=True)
class CandidateScores:
    """One candidate's scores for every row of a sample."""

    held_out: Floats  # each from a model that did not see the row
    # As the learner would deliver them, once for each fold's model. Balance is averaged over these.
    delivered: list[Floats]


TryCandidates = Callable[[Sample, list[Candidate], Threads, Stages], list[CandidateScores]]


@dataclass(frozen=True)
class Tuned(Generic[Candidate]):
    settings: Candidate
    trace: TuningTrace | None = None
    held_out: Floats | None = None  # the chosen candidate's scores, if tuning saw every row


def tune(
    sample: Sample,
    options: LearnerOptions,
    threads: Threads,
    stages: Stages,
    settings: Candidate,
    grid: Mapping[str, Sequence[float]],
    try_candidates: TryCandidates[Candidate],
) -> Tuned[Candidate]:
    """The candidate with the least held-out log loss, or the least ASAMD (Keller, Kim and Steiner 2013, study 2).

    `settings` holds the defaults and what the spec gives; only what it does not give is searched.
    """
    grid = {name: values for name, values in grid.items() if name not in options.hyperparameters}
    if options.tuning == "none" or not grid:
        return Tuned(settings)
    part = sample.subsample(TUNING_ROWS)
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    candidates = [settings.model_copy(update=choice) for choice in choices]
    with stages.stage("tuning", 0, 0.7) as tuning:
        tried = try_candidates(part, candidates, threads, tuning)
        judged = _with_least_balanced_columns(part)
        imbalances, sizes = np.array(
            threads.map(
                lambda one: np.mean([_balance(judged, scores, options.design) for scores in one.delivered], axis=0),
                tried,
                part.covariates.values.size,
            )
        ).T
    objectives = losses = np.array([_log_loss(part, one.held_out) for one in tried])
    if options.tuning == "balance":
        # Nor may it overfit until, on held-out rows, it predicts worse than no model at all.
        tolerable = max(losses.min(), _log_loss(part, np.full(len(part), mean(part.treatment, part.weight))))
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
    trace = TuningTrace(criterion=options.tuning, rows=len(part), trials=trials)
    return Tuned(candidates[best], trace, tried[best].held_out if part is sample else None)


def cross_validated(path: FitPath[Candidate], seed: int) -> TryCandidates[Candidate]:
    """Tries candidates in three folds."""

    def try_candidates(
        sample: Sample, candidates: list[Candidate], threads: Threads, stages: Stages
    ) -> list[CandidateScores]:
        folds = np.unique(sample.folds(FOLDS, np.random.default_rng([seed, 1])), return_inverse=True)[1]
        finished = []

        def score_all(fold: int) -> list[Floats]:
            scores = path(sample.take(np.flatnonzero(folds != fold)), sample.predictors.values, candidates)
            finished.append(fold)
            stages.report("tuning", len(finished) / FOLDS)
            return scores

        by_fold = threads.map(score_all, range(folds.max() + 1))
        return [CandidateScores(np.choose(folds, scores), list(scores)) for scores in zip(*by_fold, strict=True)]

    return try_candidates


def _log_loss(sample: Sample, scores: Floats) -> float:
    return mean(logistic_loss(log_odds(np.clip(scores, 1e-4, 1 - 1e-4)), sample.treatment)[0], sample.weight)


def _balance(sample: Sample, scores: Floats, design: DesignOptions) -> tuple[float, float]:
    """ASAMD and the effective size after the adjustment that the spec asks for."""
    try:
        weights = make_design(sample, Scores(scores), design).weights
    except EquipoiseError:
        return np.inf, 0.0
    imbalance = standardised_differences(sample, weights, design.population).asamd().overall.after
    return imbalance or 0.0, 4 / sum(1 / effective_size(weights[arm]) for arm in sample.arms)


def _with_least_balanced_columns(sample: Sample) -> Sample:
    x = sample.covariates.values
    gaps = np.abs(x[sample.arms[0]].mean(axis=0) - x[sample.arms[1]].mean(axis=0))
    return replace(sample, covariates=sample.covariates.select(sorted(np.argsort(-gaps)[:BALANCE_COLUMNS].tolist())))

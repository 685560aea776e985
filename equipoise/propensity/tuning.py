"""One tuner for all learners: a grid search for the scores that balance best, or that predict best."""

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
from equipoise.diagnostics.differences import Differences, standardised_differences
from equipoise.numerics.arrays import Floats
from equipoise.numerics.links import log_odds, logistic_loss
from equipoise.numerics.weighted import effective_size, mean
from equipoise.propensity.learner import LearnerOptions
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

Candidate = TypeVar("Candidate", bound=Hyperparameters)
# Learns from a sample and scores other rows under each candidate, sharing what work it can among them.
FitPath = Callable[[Sample, Floats, list[Candidate]], list[Floats]]
# Each candidate's scores for a sample's rows: held out to judge prediction, and as delivered to judge balance.
TryCandidates = Callable[[Sample, list[Candidate], Threads, Stages], list[Floats]]

FOLDS = 3
TUNING_ROWS = 20_000
# Balance on every product of more columns than this costs more than the fits.
BALANCE_COLUMNS = 60
# Empirical; see benchmarks/tuning.py. The share of an outcome that is taken to follow what sets the arms apart,
CONFOUNDED_SHARE = 0.4
# and the share of the defaults' expected squared bias that another candidate must get under.
CLEARLY_BETTER = 0.8
# Nor may a candidate buy balance with less than this share of the defaults' effective sample.
LEAST_ESS_SHARE = 0.7


@dataclass(frozen=True)
class Tuned(Generic[Candidate]):
    settings: Candidate
    trace: TuningTrace | None = None
    scores: Floats | None = None  # those that the chosen candidate was judged by, if tuning saw every row


def tune(
    sample: Sample,
    options: LearnerOptions,
    threads: Threads,
    stages: Stages,
    settings: Candidate,
    grid: Mapping[str, Sequence[float]],
    try_candidates: TryCandidates[Candidate],
) -> Tuned[Candidate]:
    """The candidate that balances best (Keller, Kim and Steiner 2013, study 2), or has the least held-out log loss.

    `settings` holds the defaults, which are always tried, and what the spec gives, which is not searched.
    """
    grid = {
        name: sorted({*values, getattr(settings, name)})
        for name, values in grid.items()
        if name not in options.hyperparameters
    }
    if options.tuning == "none" or not grid:
        return Tuned(settings)
    part = sample.subsample(TUNING_ROWS)
    choices = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    candidates = [settings.model_copy(update=choice) for choice in choices]
    with stages.stage("tuning", 0, 0.7) as tuning:
        tried, judged = try_candidates(part, candidates, threads, tuning), _with_least_balanced_columns(part)
        balances = threads.map(
            lambda scores: _balance(judged, scores, options.design), tried, part.covariates.values.size
        )
    objectives, asamds, sizes = np.array(balances).T
    defaults = candidates.index(settings)
    objectives[defaults] *= CLEARLY_BETTER
    objectives[sizes < LEAST_ESS_SHARE * sizes[defaults]] = np.inf
    losses = np.full(len(tried), np.nan)
    if options.tuning == "prediction":
        objectives = losses = np.array([_log_loss(part, scores) for scores in tried])
    best = int(np.argmin(objectives.round(12)))
    trials = [
        Trial(
            hyperparameters=choice,
            asamd=asamds[i],
            log_loss=losses[i],
            ess=sizes[i],
            objective=objectives[i],
            chosen=i == best,
        )
        for i, choice in enumerate(choices)
    ]
    trace = TuningTrace(criterion=options.tuning, rows=len(part), trials=trials)
    return Tuned(candidates[best], trace, tried[best] if part is sample else None)


def along(path: FitPath[Candidate], options: LearnerOptions) -> TryCandidates[Candidate]:
    """Tries candidates on all rows for balance, and in three folds for prediction."""

    def try_candidates(sample: Sample, candidates: list[Candidate], threads: Threads, stages: Stages) -> list[Floats]:
        x = sample.predictors.values
        if options.tuning == "balance":
            return threads.map(lambda whole: path(whole, x, candidates), [sample])[0]
        folds = np.unique(sample.folds(FOLDS, np.random.default_rng([options.seed, 1])), return_inverse=True)[1]
        by_fold = threads.map(
            lambda fold: path(sample.take(np.flatnonzero(folds != fold)), x, candidates), range(folds.max() + 1)
        )
        return [np.choose(folds, scores) for scores in zip(*by_fold, strict=True)]

    return try_candidates


def expected_squared_bias(differences: Differences) -> float:
    """(1 - c) mean(d^2) + c (u . d)^2, averaged over main effects, squares and products. d is the differences after.

    It is for an unknown outcome of which a share c follows u, the unit vector of the signed squares of the differences
    before. ASAMD would be mostly chance, which is least for smooth scores; along u, what they leave adds up instead.
    """
    by_kind = []
    for entries in differences.kinds.values():
        before, after = differences.before[entries], differences.after[entries]
        if after.size:
            along_confounding = (before * np.abs(before) @ after) ** 2 / (np.sum(before**4) + 1e-100)
            by_kind.append((1 - CONFOUNDED_SHARE) * np.mean(after**2) + CONFOUNDED_SHARE * along_confounding)
    return float(np.mean(by_kind or 0))


def _log_loss(sample: Sample, scores: Floats) -> float:
    return mean(logistic_loss(log_odds(np.clip(scores, 1e-4, 1 - 1e-4)), sample.treatment)[0], sample.weight)


def _balance(sample: Sample, scores: Floats, design: DesignOptions) -> tuple[float, float, float]:
    """The expected squared bias, ASAMD and the effective size after the adjustment that the spec asks for."""
    try:
        weights = make_design(sample, Scores(scores), design).weights
    except EquipoiseError:
        return np.inf, np.inf, 0.0
    differences = standardised_differences(sample, weights, design.population)
    size = 4 / sum(1 / effective_size(weights[arm]) for arm in sample.arms)
    return expected_squared_bias(differences), differences.asamd().overall.after or 0.0, size


def _with_least_balanced_columns(sample: Sample) -> Sample:
    x = sample.covariates.values
    gaps = np.abs(x[sample.arms[0]].mean(axis=0) - x[sample.arms[1]].mean(axis=0))
    return replace(sample, covariates=sample.covariates.select(sorted(np.argsort(-gaps)[:BALANCE_COLUMNS].tolist())))

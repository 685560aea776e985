"""The outcome model `auto`."""

import numpy as np

from equipoise.data.features import Features
from equipoise.design.design import Design
from equipoise.ensemble.constants import LEAST_POSITIVE
from equipoise.ensemble.fold import Fold
from equipoise.ensemble.links import IDENTITY, LOG
from equipoise.ensemble.stack import Stack, cross_fit
from equipoise.ensemble.task import PredictionTask, chunks, is_heavy_tailed, outcome_task
from equipoise.numerics.arrays import Floats
from equipoise.outcomes.outcome import Outcome
from equipoise.outcomes.outcome_fit import OutcomeFit, r_squared
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


def fit(
    outcome: Outcome, design: Design, predictors: Features, seed: int, threads: Threads, stages: Stages
) -> OutcomeFit:
    """A cross-fitted stack (Chernozhukov and others 2018), in which the treatment is one more column."""
    sample, centre, scale = design.sample, 0.0, 1.0
    task = outcome_task(sample, predictors, design.scores.values, outcome.values, outcome.observed)
    if not outcome.family.is_probability:
        task, centre, scale = _as_amount(task, outcome.known)
    link = task.whole.link
    stack = cross_fit(task, sample, np.random.default_rng([seed, 4]), threads, stages)
    predictions, linear = (centre + scale * link.mean(each) for each in (stack.margins, stack.linear_margins))
    # An arm with no events has a mean of exactly 0, which a model that is shared with the other only comes near.
    for code, arm in enumerate(sample.arms):
        if np.ptp(seen := outcome.values[arm][outcome.observed[arm]]) == 0:
            predictions[code] = linear[code] = seen[0]

    def outcome_sensitivities(loadings: Floats) -> Floats:
        on_margins, weights = loadings * link.variance(predictions / scale), np.zeros_like(loadings)
        parts = threads.map(lambda fold: _through_fold(stack, fold, on_margins), stack.folds, task.grid.values.size)
        for fold, part in zip(stack.folds, parts, strict=True):
            weights[:, fold.train] += part * sample.weight[fold.train] / stack.repeats
        return weights

    summary = stack.summary(2 * scale if link is LOG else scale**2)
    summary.r_squared = r_squared(outcome, predictions, sample.arms)
    summary.hyperparameters["link"] = link.name
    # The error that remains is taken to have the shape of the one that the blend removed from the linear member.
    plausible_error = stack.remaining_error * (linear - predictions)
    return OutcomeFit(predictions, outcome_sensitivities, summary, plausible_error=plausible_error)


def _as_amount(task: PredictionTask, known: Floats) -> tuple[PredictionTask, float, float]:
    """The task with its link and a standardised response, and the centre and scale that undo that.

    Counts, costs and other skewed amounts get a log link, and a variance that grows with the mean, if a linear model
    fits them better so.
    """
    mean, sd = float(known.mean()), float(known.std())
    additive = task.with_link(IDENTITY, mean, sd)
    if known.min() >= 0 and np.count_nonzero(known) >= LEAST_POSITIVE and is_heavy_tailed((known - mean) / sd):
        multiplicative = task.with_link(LOG, 0, mean)
        if _linear_error(multiplicative) * mean < _linear_error(additive) * sd:
            return multiplicative, 0, mean
    return additive, mean, sd


def _linear_error(task: PredictionTask) -> float:
    """The root of the linear model's squared errors, on the response's scale."""
    rows = np.arange(len(task.treated))
    fold = Fold(task, rows, rows[:0])
    seen = task.training(fold.train)
    return float(np.sqrt(seen.weights @ (seen.response - seen.link.mean(fold.linear.margin)) ** 2))


def _through_fold(stack: Stack, fold: Fold, loadings: Floats) -> Floats:
    """(arms, training rows). Given its terms and penalties, a ridge model is linear in the outcomes that it saw."""
    task, weights = fold.task, np.zeros((len(loadings), len(fold.train)))
    for model, share in zip(map(fold.once, stack.members), stack.blend, strict=True):
        if share:
            gradient = sum(
                np.array([model.features(x) @ row[rows] for x, row in zip(task.scenarios(rows), loadings, strict=True)])
                for rows in chunks(fold.test)
            )
            direction = share * gradient @ model.inverse
            weights += np.hstack(
                [direction @ model.features(task.training(rows).values) for rows in chunks(fold.train)]
            )
    return weights

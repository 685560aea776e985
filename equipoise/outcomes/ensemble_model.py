"""The outcome model `auto`."""

import numpy as np

from api_schemas.model_summary import ModelSummary
from equipoise.data.features import Features
from equipoise.design.design import Design
from equipoise.ensemble.fold import Fold
from equipoise.ensemble.stack import Stack, cross_fit
from equipoise.ensemble.task import PredictionTask, chunks, outcome_task
from equipoise.numerics.arrays import Floats
from equipoise.outcomes.outcome import Outcome
from equipoise.outcomes.outcome_fit import OutcomeFit, r_squared
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


def fit(
    outcome: Outcome, design: Design, predictors: Features, seed: int, threads: Threads, stages: Stages
) -> OutcomeFit:
    """A cross-fitted stack (Chernozhukov and others 2018), in which the treatment is one more column."""
    sample, binary = design.sample, outcome.family.is_probability
    centre, scale = (0.0, 1.0) if binary else (float(outcome.known.mean()), float(outcome.known.std()))
    task = outcome_task(
        sample, predictors, design.scores.values, (outcome.values - centre) / scale, outcome.observed, binary
    )
    stack = cross_fit(task, sample, np.random.default_rng([seed, 4]), threads, stages)
    predictions, linear = (centre + scale * task.response_scale(each) for each in (stack.margins, stack.linear_margins))
    # An arm with no events has a mean of exactly 0, which a model that is shared with the other only comes near.
    for code, arm in enumerate(sample.arms):
        if np.ptp(seen := outcome.values[arm][outcome.observed[arm]]) == 0:
            predictions[code] = linear[code] = seen[0]

    def outcome_sensitivities(loadings: Floats) -> Floats:
        on_margins = loadings * predictions * (1 - predictions) if binary else loadings
        weights = np.zeros_like(loadings)
        parts = threads.map(
            lambda fold: _through_fold(task, stack, fold, on_margins), stack.folds, task.grid.values.size
        )
        for fold, part in zip(stack.folds, parts, strict=True):
            weights[:, fold.train] += part * sample.weight[fold.train] / stack.repeats
        return weights

    summary = ModelSummary(
        method="auto",
        hyperparameters=stack.settings(),
        members=[member.model_copy(update={"loss": (member.loss or 0) * scale**2}) for member in stack.members],
        r_squared=r_squared(outcome, predictions, sample.arms),
    )
    # The error that remains is taken to have the shape of the one that the blend removed from the linear member.
    plausible_error = stack.remaining_error_share * (linear - predictions)
    return OutcomeFit(predictions, outcome_sensitivities, summary, plausible_error=plausible_error)


def _through_fold(task: PredictionTask, stack: Stack, fold: Fold, loadings: Floats) -> Floats:
    """(arms, training rows). Given its terms and penalties, a ridge model is linear in the outcomes that it saw."""
    weights = np.zeros((len(loadings), len(fold.train)))
    for model in dict.fromkeys(fold.models):
        if share := stack.model_weights @ [other is model for other in fold.models]:
            gradient = sum(
                np.array(
                    [
                        model.features(values) @ row[rows]
                        for values, row in zip(task.scenarios(rows), loadings, strict=True)
                    ]
                )
                for rows in chunks(fold.test)
            )
            direction = share * gradient @ model.inverse
            weights += np.hstack(
                [direction @ model.features(task.training(rows).values) for rows in chunks(fold.train)]
            )
    return weights

"""The outcome model `auto`."""

import numpy as np

from api_schemas.model_summary import ModelSummary
from equipoise.arrays import Floats
from equipoise.data.sample import Sample
from equipoise.data.study import Outcome
from equipoise.effects.outcome_fit import OutcomeFit, explained
from equipoise.run import Run
from equipoise.stacking.fold import Fold
from equipoise.stacking.problem import Problem, chunks, pose
from equipoise.stacking.stack import Stack, cross_fit


def fit_stack(sample: Sample, outcome: Outcome, seed: int, run: Run) -> OutcomeFit:
    y, binary = outcome.values, outcome.event is not None
    centre, scale = (0.0, 1.0) if binary else (float(y.mean()), float(y.std()))
    problem = pose(sample, outcome.predictors, (y - centre) / scale, binary)
    stack = cross_fit(problem, sample, np.random.default_rng([seed, 4]), run, may_repeat=True)
    predictions = centre + scale * problem.response_scale(stack.margins)

    def pull_back(loadings: Floats) -> Floats:
        on_margins = loadings * predictions * (1 - predictions) if binary else loadings
        weights = np.zeros_like(loadings)
        parts = run.map(
            lambda fold: _through_fold(problem, stack, fold, on_margins), stack.folds, problem.grid.values.size
        )
        for fold, part in zip(stack.folds, parts, strict=True):
            weights[:, fold.train] += part * sample.weight[fold.train] / stack.repeats
        return weights

    summary = ModelSummary(
        method="auto",
        hyperparameters=stack.settings(),
        members=[member.model_copy(update={"loss": (member.loss or 0) * scale**2}) for member in stack.members],
        r_squared=explained(sample, y, predictions),
    )
    # What is still wrong is taken to look like what the blend has put right in the linear model.
    doubt = stack.error_left * (centre + scale * problem.response_scale(stack.linear_margins) - predictions)
    return OutcomeFit(predictions, pull_back, summary, doubt=doubt)


def _through_fold(problem: Problem, stack: Stack, fold: Fold, loadings: Floats) -> Floats:
    """Given its terms and penalties, a ridge model is linear in the outcomes that it learnt from."""
    weights = np.zeros((len(loadings), len(fold.train)))
    for model in dict.fromkeys(fold.models):
        if share := stack.model_weights @ [other is model for other in fold.models]:
            gradient = sum(
                np.array(
                    [
                        model.features(values) @ row[rows]
                        for values, row in zip(problem.versions(rows), loadings, strict=True)
                    ]
                )
                for rows in chunks(fold.test)
            )
            direction = share * gradient @ model.inverse
            weights += np.hstack([direction @ model.features(problem.task(rows).values) for rows in chunks(fold.train)])
    return weights

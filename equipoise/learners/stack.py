"""The scores of method `auto`."""

import numpy as np

from api_schemas.model_summary import ModelSummary
from api_schemas.spec import Spec
from equipoise.arrays import expit
from equipoise.data.sample import Sample
from equipoise.run import Run
from equipoise.scores import Scores
from equipoise.stacking.problem import pose
from equipoise.stacking.stack import cross_fit

# The share of the log loss by which a score may flatter its own row.
MAX_OPTIMISM = 0.08


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    """Held-out errors decide the blend. A row's score then averages all folds' models, unless they overfit.

    The average hardly depends on the seed, and it balances better than one held-out model. It leaves
    the estimate valid, as it owes nothing to the outcome.
    """
    problem = pose(sample, sample.predictors)
    stack = cross_fit(problem, sample, np.random.default_rng([spec.seed, 3]), run, may_repeat=False)
    rows = np.arange(len(sample))
    by_fold = run.map(
        lambda fold: stack.model_weights @ fold.margins(problem, rows)[:, 0], stack.folds, problem.grid.values.size
    )
    averaged = np.mean(by_fold, axis=0) + stack.from_trees
    optimism = 1 - problem.loss(averaged) / problem.loss(stack.margins)
    margins = stack.margins + (averaged - stack.margins) * MAX_OPTIMISM / max(optimism, MAX_OPTIMISM)
    summary = ModelSummary(method="auto", hyperparameters=stack.settings(), members=stack.members)
    return Scores(expit(margins[0].round(9)), summary)

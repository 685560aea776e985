"""The scores of method `auto`."""

import numpy as np
from scipy.special import expit

from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.ensemble.constants import MAX_OPTIMISM
from equipoise.ensemble.stack import cross_fit
from equipoise.ensemble.task import treatment_task
from equipoise.propensity.learner import LearnerOptions
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads


def fit(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Held-out errors decide the blend. A row's score then averages all folds' models, unless they overfit.

    The average hardly depends on the seed, and it balances better than one held-out model. It leaves
    the estimate valid, as it owes nothing to the outcome.
    """
    task, rows = treatment_task(sample), np.arange(len(sample))
    stack = cross_fit(task, sample, np.random.default_rng([options.seed, 3]), threads, stages)
    by_fold = threads.map(
        lambda fold: stack.blend @ fold.margins(stack.members, rows)[:, 0], stack.folds, task.grid.values.size
    )
    averaged = np.mean(by_fold, axis=0)[None]
    optimism = 1 - task.loss(averaged) / task.loss(stack.margins)
    margins = stack.margins + (averaged - stack.margins) * MAX_OPTIMISM / max(optimism, MAX_OPTIMISM)
    return Scores(expit(margins[0].round(9)), stack.summary())

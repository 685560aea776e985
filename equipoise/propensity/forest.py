"""Bagged trees and random forests (Godfrey 2021, section 3.3.1).

A row is scored only by trees that did not see it, because in-sample scores separate the arms. Averaging
draws scores towards the middle, so they are then calibrated.
"""

import numpy as np

from api_schemas.hyperparameters import BaggedTrees, RandomForest
from equipoise.data.sample import Sample
from equipoise.design.scores import Scores
from equipoise.numerics.arrays import Floats
from equipoise.numerics.binning import binned
from equipoise.numerics.links import log_odds
from equipoise.propensity.importances import summarise
from equipoise.propensity.learner import LearnerOptions
from equipoise.propensity.pruning import split_sizes
from equipoise.propensity.scoring import platt_scaling
from equipoise.propensity.trees import find_cuts, grow
from equipoise.propensity.tuning import TUNING_ROWS, tune
from equipoise.runtime.stages import Stages
from equipoise.runtime.threads import Threads

TREES_PER_TASK = 10


def fit_bagging(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Each split is the best over all columns (Breiman 1996)."""
    return _fit(BaggedTrees(**_node_sizes(sample) | dict(options.hyperparameters)), sample, options, threads, stages)


def fit_random_forest(sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    """Each split is the best over sqrt(p) random columns (Breiman 2001)."""
    defaults = _node_sizes(sample) | {"columns_per_split": round(len(sample.predictors.terms) ** 0.5)}
    return _fit(RandomForest(**defaults | dict(options.hyperparameters)), sample, options, threads, stages)


def _node_sizes(sample: Sample) -> dict[str, int]:
    rows = bag_size(len(sample))
    return {"min_split": max(10, round(rows**0.45)), "min_leaf": max(3, round(rows**0.25))}


def _fit(settings: BaggedTrees, sample: Sample, options: LearnerOptions, threads: Threads, stages: Stages) -> Scores:
    gains: dict[int | None, Floats] = {}

    def out_of_bag(part: Sample, candidates: list[BaggedTrees], threads: Threads, growing: Stages) -> list[Floats]:
        scores, used = _out_of_bag(part, candidates, options.seed, threads, growing)
        gains.update(zip((candidate.min_split for candidate in candidates), used, strict=True))
        return scores

    grid = {"min_split": split_sizes(settings, bag_size(min(len(sample), TUNING_ROWS)))}
    tuned = tune(sample, options, threads, stages, settings, grid, out_of_bag)
    scores = tuned.scores
    if scores is None:
        with stages.stage("score", 0.7 if tuned.trace else 0, 1) as growing:
            scores = out_of_bag(sample, [tuned.settings], threads, growing)[0]
    return Scores(scores, summarise(options.method, tuned, sample, gains[tuned.settings.min_split]))


def bag_size(rows: int) -> int:
    """A full bootstrap sample of a small data set. Past that, bigger trees cost more than they gain."""
    return min(rows, round(70 * rows**0.5), 30_000)


def _out_of_bag(
    sample: Sample, candidates: list[BaggedTrees], seed: int, threads: Threads, stages: Stages
) -> tuple[list[Floats], Floats]:
    """Scores and the columns' gains under each `min_split`, from one forest grown for the finest."""
    settings, x = candidates[0], sample.predictors.values
    bins = binned(x.T, find_cuts(x, threads), threads)
    columns = settings.columns_per_split if isinstance(settings, RandomForest) else None
    units = np.arange(len(sample)) if sample.cluster is None else np.unique(sample.cluster, return_inverse=True)[1]
    unit_count = int(units.max()) + 1
    draws = max(2, unit_count * bag_size(len(sample)) // len(sample))

    def grow_some(first: int) -> tuple[Floats, Floats, Floats]:
        sums, votes, gains = (
            np.zeros((len(candidates), len(x))),
            np.zeros(len(x)),
            np.zeros((len(candidates), x.shape[1])),
        )
        for number in range(first, min(first + TREES_PER_TASK, settings.trees)):
            random = np.random.default_rng([seed, 2, number])
            copies = np.bincount(random.integers(unit_count, size=draws), minlength=unit_count)[units]
            bag, unseen = np.flatnonzero(copies), copies == 0
            weights = copies[bag] * sample.weight[bag]
            tree = grow(bins.take(bag, axis=1), sample.treatment[bag], weights, settings, columns, random)
            leaves = tree.leaves(bins)
            votes += unseen
            for index, candidate in enumerate(candidates):
                sums[index] += tree.shares(candidate.min_split or 2)[leaves] * unseen
                gains[index] += tree.gains(candidate.min_split or 2, len(bins))
        return sums, votes, gains

    # One vote for the overall share stands in where no tree left a row out, and keeps scores off 0 and 1.
    sums, votes = np.full((len(candidates), len(x)), sample.treatment.mean()), np.ones(len(x))
    gains = np.zeros((len(candidates), x.shape[1]))
    tasks = range(0, settings.trees, TREES_PER_TASK)
    for start in range(0, len(tasks), 2 * threads.count):
        stages.report("growing trees", start / len(tasks))
        for more_sums, more_votes, more_gains in threads.map(grow_some, tasks[start : start + 2 * threads.count]):
            sums, votes, gains = sums + more_sums, votes + more_votes, gains + more_gains
    return [platt_scaling(margins, sample)(margins) for margins in log_odds(sums / votes)], gains

"""Bagged trees and random forests (Godfrey 2021, section 3.3.1).

A row is scored only by trees that did not see it, because in-sample scores separate the arms. Averaging
draws scores towards the middle, so they are then calibrated.
"""

import numpy as np

from api_schemas.methods import BaggedTrees, RandomForest
from api_schemas.spec import Spec
from equipoise.arrays import Floats, logit
from equipoise.data.sample import Sample
from equipoise.learners.shared import calibration, summarise
from equipoise.learners.trees import binned, find_cuts, grow, split_sizes
from equipoise.learners.tuning import TUNING_ROWS, Tried, tune
from equipoise.run import Run
from equipoise.scores import Scores

TREES_PER_TASK = 10


def fit(sample: Sample, spec: Spec, run: Run) -> Scores:
    columns, rows = sample.predictors.values.shape[1], _bag_size(len(sample))
    defaults = {"min_split": max(10, round(rows**0.45)), "min_leaf": max(3, round(rows**0.25))}
    settings = (
        BaggedTrees(**defaults | spec.hyperparameters)
        if spec.method == "bagged_cart"
        else RandomForest(**defaults | {"columns_per_split": round(columns**0.5)} | spec.hyperparameters)
    )
    gains: dict[int | None, Floats] = {}

    def out_of_bag(part: Sample, candidates: list[BaggedTrees], growing: Run) -> list[Tried]:
        scores, used = _out_of_bag(part, candidates, spec.seed, growing)
        gains.update(zip((candidate.min_split for candidate in candidates), used, strict=True))
        return [Tried(values, [values]) for values in scores]

    grid = {"min_split": split_sizes(settings, _bag_size(min(len(sample), TUNING_ROWS)))}
    tuned = tune(sample, spec, run, settings, grid, out_of_bag)
    scores = tuned.held_out
    if scores is None:
        with run.stage("score", 0.7 if tuned.trace else 0, 1) as growing:
            scores = out_of_bag(sample, [tuned.settings], growing)[0].held_out
    return Scores(scores, summarise(spec.method, tuned, sample, gains[tuned.settings.min_split]))


def _bag_size(rows: int) -> int:
    """A full bootstrap sample of a small data set. Past that, bigger trees cost more than they gain."""
    return min(rows, round(70 * rows**0.5), 30_000)


def _out_of_bag(sample: Sample, candidates: list[BaggedTrees], seed: int, run: Run) -> tuple[list[Floats], Floats]:
    """Scores and the columns' gains under each `min_split`, from one forest grown for the finest."""
    settings, x = candidates[0], sample.predictors.values
    bins = binned(x, find_cuts(x, run), run)
    columns = settings.columns_per_split if isinstance(settings, RandomForest) else None
    units = np.arange(len(sample)) if sample.cluster is None else np.unique(sample.cluster, return_inverse=True)[1]
    unit_count = int(units.max()) + 1
    draws = max(2, unit_count * _bag_size(len(sample)) // len(sample))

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
            tree = grow(bins.take(bag, axis=1), sample.response[bag], weights, settings, columns, random)
            leaves = tree.leaves(bins)
            votes += unseen
            for index, candidate in enumerate(candidates):
                sums[index] += tree.shares(candidate.min_split or 2)[leaves] * unseen
                gains[index] += tree.gains(candidate.min_split or 2, len(bins))
        return sums, votes, gains

    # One vote for the overall share stands in where no tree left a row out, and keeps scores off 0 and 1.
    sums, votes = np.full((len(candidates), len(x)), sample.response.mean()), np.ones(len(x))
    gains = np.zeros((len(candidates), x.shape[1]))
    tasks = range(0, settings.trees, TREES_PER_TASK)
    for start in range(0, len(tasks), 2 * run.threads):
        run.progress("growing trees", start / len(tasks))
        for more_sums, more_votes, more_gains in run.map(grow_some, tasks[start : start + 2 * run.threads]):
            sums, votes, gains = sums + more_sums, votes + more_votes, gains + more_gains
    return [calibration(margins, sample)(margins) for margins in logit(sums / votes)], gains

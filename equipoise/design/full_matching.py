"""Optimal full matching on the score: a least-cost edge cover on a line, in linear time after the sort.

Sorted rows fall into runs of one arm, and some optimal cover joins neighbouring runs only. Joining
the last k rows of a run to the first m of the next costs their distances to the runs' facing ends,
plus max(k, m) times the gap between those. A row may serve both of its run's neighbours.
"""

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.design import Adjusted, DesignOptions
from equipoise.design.scores import Scores
from equipoise.design.sets import MatchedSets, weight_sets
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.union_find import find_root
from equipoise.runtime.compiled import compiled


def adjust(sample: Sample, scores: Scores, options: DesignOptions) -> Adjusted:
    """The sets with the least sum of |score difference| over their treated-control pairs (Rosenbaum 1991)."""
    order = scores.order_within(sample.exact)
    sets = np.empty(len(sample), np.intp)
    sets[order], distance = optimal_sets(scores.values[order], sample.treated[order], sample.exact[order])
    return weight_sets(sets, sample, options.population, MatchedSets(distance))


def optimal_sets(scores: Floats, treated: Mask, groups: Codes) -> tuple[Codes, float]:
    """Sets and their total distance, for rows sorted by group and score. Each group must hold both arms.

    Rows of one score share a set, so it does not matter which of them is which.
    """
    new_group = np.append(True, groups[1:] != groups[:-1])
    new_score = new_group | np.append(True, scores[1:] != scores[:-1])
    ties = np.cumsum(new_score) - 1
    treated = np.arange(len(scores)) - np.flatnonzero(new_score)[ties] < np.bincount(ties, treated)[ties]
    starts = np.append(np.flatnonzero(new_group | np.append(True, treated[1:] != treated[:-1])), len(scores))
    backward, forward, distance = _cheapest_joins(scores, starts, new_group)
    return _connect(starts, backward, forward, ties)[ties], float(distance)


@compiled
def _cheapest_joins(scores: Floats, starts: Codes, new_group: Mask) -> tuple[Codes, Codes, float]:
    """For each run, how many of its rows join the run before, and how many the run after."""
    runs = len(starts) - 1
    # Run r keeps its states 0..size at starts[r] + r onwards.
    cost = np.full(len(scores) + runs, np.inf)  # of everything before, by how many rows join backward
    came_from = np.zeros(len(cost), np.intp)  # the previous run's forward count, for each such state
    best_backward = np.zeros(len(cost), np.intp)  # this run's backward count, for each forward count
    leaving = np.empty(len(scores) + 1)  # the cost with this run covered, by how many rows join forward
    cost[0] = 0
    for run in range(runs):
        first, end = starts[run], starts[run + 1]
        size, here = end - first, first + run
        least, reach = np.inf, 0.0
        choice = size
        for k in range(size + 1):
            if cost[here + size - k] < least:
                least, choice = cost[here + size - k], size - k
            if k:
                reach += scores[end - 1] - scores[end - k]
            leaving[k], best_backward[here + k] = least + reach, choice
        if run == runs - 1:
            break
        there = end + run + 1
        cost[there] = leaving[0]
        if not new_group[end]:
            following = scores[end : starts[run + 2]]
            _join(leaving[: size + 1], following, following[0] - scores[end - 1], cost[there:], came_from[there:])

    backward, forward = np.zeros(runs, np.intp), np.zeros(runs, np.intp)
    for run in range(runs - 1, -1, -1):
        backward[run] = best_backward[starts[run] + run + forward[run]]
        if run:
            forward[run - 1] = came_from[starts[run] + run + backward[run]]
    return backward, forward, leaving[0]


@compiled
def _join(leaving: Floats, following: Floats, gap: float, cost: Floats, came_from: Codes) -> None:
    """For each m >= 1, the least over k >= 1 of leaving[k] + max(k, m) gap, by two running minima."""
    size, least, choice = len(leaving) - 1, np.inf, 0
    for k in range(size, 0, -1):
        if leaving[k] + k * gap <= least:
            least, choice = leaving[k] + k * gap, k
        if k <= len(following):
            cost[k], came_from[k] = least, choice
    least, reach = np.inf, 0.0
    for m in range(1, len(following) + 1):
        if m <= size and leaving[m] < least:
            least, choice = leaving[m], m
        if least + m * gap < cost[m]:
            cost[m], came_from[m] = least + m * gap, choice
        reach += following[m - 1] - following[0]
        cost[m] += reach


@compiled
def _connect(starts: Codes, backward: Codes, forward: Codes, ties: Codes) -> Codes:
    """The set of each score. Rows pair off in order, and those left over go to the other run's facing end."""
    parent = np.arange(ties[-1] + 1)
    for run in range(1, len(backward)):
        k, m = forward[run - 1], backward[run]
        for edge in range(max(k, m)):
            left = find_root(parent, ties[starts[run] - k + min(edge, k - 1)])
            right = find_root(parent, ties[starts[run] + max(edge - max(k - m, 0), 0)])
            parent[max(left, right)] = min(left, right)
    sets, count = np.empty_like(parent), 0
    for node in range(len(parent)):
        if parent[node] == node:
            sets[node], count = count, count + 1
        else:
            sets[node] = sets[parent[node]]
    return sets

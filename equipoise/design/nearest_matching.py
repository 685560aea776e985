"""Nearest-neighbour matching on the score, with or without replacement."""

import numpy as np

from equipoise.data.sample import Sample
from equipoise.design.abadie_imbens import MatchesWithReplacement
from equipoise.design.design import Adjusted, DesignOptions
from equipoise.design.estimands import CONTROL, TREATED
from equipoise.design.neighbours import Candidates, find_candidates, nearest_windows, spread_over_windows, window_sums
from equipoise.design.scores import Scores
from equipoise.design.sets import MatchedSets
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.codes import renumber
from equipoise.numerics.links import log_odds
from equipoise.numerics.union_find import find_root
from equipoise.runtime.compiled import compiled


def adjust(sample: Sample, scores: Scores, options: DesignOptions) -> Adjusted:
    """Each row of the target takes its `ratio` nearest in the other arm (Rosenbaum and Rubin 1985)."""
    width = options.caliper * float(log_odds(scores.values).std(ddof=1)) if options.caliper else np.inf
    by_arm, target_arm = sample.arms.split(scores.order_within(sample.exact)), options.population.arm
    searches = [
        find_candidates(by_arm[seeking], by_arm[pool], scores.values, sample.exact, width)
        for seeking, pool in ((TREATED, CONTROL), (CONTROL, TREATED))
        if target_arm in (seeking, None)
    ]
    if options.replace:
        return _with_replacement(sample, scores.values, searches, options.ratio or 1)
    return _without_replacement(sample, scores.values, searches[0], options)


def _with_replacement(sample: Sample, scores: Floats, searches: list[Candidates], ratio: int) -> Adjusted:
    parts, offset, distance = [], 0, 0.0
    for found in searches:
        start, stop = nearest_windows(found, scores, ratio)
        own, pool = scores[found.rows], scores[found.pool]
        above = window_sums(pool, found.position, stop) - own * (stop - found.position)
        below = own * (found.position - start) - window_sums(pool, start, found.position)
        distance += float(np.sum(above + below))
        matched = stop > start
        parts.append((found.rows[matched], found.pool, start[matched] + offset, stop[matched] + offset))
        offset += len(found.pool)
    rows, pool_rows, start, stop = (np.concatenate(part) for part in zip(*parts, strict=True))
    target = np.zeros(len(sample))
    target[rows] = 1
    weights = target.copy()
    weights[pool_rows] += spread_over_windows(1 / (stop - start), start, stop, len(pool_rows))
    structure = MatchesWithReplacement(rows, pool_rows, start, stop, distance)
    return Adjusted(weights, target, structure, left_out={"unmatched": weights == 0})


def _without_replacement(sample: Sample, scores: Floats, found: Candidates, options: DesignOptions) -> Adjusted:
    # The hardest to match choose first: the highest scores for the ATT, the lowest for the ATC.
    turns = np.arange(len(found.rows))[:: -1 if options.population.arm == TREATED else 1].copy()
    chooser = _greedy(
        scores[found.rows], scores[found.pool], found.position, found.low, found.high, turns, options.ratio or 1
    )
    matches, owners = found.pool[chooser >= 0], found.rows[chooser[chooser >= 0]]
    sets = np.full(len(sample), -1)
    target, weights = np.zeros((2, len(sample)))
    if len(matches):
        sets[matches] = sets[owners] = renumber(chooser[chooser >= 0])
        target[owners] = weights[owners] = 1
        weights[matches] = 1 / np.bincount(owners)[owners]
    distance = float(np.abs(scores[matches] - scores[owners]).sum())
    return Adjusted(weights, target, MatchedSets(distance), sets, {"unmatched": sets < 0})


@compiled
def _greedy(scores: Floats, pool: Floats, position: Codes, low: Codes, high: Codes, turns: Codes, ratio: int) -> Codes:
    """For each place in the pool, the row that took it, or -1. Everyone has one match before anyone has two."""
    chooser = np.full(len(pool), -1, np.intp)
    # Union-find skips taken places: `right[i]` leads to the first free from i, `left[i]` to one past the last before i.
    left, right = np.arange(len(pool) + 1), np.arange(len(pool) + 1)
    for _ in range(ratio):
        for row in turns:
            before, after = find_root(left, position[row]) - 1, find_root(right, position[row])
            below = scores[row] - pool[before] if before >= low[row] else np.inf
            above = pool[after] - scores[row] if after < high[row] else np.inf
            if min(below, above) < np.inf:
                taken = before if below < above else after
                chooser[taken], left[taken + 1], right[taken] = row, taken, taken + 1
    return chooser

"""Nearest-neighbour matching on the score, with or without replacement."""

import numpy as np

from api_schemas.spec import Spec
from equipoise.adjustments.design import Design, MatchedSets, Neighbours
from equipoise.adjustments.neighbours import (
    Search,
    nearest_windows,
    search,
    spread_over_windows,
    window_sums,
)
from equipoise.arrays import Codes, Floats, logit, renumber
from equipoise.compiled import compiled, find_root
from equipoise.data.sample import Sample
from equipoise.scores import Scores


def match_nearest(sample: Sample, scores: Scores, spec: Spec) -> Design:
    width = spec.caliper * float(logit(scores.values).std(ddof=1)) if spec.caliper else np.inf
    treated, control = sample.split(scores.order_within(sample.exact))
    directions = {"att": [(treated, control)], "atc": [(control, treated)]}.get(
        spec.estimand, [(treated, control), (control, treated)]
    )
    searches = [search(rows, pool, scores.values, sample.exact, width) for rows, pool in directions]
    if spec.replace:
        return _with_replacement(sample, scores.values, searches, spec.ratio or 1)
    return _without_replacement(sample, scores.values, searches[0], spec)


def _with_replacement(sample: Sample, scores: Floats, searches: list[Search], ratio: int) -> Design:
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
    structure = Neighbours(rows, pool_rows, start, stop, distance)
    return Design(weights, target, structure, left_out={"unmatched": weights == 0})


def _without_replacement(sample: Sample, scores: Floats, found: Search, spec: Spec) -> Design:
    # The hardest to match choose first: the highest scores for the ATT, the lowest for the ATC.
    turns = np.arange(len(found.rows))[:: -1 if spec.estimand == "att" else 1].copy()
    chooser = _greedy(
        scores[found.rows], scores[found.pool], found.position, found.low, found.high, turns, spec.ratio or 1
    )
    matches, owners = found.pool[chooser >= 0], found.rows[chooser[chooser >= 0]]
    sets = np.full(len(sample), -1)
    target, weights = np.zeros((2, len(sample)))
    if len(matches):
        sets[matches] = sets[owners] = renumber(chooser[chooser >= 0])
        target[owners] = weights[owners] = 1
        weights[matches] = 1 / np.bincount(owners)[owners]
    distance = float(np.abs(scores[matches] - scores[owners]).sum())
    return Design(weights, target, MatchedSets(distance), sets, {"unmatched": sets < 0})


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

"""Nearest scores in a sorted pool. A row's neighbours are a window of the pool, so no pairs are formed."""

from dataclasses import dataclass

import numpy as np

from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.links import log_odds
from equipoise.numerics.weighted import totals
from equipoise.runtime.compiled import compiled


@dataclass(frozen=True)
class Candidates:
    """Rows that seek neighbours in a pool, both sorted by exact group and score."""

    rows: Codes
    pool: Codes
    # For each of `rows`, places in the pool: where it would be inserted, and the range that it may use.
    position: Codes
    low: Codes
    high: Codes


def find_candidates(rows: Codes, pool: Codes, scores: Floats, groups: Codes, width: float = np.inf) -> Candidates:
    """Where each of `rows` may look in `pool`. `width` is the furthest that a neighbour may be, on the logit scale."""
    own, others = scores[rows], scores[pool]
    places = _places(groups[rows], own, log_odds(own), groups[pool], others, log_odds(others), width)
    return Candidates(rows, pool, places[0], places[1], places[2])


@compiled
def _places(
    groups: Codes, scores: Floats, logits: Floats, pool_groups: Codes, pool: Floats, pool_logits: Floats, width: float
) -> Codes:
    places = np.empty((3, len(scores)), np.intp)
    first = end = position = low = high = 0
    for row in range(len(scores)):
        if row == 0 or groups[row] != groups[row - 1]:
            first = position = low = high = int(np.searchsorted(pool_groups, groups[row]))
            end = first + int(np.searchsorted(pool_groups[first:], groups[row] + 1))
        while position < end and pool[position] < scores[row]:
            position += 1
        while low < end and pool_logits[low] < logits[row] - width:
            low += 1
        while high < end and pool_logits[high] <= logits[row] + width:
            high += 1
        places[0, row], places[1, row], places[2, row] = position, low, high
    return places


def nearest_windows(found: Candidates, scores: Floats, count: int) -> tuple[Codes, Codes]:
    """Each row's `count` nearest in the pool, and all that tie with the last of them."""
    pool = scores[found.pool]
    new_score = np.append(True, pool[1:] != pool[:-1])
    edges = np.append(np.flatnonzero(new_score), len(pool))
    ties = np.cumsum(new_score) - 1
    return _windows(
        scores[found.rows], pool, edges[ties], edges[ties + 1], found.position, found.low, found.high, count
    )


@compiled
def _windows(
    scores: Floats,
    pool: Floats,
    tie_start: Codes,
    tie_stop: Codes,
    position: Codes,
    low: Codes,
    high: Codes,
    count: int,
) -> tuple[Codes, Codes]:
    start, stop = position.copy(), position.copy()
    for row, score in enumerate(scores):
        while stop[row] - start[row] < count and (start[row] > low[row] or stop[row] < high[row]):
            below = score - pool[start[row] - 1] if start[row] > low[row] else np.inf
            above = pool[stop[row]] - score if stop[row] < high[row] else np.inf
            # Scores typed as 0.1, 0.2 and 0.3 are equally far apart, though not in binary.
            slack = 4e-16 * score
            if below <= above + slack:
                start[row] = max(tie_start[start[row] - 1], low[row])
            if above <= below + slack:
                stop[row] = min(tie_stop[stop[row]], high[row])
    return start, stop


def window_sums(values: Floats, start: Codes, stop: Codes) -> Floats:
    """The sum of values[start:stop], for each window."""
    running = np.append(0, np.cumsum(values))
    return np.asarray(running[stop] - running[start])


def spread_over_windows(amounts: Floats, start: Codes, stop: Codes, size: int) -> Floats:
    """For each place in the pool, the sum of the amounts of the windows that hold it."""
    changes = totals(start, amounts, size + 1) - totals(stop, amounts, size + 1)
    covered = np.cumsum(np.bincount(start, minlength=size + 1) - np.bincount(stop, minlength=size + 1)) > 0
    return np.asarray((np.cumsum(changes) * covered)[:size])

"""Rosenbaum bounds for matched sets, by the separable approximation of Gastwirth, Krieger and Rosenbaum (2000).

The statistic is the estimate itself: the sets' differences in means, weighted by their target shares.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from api_schemas.result import RosenbaumBound, RosenbaumBounds
from equipoise.data.sample import Sample
from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.weighted import totals
from equipoise.runtime.compiled import compiled

SHOWN_GAMMAS = (1, 1.25, 1.5, 2, 3, 5)
MAX_GAMMA = 1000.0


def rosenbaum_bounds(sample: Sample, sets: Codes, target: Floats, y: Floats, alpha: float) -> RosenbaumBounds | None:
    """P-values are two-sided: twice the bound in the direction of the estimate."""
    rows = np.flatnonzero(sets >= 0)
    treated, y = sample.treated[rows], y[rows]
    stars = _stars(sets[rows], treated)
    size, with_treated = np.bincount(stars), np.bincount(stars, treated)
    # What the statistic would gain from each row if that were the one alone in its arm.
    scale = totals(stars, target[rows]) * size / (size - 1) * np.where(with_treated == 1, 1, -1)
    gains = scale[stars] * (y - (totals(stars, y) / size)[stars])
    observed = float(gains[treated == (with_treated == 1)[stars]].sum())
    if not gains.any():
        return None
    starts = np.append(0, np.cumsum(size))
    gains = _sorted_within(gains * (1 if observed >= 0 else -1), stars, starts)

    def deviate(gamma: float) -> float:
        expectation, variance = _worst_case(gains, starts, float(gamma))
        return float((abs(observed) - expectation) / np.sqrt(variance))

    bounds = [RosenbaumBound(gamma=gamma, p_value=min(1, 2 * ndtr(-deviate(gamma)))) for gamma in SHOWN_GAMMAS]
    critical = -ndtri(alpha / 2)
    if deviate(1) <= critical:
        return RosenbaumBounds(
            gamma=None, bounds=bounds, meaning="The effect is not significant even with no hidden bias."
        )
    low, high = 1.0, MAX_GAMMA
    while high / low > 1.0005:
        middle = (low * high) ** 0.5
        low, high = (middle, high) if deviate(middle) > critical else (low, middle)
    meaning = (
        f"The effect stays significant unless something hidden makes one of two matched rows over {low:.2f} times "
        "as likely, in odds, to be treated as the other."
    )
    return RosenbaumBounds(gamma=round(low, 3), bounds=bounds, meaning=meaning)


@compiled
def _stars(sets: Codes, treated: Mask) -> Codes:
    """Deal a set with several rows of each arm (tied scores) into sets with one row of some arm."""
    counts = np.zeros((sets.max() + 1, 2), np.intp)
    for row, group in enumerate(sets):
        counts[group, int(treated[row])] += 1
    parts = np.minimum(counts[:, 0], counts[:, 1])
    first = np.cumsum(parts) - parts
    stars = np.empty(len(sets), np.intp)
    for row, group in enumerate(sets):
        counts[group, int(treated[row])] -= 1
        stars[row] = first[group] + counts[group, int(treated[row])] % parts[group]
    return stars


def _sorted_within(gains: Floats, stars: Codes, starts: Codes) -> Floats:
    """Grouped by set, each in descending order."""
    return _deal(gains, stars, starts[:-1].copy(), np.argsort(-gains))


@compiled
def _deal(gains: Floats, stars: Codes, next_place: Codes, order: Codes) -> Floats:
    dealt = np.empty_like(gains)
    for row in order:
        dealt[next_place[stars[row]]] = gains[row]
        next_place[stars[row]] += 1
    return dealt


@compiled
def _worst_case(gains: Floats, starts: Codes, gamma: float) -> tuple[float, float]:
    """The largest expectation, and its variance: in each set, some top few rows are gamma times as likely."""
    expectation = variance = 0.0
    for star in range(len(starts) - 1):
        first, end = starts[star], starts[star + 1]
        weight, total, squares = float(end - first), 0.0, 0.0
        for row in range(first, end):
            squares += gains[row] ** 2
        # Favouring a row raises the mean for as long as the row is above it. The gains sum to 0.
        for row in range(first, end - 1):
            if gains[row] * weight <= total:
                break
            weight += gamma - 1
            total += (gamma - 1) * gains[row]
            squares += (gamma - 1) * gains[row] ** 2
        expectation += total / weight
        variance += squares / weight - (total / weight) ** 2
    return expectation, variance

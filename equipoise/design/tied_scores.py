"""Strata where scores are tied, as they are when covariates take few values."""

import numpy as np

from equipoise.numerics.arrays import Floats
from equipoise.numerics.weighted import divide


def with_cuts_between_ties(cuts: Floats, ascending: Floats, weights: Floats, count: int) -> Floats:
    """`cuts`, and more until there are `count` strata or each distinct score has its own.

    Quantiles that fall in one block of ties coincide, and may leave a rare block in a common one's stratum. The
    strata that are lost so are made up by the cuts that most reduce the scores' variance within strata.
    """
    starts = np.unique(np.append(0, np.searchsorted(ascending, cuts)))
    starts = starts[starts < len(ascending)]
    if len(starts) >= count:
        return cuts
    blocks = np.flatnonzero(np.append(True, ascending[1:] != ascending[:-1]))
    # The weight, and the weighted scores, that lie before each place.
    mass, total = (np.append(0, np.cumsum(each)) for each in (weights, weights * (ascending - ascending[0])))
    while len(starts) < count and (free := np.setdiff1d(blocks, starts, assume_unique=True)).size:
        strata = np.searchsorted(starts, free) - 1
        first, end = starts[strata], np.append(starts, len(ascending))[strata + 1]
        lower, upper = mass[free] - mass[first], mass[end] - mass[free]
        gaps = divide(total[end] - total[free], upper) - divide(total[free] - total[first], lower)
        ranked = np.argsort(-(gaps**2) * divide(lower * upper, lower + upper), kind="stable")
        # Each stratum's best, of which the better half are made before the rest are judged again.
        best = ranked[np.sort(np.unique(strata[ranked], return_index=True)[1])]
        starts = np.union1d(starts, free[best[: min(count - len(starts), (len(best) + 1) // 2)]])
    return np.union1d(cuts, ascending[starts[1:]])

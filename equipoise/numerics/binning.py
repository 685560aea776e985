"""Cutting columns into at most 256 bins, for trees and for the search for knots."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Floats
from equipoise.runtime.threads import ONE_THREAD, Threads

MAX_CUTS = 255
# (columns, rows): how many of the column's cuts lie below the value.
Bins = NDArray[np.uint8]


def quantile_cuts(ascending: Floats, count: int) -> Floats:
    """At most `count` quantiles of sorted values, each moved to midway between its value and the next."""
    below = np.unique(ascending[np.arange(1, count + 1) * len(ascending) // (count + 1)])
    below = below[below < ascending[-1]]
    return np.asarray((below + ascending[np.searchsorted(ascending, below, side="right")]) / 2)


def binned(columns: Floats, cuts: Sequence[Floats], threads: Threads = ONE_THREAD) -> Bins:
    """`columns` is (columns, rows), and `cuts` has each one's, ascending."""
    pairs = zip(cuts, columns, strict=True)
    return np.array(threads.map_columns(lambda pair: np.searchsorted(*pair).astype(np.uint8), pairs, columns.shape[1]))

"""Array types, and sums that several modules need."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

# A block of a matrix with this many cells stays in cache.
BLOCK_CELLS = 2**17


def row_blocks(rows: int, columns: int, least: int = 0) -> list[slice]:
    size = max(1024, least, BLOCK_CELLS // max(columns, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]


def totals(groups: Codes, values: Floats, count: int = 0) -> Floats:
    return np.asarray(np.bincount(groups, values, minlength=count), dtype=np.float64)


def divide(top: Floats, bottom: Floats) -> Floats:
    """The quotient, or 0 where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def mean(values: Floats, weights: Floats) -> float:
    return float(weights @ values / weights.sum())


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def logit(scores: Floats) -> Floats:
    """The log-odds, finite also at scores of exactly 0 and 1."""
    bounded = np.clip(scores, 1e-12, 1 - 1e-12)
    return np.asarray(np.log(bounded / (1 - bounded)))


def expit(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(log_odds, -700))))


def ascending_order(values: Floats) -> Codes:
    """A stable argsort.

    NumPy sorts whole numbers several times faster than it ranks floats, so each value's last bits give way to
    its position. That all but orders values of at least 0, and leaves the exact sort little to do.
    """
    low_bits = 2 ** len(values).bit_length() - 1
    packed = (values + 0.0).view(np.intp)
    packed &= ~low_bits
    packed |= np.arange(len(values))
    packed.sort()
    packed &= low_bits
    return packed[np.argsort(values[packed], kind="stable")]


def cuts_between(ascending: Floats, count: int) -> Floats:
    """At most so many quantiles, each moved to midway between its value and the next."""
    below = np.unique(ascending[np.arange(1, count + 1) * len(ascending) // (count + 1)])
    below = below[below < ascending[-1]]
    return np.asarray((below + ascending[np.searchsorted(ascending, below, side="right")]) / 2)


def renumber(codes: Codes) -> Codes:
    """The same groups in the same order, numbered from 0 with no gaps."""
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1)[codes])


def first_appearance(codes: Codes) -> Codes:
    """The same groups, numbered from 0 in the order in which they appear."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def combine_codes(columns: list[Codes]) -> Codes:
    """One group for each combination of codes that occurs."""
    groups = columns[0]
    for codes in columns[1:]:
        groups = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
    return groups

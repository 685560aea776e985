"""Numbering groups of rows. All arrays are (rows,)."""

import numpy as np

from equipoise.numerics.arrays import Codes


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

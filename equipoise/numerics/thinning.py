"""Working on some of the rows."""

import numpy as np

from equipoise.numerics.arrays import Codes


def at_most(count: int, rows: Codes) -> Codes:
    """Evenly spaced, which within an arm of a sample is at random."""
    return rows if len(rows) <= count else rows[np.arange(count) * len(rows) // count]

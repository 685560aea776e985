"""Array types, and blocks of rows that fit in a processor's cache."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]

BLOCK_CELLS = 2**17


def row_blocks(rows: int, columns: int, least: int = 0) -> list[slice]:
    """Slices that cover the rows of a matrix, each with at least `least` rows."""
    size = max(1024, least, BLOCK_CELLS // max(columns, 1))
    return [slice(start, start + size) for start in range(0, rows, size)]

"""Reading one finely grown tree at any coarser `min_split`."""

import numpy as np

from api_schemas.hyperparameters import Tree
from equipoise.numerics.arrays import Codes


def pruned_to(min_split: int, parents: Codes, rows: Codes) -> Codes:
    """For each node, where its rows would have stopped had smaller nodes not been split. All are (nodes,)."""
    stops = np.where(rows[parents] < min_split, parents, np.arange(len(parents)))
    while (stops != (higher := stops[stops])).any():
        stops = higher
    return stops


def split_sizes(settings: Tree, rows: int) -> list[int]:
    """Candidates for `min_split`, from the finest that the leaves allow."""
    finest = 2 * (settings.min_leaf or 1)
    return sorted({round(size) for size in np.geomspace(finest, max(rows / 3, finest), 8)})

"""A classification tree on binned columns (Breiman et al. 1984), grown once and read at any coarser `min_split`.

Histograms take the place of the sort that scikit-learn's trees do at each node.
"""

from dataclasses import dataclass

import numpy as np

from api_schemas.methods import Tree
from equipoise.arrays import Codes, Floats, cuts_between, totals
from equipoise.learners.tree_loops import Bins, find_leaves, grow_nodes
from equipoise.run import SERIAL, Run

MAX_CUTS = 255


@dataclass(frozen=True)
class GrownTree:
    """By node. A node stands after its parent, and a right child just after its left."""

    parents: Codes
    left: Codes  # 0 for a leaf
    column: Codes
    last_left_bin: Codes
    rows: Codes
    share: Floats  # treated
    gain: Floats  # the fall in impurity that its split brings

    def leaves(self, bins: Bins) -> Codes:
        return find_leaves(bins, self.left, self.column, self.last_left_bin)

    def shares(self, min_split: int) -> Floats:
        """The treated share where each node's rows would have stopped, had smaller nodes not been split."""
        stops = np.where(self.rows[self.parents] < min_split, self.parents, np.arange(len(self.parents)))
        while (stops != (higher := stops[stops])).any():
            stops = higher
        return self.share[stops]

    def gains(self, min_split: int, columns: int) -> Floats:
        return totals(self.column, self.gain * (self.rows >= min_split), columns)


def find_cuts(x: Floats, run: Run = SERIAL) -> list[Floats]:
    """Between all of a column's values or, if it has too many, at its quantiles."""

    def of_column(column: Floats) -> Floats:
        ascending = np.sort(column)
        distinct = ascending[np.append(True, ascending[1:] != ascending[:-1])]
        if len(distinct) <= MAX_CUTS:
            return cuts_between(distinct, MAX_CUTS)
        # A value that fills many quantiles, as 0 often does, would leave the rest of the column few cuts.
        cuts = cuts_between(ascending, MAX_CUTS)
        return np.union1d(cuts, cuts_between(distinct, MAX_CUTS - len(cuts)))

    return run.map_columns(of_column, x.T, len(x))


def binned(x: Floats, cuts: list[Floats], run: Run = SERIAL) -> Bins:
    pairs = zip(cuts, x.T, strict=True)
    return np.array(run.map_columns(lambda pair: np.searchsorted(*pair).astype(np.uint8), pairs, len(x)))


def grow(
    bins: Bins, treated: Floats, weights: Floats, settings: Tree, columns: int | None, random: np.random.Generator
) -> GrownTree:
    """Each split is the best among so many random columns, or among more if none of those allows one."""
    limits = (settings.min_split or 2, settings.min_leaf or 1, settings.max_depth, columns or len(bins))
    layout, figures = grow_nodes(bins, weights, treated, *limits, random)
    return GrownTree(*layout, *figures)


def split_sizes(settings: Tree, rows: int) -> list[int]:
    """Candidates for `min_split`, from the finest that the leaves allow."""
    finest = 2 * (settings.min_leaf or 1)
    return sorted({round(size) for size in np.geomspace(finest, max(rows / 3, finest), 8)})

"""A forest's classification trees, on binned columns (Breiman and others 1984).

Histograms take the place of the sort that scikit-learn's trees do at each node.
"""

from dataclasses import dataclass

import numpy as np

from api_schemas.hyperparameters import Tree
from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.binning import MAX_CUTS, Bins, quantile_cuts
from equipoise.numerics.weighted import totals
from equipoise.propensity.pruning import pruned_to
from equipoise.propensity.tree_loops import find_leaves, grow_nodes
from equipoise.runtime.threads import ONE_THREAD, Threads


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
        return self.share[pruned_to(min_split, self.parents, self.rows)]

    def gains(self, min_split: int, columns: int) -> Floats:
        return totals(self.column, self.gain * (self.rows >= min_split), columns)


def find_cuts(x: Floats, threads: Threads = ONE_THREAD) -> list[Floats]:
    """Between all of a column's values or, if it has too many, at its quantiles."""

    def of_column(column: Floats) -> Floats:
        ascending = np.sort(column)
        distinct = ascending[np.append(True, ascending[1:] != ascending[:-1])]
        if len(distinct) <= MAX_CUTS:
            return quantile_cuts(distinct, MAX_CUTS)
        # A value that fills many quantiles, as 0 often does, would leave the rest of the column few cuts.
        cuts = quantile_cuts(ascending, MAX_CUTS)
        return np.union1d(cuts, quantile_cuts(distinct, MAX_CUTS - len(cuts)))

    return threads.map_columns(of_column, x.T, len(x))


def grow(
    bins: Bins, treated: Floats, weights: Floats, settings: Tree, columns: int | None, random: np.random.Generator
) -> GrownTree:
    """Each split is the best among so many random columns, or among more if none of those allows one."""
    limits = (settings.min_split or 2, settings.min_leaf or 1, settings.max_depth, columns or len(bins))
    layout, figures = grow_nodes(bins, weights, treated, *limits, random)
    return GrownTree(*layout, *figures)

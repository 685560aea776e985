"""Growing a tree once, and reading it at any coarser `min_split`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from api_schemas.methods import Tree
from equipoise.arrays import Codes, Floats


@dataclass(frozen=True)
class GrownTree:
    nodes: Any  # scikit-learn's arrays
    parents: Codes

    def leaves(self, x: np.ndarray) -> Codes:
        return np.asarray(self.nodes.apply(x))

    def pruning(self, min_split: int) -> Codes:
        """For each node, where its rows would have stopped had smaller nodes not been split."""
        stops = np.where(
            self.nodes.n_node_samples[self.parents] < min_split, self.parents, np.arange(len(self.parents))
        )
        while (stops != (higher := stops[stops])).any():
            stops = higher
        return stops

    def shares(self, min_split: int) -> Floats:
        """The treated share at each node's stopping place."""
        return np.asarray(self.nodes.value.ravel()[self.pruning(min_split)])

    def gains(self, min_split: int) -> Floats:
        """The fall in impurity that each column brings."""
        nodes = self.nodes
        split = np.flatnonzero((nodes.children_left >= 0) & (nodes.n_node_samples >= min_split))
        impurity = nodes.impurity * nodes.weighted_n_node_samples
        fall = impurity[split] - impurity[nodes.children_left[split]] - impurity[nodes.children_right[split]]
        return np.asarray(np.bincount(nodes.feature[split], fall, nodes.n_features), np.float64)


def grow(x: np.ndarray, treated: Floats, weights: Floats, settings: Tree, columns: int | None, seed: int) -> GrownTree:
    """On a 0/1 response, least squares chooses the splits that the Gini index does."""
    tree = DecisionTreeRegressor(
        min_samples_split=settings.min_split,
        min_samples_leaf=settings.min_leaf,
        max_depth=settings.max_depth,
        max_features=columns,
        random_state=seed,
    )
    nodes = tree.fit(x, treated, sample_weight=weights, check_input=False).tree_
    parents = np.zeros(nodes.node_count, np.intp)
    split = np.flatnonzero(nodes.children_left >= 0)
    parents[nodes.children_left[split]] = parents[nodes.children_right[split]] = split
    return GrownTree(nodes, parents)


def tree_input(x: Floats) -> np.ndarray:
    return np.ascontiguousarray(x, np.float32)


def split_sizes(settings: Tree, rows: int) -> list[int]:
    """Candidates for `min_split`, from the finest that the leaves allow."""
    finest = 2 * (settings.min_leaf or 1)
    return sorted({round(size) for size in np.geomspace(finest, max(rows / 3, finest), 8)})

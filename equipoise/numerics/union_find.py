"""Disjoint sets, for the compiled loops of matching."""

from equipoise.numerics.arrays import Codes
from equipoise.runtime.compiled import compiled


@compiled
def find_root(parent: Codes, node: int) -> int:
    """The root of a node's set, halving the path on the way (Tarjan and van Leeuwen 1984)."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node

"""The compiled loops that grow a tree and send rows down it. Each node's rows are a stretch of one list."""

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Codes, Floats
from equipoise.numerics.binning import Bins
from equipoise.runtime.compiled import compiled

# Unsigned, which spares each lookup the test for a negative index.
RowList = NDArray[np.uint32]


@compiled
def grow_nodes(
    bins: Bins,
    weights: Floats,
    treated: Floats,
    min_split: int,
    min_leaf: int,
    max_depth: int,
    tried: int,
    random: np.random.Generator,
) -> tuple[Codes, Floats]:
    """The fields of a GrownTree, in its order."""
    capacity = 2 * (len(weights) // min_leaf) + 1
    layout, figures = np.zeros((7, capacity), np.intp), np.zeros((2, capacity))
    parents, left, split_column, last_left, size, start, depth = layout
    rows, spare = np.arange(len(weights)).astype(np.uint32), np.empty(len(weights), np.uint32)
    columns, last_bins = np.arange(len(bins)), [column.max() for column in bins]
    own, histogram = np.empty((len(weights), 2)), np.zeros((256, 3))
    # A column that allows no split of a node allows none below it.
    exhausted = np.zeros((capacity, len(bins)), np.bool_)
    size[0], node, count = len(weights), -1, 1
    while (node := node + 1) < count:
        members, weight, treated_weight = rows[start[node] : start[node] + size[node]], 0.0, 0.0
        for index, row in enumerate(members):
            own[index, 0], own[index, 1] = weights[row], weights[row] * treated[row]
            weight, treated_weight = weight + own[index, 0], treated_weight + own[index, 1]
        figures[0, node] = share = treated_weight / weight
        if size[node] < max(min_split, 2 * min_leaf) or depth[node] == max_depth or not 0 < share < 1:
            continue
        best, exhausted[node] = -1.0, exhausted[parents[node]]
        for turn in range(len(columns)):
            if turn >= tried and best >= 0:
                break
            drawn = turn + int(random.random() * (len(columns) - turn))
            column, columns[drawn] = columns[drawn], columns[turn]
            columns[turn] = column
            if exhausted[node, column]:
                continue
            gain, cut = _best_cut(
                bins[column], members, own, histogram[: last_bins[column] + 1], weight, share, min_leaf
            )
            exhausted[node, column] = gain < 0
            # Between equal splits the draw decides, and not rounding.
            if gain > best + 1e-12 * weight:
                best, split_column[node], last_left[node] = gain, column, cut
        if best >= 0:
            figures[1, node], left[node] = best, count
            _divide(bins[split_column[node]], last_left[node], rows, spare, start, size, node, count)
            for child in (count, count + 1):
                parents[child], depth[child] = node, depth[node] + 1
            count += 2
    return layout[:5, :count], figures[:, :count]


@compiled
def _best_cut(
    bins: Bins, members: RowList, own: Floats, histogram: Floats, weight: float, share: float, min_leaf: int
) -> tuple[float, int]:
    """The greatest fall in squared error, which on a 0/1 response is half that in the Gini index; or -1.

    The cut falls midway through the bins that the node leaves empty. `histogram` is left as it came: all 0.
    """
    if len(histogram) == 2:
        _fill_two_bins(bins, members, own, histogram, weight, share)
    else:
        for index in range(len(members)):
            place = bins[members[index]]
            histogram[place, 0] += 1
            histogram[place, 1] += own[index, 0]
            histogram[place, 2] += own[index, 1]
    best, cut, previous = -1.0, 0, 0
    rows = below = treated_below = 0.0
    for place in range(len(histogram)):
        if histogram[place, 0]:
            if min(rows, len(members) - rows) >= min_leaf and 0 < below < weight:
                gain = (treated_below - share * below) ** 2 * weight / (below * (weight - below))
                if gain > best + 1e-12 * weight:
                    best, cut = gain, (previous + place - 1) // 2
            rows, below, previous = rows + histogram[place, 0], below + histogram[place, 1], place
            treated_below += histogram[place, 2]
            histogram[place, 0] = histogram[place, 1] = histogram[place, 2] = 0
    return best, cut


@compiled
def _fill_two_bins(bins: Bins, members: RowList, own: Floats, histogram: Floats, weight: float, share: float) -> None:
    """A category's column is mostly 0, so the first bin is quicker to fill from what the second leaves."""
    rows = above = treated_above = 0.0
    for index in range(len(members)):
        if bins[members[index]]:
            rows, above, treated_above = rows + 1, above + own[index, 0], treated_above + own[index, 1]
    histogram[1, 0], histogram[1, 1], histogram[1, 2] = rows, above, treated_above
    if rows < len(members):
        histogram[0, 0], histogram[0, 1] = len(members) - rows, weight - above
        histogram[0, 2] = share * weight - treated_above


@compiled
def find_leaves(bins: Bins, left: Codes, column: Codes, last_left: Codes) -> Codes:
    """All rows go down together, as one row at a time would mispredict a branch at every step."""
    leaves = np.empty(bins.shape[1], np.intp)
    rows, spare = np.arange(len(leaves)).astype(np.uint32), np.empty(len(leaves), np.uint32)
    start, size = np.zeros((2, len(left)), np.intp)
    size[0] = len(leaves)
    for node in range(len(left)):
        if left[node]:
            _divide(bins[column[node]], last_left[node], rows, spare, start, size, node, left[node])
        else:
            for row in rows[start[node] : start[node] + size[node]]:
                leaves[row] = node
    return leaves


@compiled
def _divide(
    bins: Bins, last_left: int, rows: RowList, spare: RowList, start: Codes, size: Codes, node: int, left: int
) -> None:
    """Share a node's stretch between its children."""
    members, low, high = rows[start[node] : start[node] + size[node]], 0, 0
    for index in range(len(members)):
        members[np.uintp(low)] = spare[np.uintp(high)] = row = members[index]
        goes_left = int(bins[row] <= last_left)
        low, high = low + goes_left, high + 1 - goes_left
    for index in range(high):
        members[np.uintp(low + index)] = spare[index]
    start[left], size[left], start[left + 1], size[left + 1] = start[node], low, start[node] + low, high

"""The arms of a study, as codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from equipoise.numerics.arrays import Codes, Floats, Mask
from equipoise.numerics.cells import GroupCells, group_cells


@dataclass(frozen=True)
class Arms:
    """Rows stand arm by arm, with the control last. Every figure by arm has this order.

    Iterating or indexing gives each arm's slice of the rows.
    """

    codes: Codes  # (rows,), ascending
    labels: list[str]

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[slice]:
        return iter(self._slices)

    def __getitem__(self, code: int) -> slice:
        return self._slices[code]

    @property
    def control(self) -> int:
        return len(self) - 1

    @cached_property
    def sizes(self) -> Codes:
        return np.diff(np.searchsorted(self.codes, np.arange(len(self) + 1)))

    @cached_property
    def by_size(self) -> list[int]:
        """Their codes, the smallest first. Naming another arm as the control leaves this order as it is."""
        return sorted(range(len(self)), key=lambda code: (-self.sizes[code], self.labels[code]), reverse=True)

    @cached_property
    def indicators(self) -> Mask:
        """(arms, rows): whether the row is in the arm."""
        return np.asarray(self.codes == np.arange(len(self))[:, None])

    @cached_property
    def contrasts(self) -> Floats:
        """(arms - 1, arms): each other arm less the control."""
        return np.column_stack([np.eye(self.control), -np.ones(self.control)])

    def own(self, by_arm: Floats) -> Floats:
        """From (arms, rows) or (arms, 1), each row's value for the arm that it is in."""
        whole = np.broadcast_to(by_arm, (len(self), len(self.codes)))
        return np.concatenate([values[arm] for values, arm in zip(whole, self, strict=True)])

    def split(self, rows: Codes) -> list[Codes]:
        """These rows by arm, each in the order given."""
        return [rows.compress((rows >= arm.start) & (rows < arm.stop)) for arm in self]

    def cell_of(self, groups: Codes) -> Codes:
        """A number for each pair of group and arm, which reshapes to (groups, arms). Negative for a group of -1."""
        return len(self) * groups + self.codes

    def cells(self, groups: Codes, weights: Floats) -> GroupCells:
        return group_cells(self.cell_of(groups), weights, len(self))

    def take(self, rows: Codes) -> "Arms":
        """`rows` must be ascending."""
        return Arms(self.codes[rows], self.labels)

    @cached_property
    def _slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *np.cumsum(self.sizes).tolist()])]

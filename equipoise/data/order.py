"""The order in which an analysis holds its rows: sorted by their values, and then shuffled.

The input's order so leaves no trace. Rows that the design cannot tell apart are put in order by each outcome for
itself. The design is the same whichever stands where, and an effect does not depend on the other outcomes.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from equipoise.data.columns import Column, Levels, has_two_values_at_most
from equipoise.data.study_columns import StudyColumns
from equipoise.numerics.arrays import Codes, Floats, Mask


@dataclass(frozen=True)
class RowOrder:
    ascending: Codes  # the usable rows, sorted
    tied: Codes  # the places in `ascending` of rows that equal a neighbour
    tie_groups: Codes  # for each of those, a number that it shares with its equals
    shuffle: Codes  # for each row of the sample, its place in `ascending`

    def rows(self, tie_breaker: Column | None = None) -> Codes:
        """The study's row for each row of the sample."""
        ascending = self.ascending
        if tie_breaker and self.tied.size:
            key = _sort_key(tie_breaker.take(ascending))[self.tied]
            ascending = ascending.copy()
            ascending[self.tied] = ascending[self.tied[np.lexsort((key, self.tie_groups))]]
        return ascending[self.shuffle]


def order_rows(columns: StudyColumns, names: list[str], usable: Codes, seed: int) -> RowOrder:
    """`names` are the covariates of the propensity score."""
    # Numbers before levels and flags: the fewer ties in the first key, the quicker the sort.
    covariates = sorted((columns.covariates[name] for name in names), key=_has_few_values)
    roles = [columns.treatment, columns.score, columns.weight, *columns.exact, columns.cluster, *columns.subgroups]
    others = [columns.covariates[name] for name in sorted(columns.covariates.keys() - set(names))]
    whole = len(usable) == len(columns)
    keys = [_sort_key(column if whole else column.take(usable)) for column in (*covariates, *roles, *others) if column]
    # A value that was drawn is not the same as one that was seen.
    keys += [column.imputed[usable].astype(np.intp) for column in (*covariates, *others) if column.imputed is not None]
    frame = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series().to_numpy().astype(np.intp)
    ascending = order if whole else usable[order]
    shuffle = np.random.default_rng(seed).permutation(len(order))
    arms = columns.arm_codes.astype(np.int8)[ascending][shuffle]
    return RowOrder(ascending, *_ties(keys, order), shuffle[np.argsort(arms, kind="stable")])


def _ties(keys: list[Floats | Codes], order: Codes) -> tuple[Codes, Codes]:
    """Each key is compared only where all earlier ones were equal."""

    def alike(this: Floats | Codes, before: Floats | Codes) -> Mask:
        return np.asarray((this == before) | ((this != this) & (before != before)))

    leading = keys[0][order]
    repeats = 1 + np.flatnonzero(alike(leading[1:], leading[:-1]))
    for key in keys[1:]:
        repeats = repeats[alike(key[order[repeats]], key[order[repeats - 1]])]
    is_repeat = np.zeros(len(order) + 1, bool)
    is_repeat[repeats] = True
    tied = np.flatnonzero(is_repeat[:-1] | is_repeat[1:])
    return tied, np.cumsum(~is_repeat[tied])


def _has_few_values(column: Column) -> bool:
    return isinstance(column, Levels) or has_two_values_at_most(column.values)


def _sort_key(column: Column) -> Floats | Codes:
    """Levels rank by their size, which renaming them does not change."""
    if not isinstance(column, Levels):
        return column.values
    ranks = np.argsort(np.argsort(np.bincount(column.values + 1), kind="stable"))
    return np.asarray(ranks[column.values + 1])

"""The order in which an analysis holds its rows."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from equipoise.arrays import Codes, Floats
from equipoise.data.columns import Column, Levels, has_two_values_at_most
from equipoise.data.table import Table


def shuffled(table: Table, names: list[str], usable: Codes, seed: int) -> Codes:
    """Sort the rows by their values and then shuffle them, so that the input's order leaves no trace.

    The outcome is the last key. It only orders rows that the design cannot tell apart.
    """
    # Numbers before levels and flags: the fewer ties in the first key, the quicker the sort.
    covariates = sorted((table.covariates[name] for name in names), key=_has_few_values)
    design = [table.treatment, table.score, table.weight, *table.exact, table.cluster]
    others = [table.covariates[name] for name in sorted(table.covariates.keys() - set(names))]
    columns = [*covariates, *design, *table.subgroups, *others, table.outcome]
    whole = len(usable) == len(table)
    each = (_sort_key(column if whole else column.take(usable)) for column in columns if column)
    keys = pl.DataFrame({str(index): key for index, key in enumerate(_packed(each))})
    order = keys.select(pl.arg_sort_by(keys.columns)).to_series().to_numpy()
    order = np.random.default_rng(seed).permutation(order.astype(np.intp))
    rows = order if whole else usable[order]
    treated = (table.treatment.values == 1)[rows]
    return np.concatenate([rows.compress(treated), rows.compress(~treated)])


def _has_few_values(column: Column) -> bool:
    return isinstance(column, Levels) or has_two_values_at_most(column.values)


def _sort_key(column: Column) -> Floats | Codes:
    """Levels rank by their size, which renaming them does not change."""
    if not isinstance(column, Levels):
        return column.values
    ranks = np.argsort(np.argsort(np.bincount(column.values + 1), kind="stable"))
    return np.asarray(ranks[column.values + 1])


def _packed(keys: Iterable[Floats | Codes]) -> Iterator[Floats | Codes]:
    """Fewer keys that sort alike: neighbours that hold whole numbers become the digits of one."""
    digits, room = None, 0
    for key in keys:
        if not all((part == part.round()).all() for part in (key[:100], key)) or np.abs(key).max() > 2**30:
            yield from [key] if digits is None else [digits, key]
            digits = None
            continue
        digit = (key - key.min()).astype(np.intp)
        base = int(digit.max()) + 1
        if digits is not None and room >= base:
            digits, room = digits * base + digit, room // base
            continue
        if digits is not None:
            yield digits
        digits, room = digit, 2**62 // base
    if digits is not None:
        yield digits

"""Rows of totals or means below a table."""

import re

import polars as pl

from equipoise.data.number_text import GAP_TOKENS, NumberText
from storage.readers.cells import Cells
from storage.readers.reading import Reading

LABEL = re.compile(
    r"(grand )?(totals?|sum|mean|average|avg|summe|gesamt|mittelwert|totale|totaal|moyenne|media|合計|合计)\s?:?",
    re.IGNORECASE,
)
MOST_ROWS = 3
# In a shorter table, a row may be the sum of those above it by chance.
MIN_ROWS_UNLABELLED = 10


def without_totals(table: dict[str, Cells], reading: Reading) -> dict[str, Cells]:
    """Only where the figures agree with the rows above, as Total may be somebody's name."""
    tails = [cells.tail(MOST_ROWS).to_list() for cells in table.values()]
    count = 0
    for row in reversed(list(zip(*tails, strict=True))):
        if not any(map(_is_label, row)) and (count or None not in row):
            break
        count += 1
    if not count:
        return table
    columns = [cells.rows() for cells in table.values()]
    body = len(columns[0]) - count
    if not body or not any(_sums_up(columns, body, row) for row in range(body, body + count)):
        return table
    reading.note("totals_skipped", f"Rows of totals or means below the table, passed over: {count}.")
    return {name: Cells(rows[:body], cells.typing) for (name, cells), rows in zip(table.items(), columns, strict=True)}


def _is_label(cell: object) -> bool:
    return isinstance(cell, str) and bool(LABEL.fullmatch(cell.strip()))


def _sums_up(columns: list[pl.Series], body: int, row: int) -> bool:
    labelled = [column for column in columns if _is_label(column[row])]
    if any((column[:body] == column[row]).any() for column in labelled):
        return False
    figures = [column for column in columns if column[row] is not None and not _is_label(column[row])]
    agreeing = (_is_sum_or_mean(column[:body].append(column[row : row + 1]), bool(labelled)) for column in figures)
    # There may be no figures, as a formula has no value until a spreadsheet calculates it.
    return 2 * sum(agreeing) >= len(figures) if labelled else body >= MIN_ROWS_UNLABELLED and all(agreeing)


def _is_sum_or_mean(cells: pl.Series, may_be_mean: bool) -> bool:
    """Whether the last cell is that of the others, to rounding."""
    if cells.dtype == pl.String:
        text = NumberText.of(cells.set(cells.is_in(GAP_TOKENS).fill_null(False), None))
        cells = text.plain(text.marks[0]).cast(pl.Float64, strict=False) if text.marks else cells
    if not cells.dtype.is_numeric() or cells[-1] is None:
        return False
    above, last = cells[:-1].cast(pl.Float64).drop_nulls().drop_nans().to_numpy(), cells[-1]
    if len(set(above[:1_000])) < 2 or (above != 0).sum() < 2:
        return False
    if abs(above.sum() - last) <= 1e-3 * abs(last) and not above.min() <= last <= above.max():
        return True
    return may_be_mean and bool(abs(above.mean() - last) <= 0.011 * above.std() and last not in above)

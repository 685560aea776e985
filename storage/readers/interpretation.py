"""What a file's cells mean. Untyped text is read as gaps, numbers and truths; typed values change only on request.

A column becomes numeric only if every cell is a number. One that does not stays text, and an analysis
that uses it names the cell at fault; one that does not use it is not held up.
"""

import operator
import re
from functools import reduce

import polars as pl

from api_schemas.errors import listed
from equipoise.data.number_text import without_padding
from storage.readers.cells import Cells
from storage.readers.decimal_marks import with_numbers
from storage.readers.gaps import with_gaps
from storage.readers.reading import Reading
from storage.readers.totals import without_totals

UNNAMED = re.compile(r"column_\d+")
TRUTHS, FALSEHOODS = ["true", "True", "TRUE"], ["false", "False", "FALSE"]


def interpret(table: dict[str, Cells], reading: Reading) -> pl.DataFrame:
    table = {
        name: cells.with_values(without_padding(cells.values)) if cells.is_untyped_text else cells
        for name, cells in table.items()
    }
    if reading.is_laid_out_by_hand:
        table = {name: cells for name, cells in table.items() if cells.values.count() or not UNNAMED.fullmatch(name)}
        table = without_totals(_without_blank_rows(table, reading), reading)
    table = with_numbers({name: with_gaps(name, cells, reading) for name, cells in table.items()}, reading)
    if idle := [token for token in reading.options.na_values or [] if token and token not in reading.matched_na_values]:
        reading.note("option_matched_nothing", f"No cell holds {listed(idle)}, which `na_values` names.")
    return pl.DataFrame({name: _with_truths(cells).rows() for name, cells in table.items()})


def _without_blank_rows(table: dict[str, Cells], reading: Reading) -> dict[str, Cells]:
    if not table or not all(cells.values.has_nulls() for cells in table.values()):
        return table
    blank = reduce(operator.and_, (cells.with_values(cells.values.is_null()).rows() for cells in table.values()))
    if not blank.any():
        return table
    reading.note("blank_rows", f"Blank rows passed over: {blank.sum():,}.")
    return {name: cells.filter(~blank) for name, cells in table.items()}


def _with_truths(cells: Cells) -> Cells:
    if cells.is_untyped_text and cells.values.is_in(TRUTHS + FALSEHOODS).all():
        return cells.with_values(cells.values.is_in(TRUTHS))
    return cells

"""CSV and its kin."""

import csv
import io
from dataclasses import dataclass
from itertools import islice
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from api_schemas.errors import EquipoiseError, quoted
from equipoise.data.number_text import MEASUREMENT
from storage.readers.cells import Cells, Typing
from storage.readers.header import filled, find_header, require_header, usual_width
from storage.readers.reading import Reading, column_names, unreadable

# In order of preference. A comma may also be a decimal mark, and a space a part of any text.
SEPARATORS = "\t;|, "
HEAD_BYTES, HEAD_ROWS = 2**20, 40
DISTINCT_TEXTS = pa.dictionary(pa.int32(), pa.large_string())

csv.field_size_limit(HEAD_BYTES)


@dataclass(frozen=True)
class Head:
    separator: str
    rows: list[list[str]]
    ends: list[int]  # of each row, in bytes

    def tidiness(self) -> tuple[bool, int, bool]:
        """Whether this separator makes a table, how early its header comes, and whether every row fits."""
        header, width = find_header(self.rows), usual_width(self.rows)
        if header is None or width < 2:
            return False, 0, False
        fits = [len(row) == width for row in self.rows[header + 1 :] if filled(row)]
        return sum(fits) >= 0.6 * len(fits), -header, all(fits)


def read(data: bytes, reading: Reading) -> dict[str, Cells]:
    reading.allow("delimited text", "encoding", "separator")
    reading.is_laid_out_by_hand = True
    if (nul := data.find(b"\0", 0, HEAD_BYTES)) >= 0:
        detail = (
            f"The file is in no format that can be read: byte {nul + 1:,} is a NUL, which text does not have. "
            "If it is UTF-16 with no byte-order mark, set encoding to utf-16-le."
        )
        raise EquipoiseError("unreadable_file", detail, "file")
    head = _best_head(data, reading)
    reading.separator = head.separator
    header = require_header(head.rows, reading)
    body = [row for row in head.rows[header + 1 :] if filled(row)]
    names = column_names(_aligned(head.rows[header], body))
    if not body:
        return {}
    # A row takes at least a byte for each column, so only a long file can pass a limit.
    could_be_too_long = len(data) > min(reading.limits.max_cells, reading.limits.max_rows * len(names))
    reading.check_shape(data.count(b"\n", head.ends[header]) if could_be_too_long else 0, len(names))
    # Text is interpreted later. Only columns that plainly hold measurements are left to the quicker parser.
    measured = {name for row in body for name, cell in zip(names, row, strict=False) if MEASUREMENT.fullmatch(cell)}
    quotes = data.find(b'"', head.ends[header]) >= 0
    table = _parse(pa.py_buffer(data)[head.ends[header] :], quotes, names, measured, reading)
    columns = dict(zip(names, map(_cells, table.columns), strict=True))
    if reading.options.decimal != ",":
        columns |= _plain_numbers({name: columns[name] for name in measured if columns[name].is_untyped_text})
    if quotes:
        _check_quotes(columns, head.separator)
    return columns


def _cells(column: Any) -> Cells:
    if column.type != DISTINCT_TEXTS:
        return Cells(pl.Series(column).rename(""), Typing.NONE)
    whole = column.combine_chunks()
    return Cells(pl.Series(whole.dictionary), Typing.NONE, pl.Series(whole.indices.view(pa.uint32())))


def _plain_numbers(columns: dict[str, Cells]) -> dict[str, Cells]:
    """Those measurements that were parsed as text only because of another column, in one query over all threads."""
    text = pl.DataFrame([cells.values.rename(str(index)) for index, cells in enumerate(columns.values())])
    numbers = text.select(pl.all().cast(pl.Float64, strict=False))
    return {
        name: cells.with_values(parsed.rename(""))
        for (name, cells), parsed in zip(columns.items(), numbers.iter_columns(), strict=True)
        if parsed.null_count() == (cells.values == "").sum()
    }


def _best_head(data: bytes, reading: Reading) -> Head:
    lines = list(islice(io.TextIOWrapper(io.BytesIO(data[:HEAD_BYTES]), "utf-8", "ignore", newline=""), 2 * HEAD_ROWS))
    ends = [0]
    for line in lines:
        ends.append(ends[-1] + len(line.encode()))

    def head(separator: str) -> Head:
        reader = csv.reader(lines, delimiter=separator)
        rows = [(row, ends[reader.line_num]) for row in islice(reader, HEAD_ROWS)]
        return Head(separator, [row for row, _ in rows], [end for _, end in rows])

    if stated := reading.options.separator:
        return head("\t" if stated == "tab" else stated)
    heads = [head(separator) for separator in SEPARATORS[:-1] if any(separator in line for line in lines)]
    best = max(heads, key=Head.tidiness, default=head(","))
    if not best.tidiness()[0] and (spaced := head(" ")).tidiness()[0]:
        return spaced
    return best


def _aligned(header: list[str], body: list[list[str]]) -> list[str]:
    """Rows may end in a separator that the header lacks, or the reverse, or start with R's row names."""
    width = usual_width(body)
    if width == len(header) + 1:
        if not any(row[-1].strip() for row in body):
            return [*header, ""]
        if len({row[0] for row in body}) == len(body) and all(len(row) == width for row in body):
            return ["", *header]
    return header[:width] if not filled(header[width:]) else header


def _parse(body: Any, quotes: bool, names: list[str], measured: set[str], reading: Reading) -> Any:
    separator = reading.separator or ","
    ragged = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(separator + ' \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    def parse(threads: bool, measured_as: Any) -> Any:
        types = {name: measured_as if name in measured else DISTINCT_TEXTS for name in names}
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=names, use_threads=threads, block_size=2 * HEAD_BYTES),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quotes, invalid_row_handler=on_ragged_row),
            arrow_csv.ConvertOptions(column_types=types, null_values=[""], check_utf8=False),
        )

    # Measurements are text too if one of them is no plain number.
    # Threads do not know their row numbers, so a last failure is read again without them.
    attempts = [(True, pa.float64()), (True, pa.large_string()), (False, pa.large_string())]
    for threads, measured_as in attempts[reading.options.decimal == "," :]:
        if ragged and threads:
            continue
        try:
            return parse(threads, measured_as)
        except pa.ArrowInvalid as error:
            failure = error
    if not ragged:
        raise unreadable("delimited text", failure)
    row = ragged[-1]
    detail = (
        f"Row {row.number:,} does not have the header's {len(names)} fields, but {row.actual_columns}: "
        f"{quoted(row.text)}. "
        "The file may be cut off, have a note below the table, or have a separator or a quote inside a value."
    )
    raise EquipoiseError("ragged_row", detail, "file")


def _check_quotes(columns: dict[str, Cells], separator: str) -> None:
    """A quote that is never closed swallows the rows after it without any error."""
    swallowed_row = rf"[\r\n](?:[^\r\n]*?\x{{{ord(separator):x}}}){{{min(max(len(columns) - 1, 1), 30)}}}"
    for name, cells in columns.items():
        if cells.values.dtype != pl.String:
            continue
        # The pattern counts only so many separators, and a row has one for each column but the last.
        as_wide = cells.values.str.count_matches(separator, literal=True) >= len(columns) - 1
        if as_wide.any() and (found := cells.first(as_wide & cells.values.str.contains(swallowed_row))):
            detail = (
                f"In row {found[0]:,}, a quote in column {quoted(name)} runs on over what look like "
                f"further rows: {quoted(found[1])}. Close the quote, or remove it."
            )
            raise EquipoiseError("unclosed_quote", detail, "file")

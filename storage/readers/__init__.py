"""From a user's file to a typed table. The format is told from the content, never from the name."""

import polars as pl

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError
from api_schemas.limits import Limits
from storage.readers import arrow, delimited, json_tables, statistical, workbooks
from storage.readers.archives import unpacked
from storage.readers.cells import Cells
from storage.readers.decoding import to_utf8
from storage.readers.interpretation import interpret
from storage.readers.reading import Reading


def read_file(data: bytes, options: ReadOptions, limits: Limits) -> tuple[pl.DataFrame, Reading]:
    reading = Reading(options, limits)
    frame = interpret(_read_cells(unpacked(data, limits), reading), reading)
    if not frame.height:
        raise EquipoiseError("empty_file", "The file has no rows of data.", "file")
    reading.check_shape(*frame.shape)
    reading.check_names(frame.columns)
    return frame, reading


def _read_cells(data: bytes, reading: Reading) -> dict[str, Cells]:
    for binary_format in (workbooks, arrow, statistical):
        if binary_format.SIGNATURE.match(data):
            return dict(binary_format.read(data, reading))
    text = to_utf8(data, reading)
    return json_tables.read(text, reading) if json_tables.SIGNATURE.match(text) else delimited.read(text, reading)

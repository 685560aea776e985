"""JSON records and JSON Lines."""

import io
import json
import re
from typing import Any

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError, too_large
from storage.readers.reading import Reading, column_names, unreadable

NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
NEXT_RECORD = re.compile(rb"\}\s*\n\s*\{")
# Python writes these bare, which is not JSON. The first group passes over strings.
BARE_CONSTANT = re.compile(rb'("(?:[^"\\]|\\.)*+")|NaN|-?Infinity')


def check_depth(data: bytes, limit: int) -> None:
    """Before any parser recurses into it."""
    marks = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~quotes & (np.cumsum(quotes, dtype=np.uint8) % 2 == 0)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if np.cumsum(steps, dtype=np.int32).max(initial=0) > limit:
        raise too_large("levels of JSON nesting", limit)


def read_json(data: bytes, reading: Reading) -> pl.DataFrame:
    check_depth(data, reading.limits.max_json_depth)
    if b"NaN" in data or b"Infinity" in data:
        data = BARE_CONSTANT.sub(
            lambda match: match[1] or (b"null" if match[0] == b"NaN" else b'"%s"' % match[0]), data
        )
    # JSON has no raw line ends inside its strings, so any kind can become a newline.
    data = data.replace(b"\r", b"\n")
    is_lines = data.lstrip()[:1] == b"{" and NEXT_RECORD.search(data)
    try:
        frame = (pl.read_ndjson if is_lines else pl.read_json)(io.BytesIO(data), infer_schema_length=None)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, TypeError, ValueError) as error:
        raise unreadable("JSON records", error) from None
    if frame.height == 1:
        frame = _unwrapped(frame)
    frame.columns = column_names(frame.columns)
    return frame


def _unwrapped(frame: pl.DataFrame) -> pl.DataFrame:
    """One object may hold the list of records, or a list for each column."""
    lists = [series.explode() for series in frame.iter_columns() if series.dtype == pl.List]
    tables = [series for series in lists if series.dtype == pl.Struct]
    if len(tables) == 1:
        return tables[0].struct.unnest()
    if len(lists) == frame.width and len({len(series) for series in lists}) == 1:
        return pl.DataFrame(lists)
    if any(series.dtype.is_nested() for series in frame.iter_columns()):
        raise EquipoiseError("unreadable_file", 'JSON data must be a list of records, such as [{"age": 42}].', "file")
    return frame


def parse_object(data: bytes, max_depth: int) -> dict[str, Any]:
    """A request or a spec file."""
    check_depth(data, max_depth)
    try:
        fields = json.loads(data)
    except ValueError as error:
        raise EquipoiseError("invalid_json", f"The spec is not valid JSON: {error}.", "spec") from None
    if not isinstance(fields, dict):
        raise EquipoiseError("invalid_json", 'The spec must be a JSON object, such as {"treatment": "z", ...}.', "spec")
    return fields

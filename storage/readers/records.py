"""JSON records and JSON Lines."""

import json
import re
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from api_schemas.errors import EquipoiseError, too_large
from storage.readers.reading import Reading, column_names, unreadable

NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
NEXT_RECORD = re.compile(rb"\}\s*[\r\n]\s*\{")
# Records may leave keys out, so a small file can stand for a huge table. Past this, it needs a byte for each cell.
MAX_SPARSE_CELLS = 10_000_000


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
    is_lines = data.lstrip()[:1] == b"{" and NEXT_RECORD.search(data)
    try:
        value = [from_json(line) for line in data.splitlines() if line.strip()] if is_lines else from_json(data)
    except ValueError as error:
        raise unreadable("JSON records", error) from None
    columns = _columns(value, len(data), reading)
    return pl.DataFrame(list(map(_column, column_names(list(columns)), columns.values())))


def _columns(value: Any, size: int, reading: Reading) -> dict[str, list[Any]]:
    """One object may hold the list of records, or a list for each column."""
    if isinstance(value, dict):
        lists = [member for member in value.values() if isinstance(member, list)]
        tables = [member for member in lists if member and isinstance(member[0], dict)]
        if not tables and len(lists) == len(value) and len(set(map(len, lists))) == 1:
            return value
        value = tables[0] if len(tables) == 1 else None if lists else [value]
    if not isinstance(value, list) or set(map(type, value)) - {dict}:
        raise EquipoiseError("unreadable_file", 'JSON data must be a list of records, such as [{"age": 42}].', "file")
    names = dict.fromkeys(chain.from_iterable(value))
    reading.check_shape(len(value), len(names))
    if len(value) * len(names) > max(size, MAX_SPARSE_CELLS):
        raise too_large("cells, most of them left out of their records", MAX_SPARSE_CELLS)
    return {name: [record.get(name) for record in value] for name in names}


def _column(name: str, values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types & {dict, list}:
        # No analysis can use it, and a struct would have a field for every key of every row.
        return pl.Series(name, [None if value is None else json.dumps(value).encode() for value in values], pl.Binary)
    if types == {float} or types == {int, float}:
        return pl.Series(name, values, pl.Float64)
    if types == {bool}:
        return pl.Series(name, values, pl.Boolean)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)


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

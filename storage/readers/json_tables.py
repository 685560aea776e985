"""Tables in JSON and JSON Lines: a list of records, or the other layouts that pandas writes."""

import re
from itertools import chain
from typing import Any

from pydantic_core import from_json

from api_schemas.errors import EquipoiseError, too_large
from storage.readers.cells import Cells
from storage.readers.json_text import check_depth
from storage.readers.reading import Reading, column_names

# Also behind a comment or a code fence, so that the refusal speaks of JSON and not of CSV.
SIGNATURE = re.compile(rb'\s*(?:(?://|```|#)[^\n]*\n\s*)?(\[\s*[\[{\]]|\{\s*["}])')
NEXT_RECORD = re.compile(rb"\}\s*[\r\n]\s*\{")
# Records may leave keys out, so a small file can stand for a huge table. Past this, it needs a byte for each cell.
MAX_SPARSE_CELLS = 10_000_000


def read(data: bytes, reading: Reading) -> dict[str, Cells]:
    reading.allow("JSON", "encoding")
    check_depth(data, reading.limits.max_json_depth)
    if data.lstrip()[:1] == b"{" and NEXT_RECORD.search(data):
        value = [_parse(line, number) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
    else:
        value = _parse(data)
    names, columns = _table(value, len(data), reading)
    cells = (Cells.of_values(values, reading.options.decimal) for values in columns)
    return dict(zip(column_names(names), cells, strict=False))


def _parse(text: bytes, line: int | None = None) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        fault = str(error).replace("line 1 ", f"line {line or 1} ").replace("EOF", "the end of the text")
        raise EquipoiseError("unreadable_file", f"The file is not valid JSON: {fault}.", "file") from None


def _table(value: Any, size: int, reading: Reading) -> tuple[list[str], list[Any]]:
    """Names, and each column's values."""
    if isinstance(value, dict):
        lists = [member for member in value.values() if isinstance(member, list)]
        tables = [member for member in lists if _all_are(dict, member)]
        if _all_are(list, rows := value.get("data", [])) and _is_header(value.get("columns"), rows):
            reading.check_shape(len(rows), len(rows[0]))
            return list(map(str, value["columns"])), list(zip(*rows, strict=True))
        if not tables and len(lists) == len(value) and len(set(map(len, lists))) == 1:
            reading.check_shape(len(lists[0]), len(lists))
            return list(value), lists
        if _all_are(dict, members := list(value.values())):
            # Rows under their numbers, or else columns that each map the rows' labels to values.
            if all(map(str.isdecimal, value)):
                return _table(members, size, reading)
            labels = _keys(members, size)
            reading.check_shape(len(labels), len(members))
            return list(value), [[column.get(label) for label in labels] for column in members]
        value = tables[0] if len(tables) == 1 else None if lists else [value]
    if value != [] and not _all_are(dict, value):
        raise EquipoiseError("unreadable_file", 'JSON data must be a list of records, such as [{"age": 42}].', "file")
    names = _keys(value, size)
    reading.check_shape(len(value), len(names))
    return names, [[record.get(name) for record in value] for name in names]


def _all_are(kind: type, value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {kind}


def _is_header(names: Any, rows: list[list[Any]]) -> bool:
    return isinstance(names, list) and set(map(len, rows)) == {len(names)}


def _keys(objects: list[dict[str, Any]], size: int) -> list[str]:
    keys = list(dict.fromkeys(chain.from_iterable(objects)))
    if len(objects) * len(keys) > max(size, MAX_SPARSE_CELLS):
        raise too_large("cells, most of them left out of their records", MAX_SPARSE_CELLS)
    return keys

"""JSON from users, with its nesting limited."""

import json
from typing import Any

import numpy as np

from api_schemas.errors import EquipoiseError, too_large

NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def check_depth(data: bytes, limit: int) -> None:
    """Before any parser recurses into it."""
    marks = np.frombuffer(data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~quotes & (np.cumsum(quotes, dtype=np.uint8) % 2 == 0)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    if np.cumsum(steps, dtype=np.int32).max(initial=0) > limit:
        raise too_large("levels of JSON nesting", limit)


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

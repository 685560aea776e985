"""One reason to doubt a result."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["caution", "unreliable"]
    code: str
    message: str

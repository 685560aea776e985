"""Data sets, and what an upload may say about its file."""

import codecs
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from api_schemas.base import Model, RequestModel
from api_schemas.result import Reason

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class ReadOptions(RequestModel):
    """Each is needed only where the file is ambiguous."""

    separator: Literal[",", ";", "\t", "tab", "|", ":", " "] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,30}$")] | None = None
    """Default: what a byte-order mark says, else UTF-8, else Windows-1252, else a guess."""
    na_values: Annotated[list[Annotated[str, StringConstraints(max_length=100)]], Field(max_length=100)] | None = None
    """What stands for a gap, in any column. In text it replaces NA, NULL, '.' and the like. An empty cell is one."""
    sheet: Annotated[str, StringConstraints(min_length=1, max_length=100)] | None = None
    """Of a workbook, by name."""
    value_labels: bool = True
    """Whether the labels of a Stata or SPSS file replace their codes."""

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            codecs.lookup(encoding or "utf-8")
        except LookupError:
            raise ValueError("no such encoding; try utf-8, utf-16 or windows-1252") from None
        return encoding


class ColumnInfo(Model):
    name: str
    type: Literal["number", "boolean", "text", "date", "other"]
    missing: int
    distinct: int
    distinct_is_estimate: bool = Field(default_factory=lambda column: column.get("distinct", 0) > 1_000)
    """If so, it is within a few percent. A count of up to 1,000 never is."""
    levels: list[str] | None = None
    """The values, where there are at most ten."""


class FileNote(Reason):
    column: str | None = None
    """Null where it is about the whole file."""


class Dataset(Model):
    id: Id
    sha256: str
    """Of the bytes uploaded."""
    rows: int
    columns: list[ColumnInfo]
    notes: list[FileNote]
    """What reading passed over or decided, such as title lines and gaps. Results repeat those that bear on them."""
    created_at: datetime


class DatasetPage(Model):
    items: list[Dataset]
    next: Id | None
    """Pass this as `after` for the next page."""


class Paging(RequestModel):
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    after: Id | None = None
    """The last page's `next`."""

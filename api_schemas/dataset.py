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
    """Default: what a byte-order mark says, else UTF-8, else Windows-1252."""
    na_values: Annotated[list[Annotated[str, StringConstraints(max_length=100)]], Field(max_length=100)] | None = None
    """What stands for a missing value, in place of NA, N/A, NULL, '.' and the like. An empty cell always does."""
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
    """Exact up to 1,000, and past that an estimate within a few percent."""
    levels: list[str] | None = None
    """The values, where there are at most ten."""


class Dataset(Model):
    id: Id
    sha256: str
    """Of the bytes uploaded."""
    rows: int
    columns: list[ColumnInfo]
    notes: list[Reason]
    """What reading passed over or decided, such as title lines and blank rows."""
    created_at: datetime


class DatasetPage(Model):
    items: list[Dataset]
    next: Id | None
    """Pass this as `after` for the next page."""


class Paging(RequestModel):
    limit: Annotated[int, Field(ge=1, le=200)] = 50
    after: Id | None = None
    """The last page's `next`."""

"""The files of Stata, SPSS and SAS. The library turns each format's missing codes into gaps."""

import codecs
import re
from io import BytesIO
from typing import Any

import polars as pl

from api_schemas.errors import EquipoiseError
from storage.readers.cells import Cells
from storage.readers.reading import Reading, refusing_damage
from storage.readers.value_labels import with_labels

# Each group is named as pyreadstat names the format.
SIGNATURE = re.compile(
    rb"(?P<dta><stata_dta>|[\x68-\x73][\x01\x02]\x01)|(?P<sav>\$FL[23])"
    rb"|(?P<sas7bdat>\x00{12}\xc2\xea\x81\x60)|(?P<xport>HEADER RECORD\*{7}LIB)"
)
FORMAT_NAME = "a Stata, SPSS or SAS file"
# A transport file is made of 80-byte cards. Version 8 has the number of rows on the card before them.
CARD = 80
MEMBER_CARD = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}")
ROWS_CARD = re.compile(rb"HEADER RECORD\*{7}OBS(?:  |V8)   HEADER RECORD!{7}(.{15})")


def read(data: bytes, reading: Reading) -> dict[str, Cells]:
    reading.allow(FORMAT_NAME, "encoding", "value_labels")
    kind = next(found.lastgroup for found in SIGNATURE.finditer(data))
    if kind == "xport":
        data = _first_member(data, reading)
    with refusing_damage(FORMAT_NAME):
        _, meta = _parse(data, kind, reading, metadataonly=True)
        reading.check_shape(meta.number_rows or 0, meta.number_columns)
        frame, meta = _parse(data, kind, reading)
        if kind == "xport":
            _require_whole(data, len(frame), sum(meta.variable_storage_width.values()))
    labels = meta.variable_value_labels if reading.options.value_labels else {}
    columns = {}
    for series in frame.iter_columns():
        name, values = series.name, series.rename("")
        if meta.readstat_variable_types[name] == "float" and values.dtype == pl.Float64:
            values = values.cast(pl.Float32)
        elif values.dtype == pl.String:
            # These formats have no other way to say that text is missing.
            values = values.replace("", None)
        columns[name] = Cells(with_labels(name, values, labels[name], reading) if labels.get(name) else values)
    return columns


def _parse(data: bytes, kind: str | None, reading: Reading, **options: bool) -> Any:
    # Imported here, to keep the command line quick on text files.
    import pyreadstat

    stated = reading.options.encoding
    # The library asks iconv, which knows neither Python's aliases nor its underscores.
    encoding = stated and codecs.lookup(stated).name.replace("_", "-").replace("mac-roman", "macintosh")
    try:
        return getattr(pyreadstat, f"read_{kind}")(BytesIO(data), encoding=encoding, output_format="polars", **options)
    except (pyreadstat.ReadstatError, UnicodeError) as error:
        if not isinstance(error, UnicodeError) and not re.search("encoding|character set", str(error)):
            raise
        detail = f"The file's text cannot be read as {stated or 'the encoding that it names'}. State its `encoding`."
        raise EquipoiseError("wrong_encoding", detail, "encoding") from None


def _first_member(data: bytes, reading: Reading) -> bytes:
    """The library would read the next member's headers as rows."""
    starts = [found.start() for found in MEMBER_CARD.finditer(data) if found.start() % CARD == 0]
    if len(starts) < 2:
        return data
    reading.note("first_member", f"The transport file holds {len(starts)} data sets. Only the first was read.")
    return data[: starts[1]]


def _require_whole(data: bytes, rows: int, row_bytes: int) -> None:
    """After the last row there are only spaces, to the end of its card."""
    card = ROWS_CARD.search(data)
    if not card or len(data) % CARD or data[card.start() + CARD + rows * row_bytes :].strip(b" \0"):
        raise ValueError("it ends in the middle of a row")
    if card[1].strip().isdigit() and rows < int(card[1]):
        raise ValueError(f"it has {rows:,} of its {int(card[1]):,} rows")

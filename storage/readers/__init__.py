"""From a user's file to a typed table. The format is told from the content, never from the name."""

import gzip
import io
import re
import zlib

import polars as pl

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError, too_large
from api_schemas.limits import Limits
from storage.readers.cells import Cells, from_frame
from storage.readers.delimited import read_delimited
from storage.readers.packaged import read_parquet, read_statistical, read_workbook
from storage.readers.reading import Reading, unreadable
from storage.readers.records import read_json
from storage.readers.text import to_utf8
from storage.readers.values import interpret

STATISTICAL = {
    "dta": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "sav": re.compile(rb"\$FL[23]"),
    "sas7bdat": re.compile(rb"\x00{12}\xc2\xea\x81\x60"),
    "xport": re.compile(rb"HEADER RECORD\*{7}LIB"),
}
# Also behind a comment or a code fence, so that the refusal speaks of JSON and not of CSV.
JSON = re.compile(rb'\s*(?:(?://|```|#)[^\n]*\n\s*)?(\[\s*[\[{\]]|\{\s*["}])')


def read_file(data: bytes, options: ReadOptions, limits: Limits) -> tuple[pl.DataFrame, Reading]:
    reading = Reading(options, limits)
    frame = interpret(_read(decompressed(data, limits), reading), reading)
    if not frame.height:
        raise EquipoiseError("empty_file", "The file has no rows of data.", "file")
    reading.check_shape(*frame.shape)
    reading.check_names(frame.columns)
    return frame, reading


def _read(data: bytes, reading: Reading) -> dict[str, Cells]:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        reading.allow("a workbook", "sheet")
        return from_frame(read_workbook(data, reading))
    if data.startswith(b"PAR1"):
        reading.allow("Parquet")
        return from_frame(read_parquet(data, reading))
    for kind, signature in STATISTICAL.items():
        if signature.match(data):
            reading.allow("a Stata, SPSS or SAS file", "encoding", "value_labels")
            return from_frame(read_statistical(data, kind, reading))
    data = to_utf8(data, reading.options.encoding)
    if JSON.match(data):
        reading.allow("JSON", "encoding")
        return from_frame(read_json(data, reading))
    reading.allow("delimited text", "encoding", "separator")
    return read_delimited(data, reading)


def decompressed(data: bytes, limits: Limits) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            # Measured before it is kept, so that a bomb takes no memory.
            if stream.seek(limits.max_decompressed_bytes + 1) > limits.max_decompressed_bytes:
                raise too_large("bytes once decompressed", limits.max_decompressed_bytes)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise unreadable("gzip", error) from None

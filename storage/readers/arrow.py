"""Parquet, and Arrow's own files and streams, which include Feather."""

import base64
import re
from typing import Any

import pyarrow as pa

from equipoise.data.typed_values import as_category, from_arrow
from storage.readers.archives import check_unpacked_size
from storage.readers.cells import Cells
from storage.readers.reading import Reading, column_names, refusing_damage

SIGNATURE = re.compile(rb"PAR1|ARROW1\0\0|FEA1\0|\xff{4}")


def read(data: bytes, reading: Reading) -> dict[str, Cells]:
    is_parquet = data.startswith(b"PAR1")
    name = "Parquet" if is_parquet else "Arrow"
    reading.allow(name)
    if b"pandas.period" in data or b"pandas.interval" in data:
        # Teaches Arrow these types, which would otherwise be read as the integers that they are stored as.
        import pandas.core.arrays.arrow.extension_types  # noqa: F401
    with refusing_damage(name):
        table, categories = _read_parquet(data, reading) if is_parquet else (_read_arrow(data, reading), set())
        table.validate(full=True)
        columns = [from_arrow(column).rename("") for column in table.columns]
    return {
        name: Cells(as_category(column) if stored_name in categories else column)
        for name, stored_name, column in zip(column_names(table.column_names), table.column_names, columns, strict=True)
    }


def _read_parquet(data: bytes, reading: Reading) -> tuple[Any, set[str]]:
    """The table, and the columns that were written as categories. Arrow restores only those of text."""
    # Imported here, to keep the command line quick on text files.
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True, arrow_extensions_enabled=True)
    reading.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_unpacked_size(sum(group.total_byte_size for group in groups), reading.limits)
    of_pandas = (file.schema_arrow.pandas_metadata or {}).get("columns", [])
    categories = {column["name"] for column in of_pandas if column["pandas_type"] == "categorical"}
    if written := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(written)))
        categories |= {field.name for field in schema if pa.types.is_dictionary(field.type)}
    return file.read(), categories


def _read_arrow(data: bytes, reading: Reading) -> Any:
    if data.startswith(b"FEA1"):
        from pyarrow import feather

        # This first version has no compression.
        return feather.read_table(pa.BufferReader(data))
    if data.startswith(b"ARROW1"):
        file = pa.ipc.open_file(data)
        batches = map(file.get_batch, range(file.num_record_batches))
    else:
        batches = file = pa.ipc.open_stream(data)
    kept, rows, size = [], 0, 0
    for batch in batches:
        reading.check_shape(rows := rows + batch.num_rows, batch.num_columns)
        check_unpacked_size(size := size + batch.nbytes, reading.limits)
        kept.append(batch)
    return pa.Table.from_batches(kept, file.schema)

"""Formats that carry their own types: Parquet, workbooks, and the files of Stata, SPSS and SAS."""

import io
import zipfile
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from api_schemas.errors import EquipoiseError, quoted, too_large
from storage.readers.header import require_header
from storage.readers.reading import Reading, column_names, unreadable

HEAD_ROWS = 60


def read_parquet(data: bytes, reading: Reading) -> pl.DataFrame:
    # Imported here, like pyreadstat below, to keep the command line quick on text files.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        reading.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _check_size(sum(group.total_byte_size for group in groups), reading)
        table = file.read()
        return pl.DataFrame(table.rename_columns(column_names(table.column_names)))
    except (pa.ArrowException, OSError, UnicodeError, pl.exceptions.PolarsError) as error:
        raise unreadable("Parquet", error) from None


def read_statistical(data: bytes, kind: str, reading: Reading) -> pl.DataFrame:
    """The library turns each format's missing codes into gaps."""
    import pyreadstat

    def read(**options: Any) -> Any:
        reader = getattr(pyreadstat, f"read_{kind}")
        return reader(io.BytesIO(data), encoding=reading.options.encoding, output_format="polars", **options)

    try:
        _, meta = read(metadataonly=True)
        reading.check_shape(meta.number_rows or 0, meta.number_columns)
        frame, meta = read()
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise unreadable("a Stata, SPSS or SAS file", error) from None
    labels = meta.variable_value_labels if reading.options.value_labels else {}
    return pl.DataFrame([_labelled(series, labels.get(series.name, {})) for series in frame.iter_columns()])


def _labelled(series: pl.Series, labels: dict[Any, str]) -> pl.Series:
    """A wholly labelled column is a category. In a partly labelled one (99 = refused) the labels stay as text."""
    values = series.drop_nulls().unique().to_list() if labels else []
    named = sum(value in labels for value in values)
    if not named:
        return series
    texts = [labels.get(value) or _cell_text(value) for value in values]
    text = series.replace_strict(values, texts, default=None, return_dtype=pl.String)
    return text.cast(pl.Categorical) if named == len(values) else text


def read_workbook(data: bytes, reading: Reading) -> pl.DataFrame:
    try:
        if data.startswith(b"PK"):
            _check_size(sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist()), reading)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), reading.options.sheet)
        reading.check_shape(sheet.height - 1, sheet.width)
        rows = sheet.to_python()
    except (CalamineError, zipfile.BadZipFile, NotImplementedError) as error:
        raise unreadable("a workbook (a zip of other files cannot be read)", error) from None
    header = require_header([[_cell_text(cell) for cell in row] for row in rows[:HEAD_ROWS]], reading)
    names = column_names([_cell_text(cell) for cell in rows[header]])
    return pl.DataFrame(list(map(_sheet_column, names, zip(*rows[header + 1 :], strict=True))))


def _choose_sheet(workbook: CalamineWorkbook, name: str | None) -> Any:
    names = workbook.sheet_names
    if name in names:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)
    if name is None:
        sheets = [workbook.get_sheet_by_name(each, load_merged_cells=False) for each in names]
        tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
        if len(tables) == 1:
            return tables[0]
    cause = f"There is no sheet {quoted(name)}" if name else "Several sheets hold a table"
    raise EquipoiseError(
        "sheet_needed", f"{cause}. Set `sheet` to one of {', '.join(map(quoted, names[:20]))}.", "sheet"
    )


def _sheet_column(name: str, cells: tuple[Any, ...]) -> pl.Series:
    values = [None if cell == "" else cell for cell in cells] if "" in cells else cells
    if set(map(type, values)) <= {int, float, type(None)}:
        return pl.Series(name, values, pl.Float64)
    return pl.Series(name, map(_cell_text, cells), pl.String)


def _cell_text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _check_size(size: int, reading: Reading) -> None:
    if size > reading.limits.max_decompressed_bytes:
        raise too_large("bytes once decompressed", reading.limits.max_decompressed_bytes)

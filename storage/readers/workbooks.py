"""Excel and OpenDocument workbooks."""

import re
from io import BytesIO
from typing import Any

import polars as pl
from python_calamine import CalamineWorkbook, CellError, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from api_schemas.errors import EquipoiseError, listed, quoted
from equipoise.data.columns import level_label
from equipoise.data.raw_column import gaps_remark
from storage.readers.archives import password_protected
from storage.readers.cells import Cells
from storage.readers.header import require_header
from storage.readers.reading import Reading, column_names, refusing_damage

SIGNATURE = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0")
# The stream that holds an encrypted .xlsx or .xlsb; the record that follows an encrypted .xls's first.
ENCRYPTED = re.compile(
    "EncryptedPackage".encode("utf-16-le") + rb"|\x09\x08\x10\x00\x00\x06\x05\x00.{12}(\x86\x00\x00\x00)?\x2f\x00",
    re.DOTALL,
)
HEAD_ROWS = 60


def read(data: bytes, reading: Reading) -> dict[str, Cells]:
    reading.allow("a workbook", "sheet")
    reading.is_laid_out_by_hand = True
    if not data.startswith(b"PK") and ENCRYPTED.search(data):
        raise password_protected("workbook")
    with refusing_damage("a workbook"):
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(BytesIO(data)), reading.options.sheet)
        reading.check_shape(sheet.height - 1, sheet.width)
        rows = sheet.to_python(preserve_errors=True, empty_as_none=True)
    head = [["" if cell is None else level_label(cell) for cell in row] for row in rows[:HEAD_ROWS]]
    header = require_header(head, reading)
    names = column_names(head[header])
    _fill_merged_cells(sheet, rows, header, names, reading)
    columns = zip(*rows[header + 1 :], strict=True)
    return {name: _cells(name, values, reading) for name, values in zip(names, columns, strict=False)}


def _choose_sheet(workbook: CalamineWorkbook, name: str | None) -> Any:
    """A hidden sheet is read only if it is named."""
    worksheets = [each for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if name is not None:
        if name in (names := [each.name for each in worksheets]):
            return _load(workbook, name)
        raise EquipoiseError("sheet_needed", f"There is no sheet {quoted(name)}, only {listed(names, 20)}.", "sheet")
    sheets = [_load(workbook, each.name) for each in worksheets if each.visible == SheetVisibleEnum.Visible]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        choices = listed([sheet.name for sheet in tables or worksheets], 20)
        raise EquipoiseError("sheet_needed", f"No one sheet holds the table. Set `sheet` to one of {choices}.", "sheet")
    return tables[0]


def _load(workbook: CalamineWorkbook, name: str) -> Any:
    try:
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged_cells(sheet: Any, rows: list[list[Any]], header: int, names: list[str], reading: Reading) -> None:
    """A value that is merged down a column holds for each of its rows."""
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return
    (top, left), filled = sheet.start, set()
    for (first, column), (last, _) in ranges:
        if first - top > header and 0 <= column - left < len(names):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
                filled.add(names[column - left])
    for name in sorted(filled):
        reading.note_column(name, "merged_cells", "has merged cells, whose values were given to each of their rows.")


def _cells(name: str, values: tuple[Any, ...], reading: Reading) -> Cells:
    types = set(map(type, values))
    if CellError in types:
        errors = pl.Series([value.value for value in values if type(value) is CellError])
        reading.note_column(name, "gap_tokens", gaps_remark(errors))
    if types & {CellError, str}:
        values = tuple(
            None if type(cell) is CellError or (type(cell) is str and not cell.strip()) else cell for cell in values
        )
    return Cells.of_values(values, reading.options.decimal)

"""Tables as the bytes of each format."""

import io
import struct
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import pyreadstat


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(members):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    return written(book.save)


def statistical(kind, frame, **options):
    """`kind` is dta, sav or xport."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        getattr(pyreadstat, f"write_{kind}")(frame, path, **options)
        return path.read_bytes()


def binary_workbook(rows):
    """An .xlsb with the rows on one sheet and a chart as the next. The numbers are record types of MS-XLSB."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)

    def record(kind, body=b""):
        return varint(kind) + varint(len(body)) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, value):
        place = struct.pack("<II", column, 0)
        return record(6, place + text(value)) if isinstance(value, str) else record(5, place + struct.pack("<d", value))

    def links(**targets):
        each = (f'<Relationship Id="{name}" Type="{LINK}/{name}" Target="{path}"/>' for name, path in targets.items())
        return f"<Relationships>{''.join(each)}</Relationships>"

    cells = b"".join(
        record(0, struct.pack("<I13x", number))
        + b"".join(cell(*each) for each in enumerate(row) if each[1] is not None)
        for number, row in enumerate(rows)
    )
    extent = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    sheets = b"".join(record(156, struct.pack("<II", 0, 1) + 2 * text(name)) for name in ("worksheet", "chartsheet"))
    return zipped(
        {
            "_rels/.rels": links(officeDocument="xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": links(worksheet="worksheets/1.bin", chartsheet="chartsheets/1.bin"),
            "xl/workbook.bin": record(131) + record(143) + sheets + record(144) + record(132),
            "xl/worksheets/1.bin": record(129) + extent + record(145) + cells + record(146) + record(130),
            "xl/chartsheets/1.bin": record(129) + record(130),
        }
    )


LINK = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

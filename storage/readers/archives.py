"""Compressed files, and zip archives of one file."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from io import BytesIO
from typing import Any

import pyarrow as pa

from api_schemas.errors import EquipoiseError, listed, too_large
from api_schemas.limits import Limits
from storage.readers.reading import refusing_damage

OPENERS: dict[str, tuple[bytes, Callable[[BytesIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", lambda file: pa.CompressedInputStream(file, "zstd")),
}
# A workbook is a zip archive too.
WORKBOOK_PARTS = re.compile(r"xl/|\[Content_Types\]\.xml$|mimetype$", re.IGNORECASE)
ODS_MANIFEST = "META-INF/manifest.xml"
# Folders, and what file managers add.
CLUTTER = re.compile(r"(.*/)?(\..*|Thumbs\.db|desktop\.ini)?|__MACOSX/.*")
BLOCK_BYTES = 2**22


def unpacked(data: bytes, limits: Limits) -> bytes:
    """Twice at most, as a client may compress a file that is compressed already."""
    return _unpacked_once(_unpacked_once(data, limits), limits)


def _unpacked_once(data: bytes, limits: Limits) -> bytes:
    for name, (signature, opened) in OPENERS.items():
        if re.match(signature, data):
            with refusing_damage(name):
                # Measured before it is kept, so that a bomb takes no memory.
                stream, size = opened(BytesIO(data)), 0
                while block := stream.read(BLOCK_BYTES):
                    check_unpacked_size(size := size + len(block), limits)
                return bytes(opened(BytesIO(data)).read(size))
    return _only_member(data, limits) if data.startswith(b"PK\x03\x04") else data


def _only_member(data: bytes, limits: Limits) -> bytes:
    """Or the archive itself, if it is a workbook."""
    with refusing_damage("a workbook or a zip archive"), zipfile.ZipFile(BytesIO(data)) as archive:
        check_unpacked_size(sum(entry.file_size for entry in archive.infolist()), limits)
        if any(map(WORKBOOK_PARTS.match, archive.namelist())):
            if ODS_MANIFEST in archive.namelist() and b"encryption-data" in archive.read(ODS_MANIFEST):
                raise password_protected("workbook")
            return data
        names = [name for name in archive.namelist() if not CLUTTER.fullmatch(name)]
        if len(names) != 1:
            detail = f"The zip archive must hold one file, but holds {listed(names) or 'none'}. Send the table alone."
            raise EquipoiseError("unreadable_file", detail, "file")
        if archive.getinfo(names[0]).flag_bits & 1:
            raise password_protected("zip archive")
        return archive.read(names[0])


def check_unpacked_size(size: int, limits: Limits) -> None:
    if size > limits.max_decompressed_bytes:
        raise too_large("bytes once decompressed", limits.max_decompressed_bytes)


def password_protected(what: str) -> EquipoiseError:
    return EquipoiseError("password_protected", f"The {what} has a password. Save a copy without one.", "file")

"""Streaming a request's body to a file, which is hashed on the way and never held in memory."""

import asyncio
import hashlib
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fastapi import Request
from pydantic import ValidationError
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError, invalid_request, quoted, too_large
from service.connections import Transfers
from storage.settings import Settings

MAX_FIELD_BYTES, MAX_FIELDS = 2**21, 120
BATCH_BYTES, BATCH_PIECES = 2**20, 256
LARGE_BYTES = 2**22
# The first bytes of gzip, bzip2, xz, zstd, zip, Parquet, Arrow and SPSS's zsav.
COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7z", b"\x28\xb5", b"PK", b"PAR1", b"ARRO", b"\xff\xff", b"$FL3")
STALE_SECONDS = 3600


class Upload:
    """The body or, of a form, its part `file`. The form's other parts are in `fields`."""

    def __init__(self, file: IO[bytes], is_form: bool) -> None:
        self.path, self.is_form, self.has_file = file.name, is_form, not is_form
        self.fields: dict[str, list[bytearray]] = defaultdict(list)
        self.digest, self._file = hashlib.sha256(), file
        self._size, self._handed_on, self._field_bytes, self._start = 0, 0, 0, b""
        self._batch: list[bytes | memoryview] = []
        self._storing: asyncio.Future[None] | None = None

    def write(self, data: bytes | memoryview) -> None:
        self._start += bytes(data[: max(4 - self._size, 0)])
        self._size += len(data)
        self._batch.append(data)

    async def store(self, least: int) -> None:
        """Hash and write what has come, if it is so many bytes. A thread does it while more arrives."""
        if self._size - self._handed_on >= least or len(self._batch) > BATCH_PIECES:
            await self.stored()
            batch, self._batch, self._handed_on = self._batch, [], self._size
            self._storing = asyncio.get_running_loop().run_in_executor(None, self._append, batch)

    async def stored(self) -> None:
        if self._storing:
            await self._storing

    def _append(self, batch: list[bytes | memoryview]) -> None:
        for data in batch:
            self.digest.update(data)
            self._file.write(data)
        self._file.flush()

    @property
    def is_large(self) -> bool:
        """A compressed file may hold far more than its size says."""
        return self._size > LARGE_BYTES / (64 if self._start.startswith(COMPRESSED) else 1)

    def take(self, name: str) -> list[str]:
        try:
            return [value.decode() for value in self.fields.pop(name, [])]
        except UnicodeError:
            raise EquipoiseError("invalid_form", f"The form's field {quoted(name)} is not UTF-8 text.", name) from None

    def take_one(self, name: str) -> str | None:
        values = self.take(name)
        if len(values) > 1:
            raise EquipoiseError("invalid_form", f"The form has {quoted(name)} more than once.", name)
        return values[0] if values else None

    def read_options(self, in_query: ReadOptions) -> ReadOptions:
        """From the query and from the form's remaining fields."""
        options: dict[str, Any] = in_query.model_dump(exclude_defaults=True)
        if na_values := options.get("na_values", []) + self.take("na_values"):
            options["na_values"] = [value for text in na_values for value in _as_list(text)]
        options |= {name: self.take_one(name) for name in list(self.fields)}
        try:
            return ReadOptions.model_validate(options)
        except ValidationError as error:
            raise invalid_request(error, "invalid_request") from None

    def form_parser(self, boundary: bytes) -> MultipartParser:
        header, value, name = bytearray(), bytearray(), ""

        def on_header_end() -> None:
            nonlocal name
            if header.lower() == b"content-disposition":
                name = parse_options_header(bytes(value))[1].get(b"name", b"").decode(errors="replace")
            header.clear()
            value.clear()

        def on_headers_finished() -> None:
            if (name == "file" and self.has_file) or sum(map(len, self.fields.values())) >= MAX_FIELDS:
                raise EquipoiseError("invalid_form", "The form may have one file, and a few other fields.", "file")
            if name == "file":
                self.has_file = True
            else:
                self.fields[name].append(bytearray())

        def on_part_data(data: bytes, start: int, end: int) -> None:
            if name == "file":
                return self.write(memoryview(data)[start:end])
            self._field_bytes += end - start
            if self._field_bytes > MAX_FIELD_BYTES:
                raise too_large("bytes in form fields other than `file`", MAX_FIELD_BYTES)
            return self.fields[name][-1].extend(data[start:end])

        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: value.extend(data[start:end]),
                "on_header_end": on_header_end,
                "on_headers_finished": on_headers_finished,
                "on_part_data": on_part_data,
            },
        )


@asynccontextmanager
async def receive(request: Request, folder: Path, transfers: Transfers, settings: Settings) -> AsyncIterator[Upload]:
    if int(request.headers.get("content-length", 0)) > settings.max_upload_bytes:
        raise too_large("bytes", settings.max_upload_bytes)
    media_type, parameters = parse_options_header(request.headers.get("content-type"))
    is_form = media_type.lower() == b"multipart/form-data"
    _check_encoding(request.headers.get("content-encoding", "identity").lower(), is_form)
    with ExitStack() as transfer:
        transfer.enter_context(transfers.one_more(request.state.owner))
        with tempfile.NamedTemporaryFile(dir=folder) as file:
            upload = Upload(file, is_form)
            try:
                await _fill(upload, _chunks(request, settings), parameters.get(b"boundary", b""))
                transfer.close()
                await upload.store(0)
            finally:
                await upload.stored()
            yield upload


def _check_encoding(encoding: str, is_form: bool) -> None:
    """Compressed content is told by its first bytes, which a form's parser would never get to see."""
    if encoding != "identity" and (is_form or encoding not in ("gzip", "x-gzip")):
        detail = (
            f"Content-Encoding {quoted(encoding)} cannot be read{' on a form' * is_form}. "
            "A JSON body, or a file, may be compressed with gzip."
        )
        raise EquipoiseError("unsupported_encoding", detail, status=415)


async def _chunks(request: Request, settings: Settings) -> AsyncIterator[bytes]:
    stream, received = request.stream(), 0
    while True:
        try:
            async with asyncio.timeout(settings.idle_seconds):
                chunk = await anext(stream, None)
        except TimeoutError:
            detail = f"No more of the body came for {settings.idle_seconds:g} seconds. Send it again."
            raise EquipoiseError("upload_stalled", detail, status=408) from None
        if chunk is None:
            return
        if (received := received + len(chunk)) > settings.max_upload_bytes:
            raise too_large("bytes", settings.max_upload_bytes)
        yield chunk


async def _fill(upload: Upload, chunks: AsyncIterator[bytes], boundary: bytes) -> None:
    try:
        parser = upload.form_parser(boundary) if upload.is_form else None
        async for chunk in chunks:
            (parser or upload).write(chunk)
            await upload.store(BATCH_BYTES)
        if parser and parser.state.name != "END":
            raise FormParserError("it ends before its closing boundary")
    except FormParserError as error:
        raise EquipoiseError("invalid_form", f"The multipart form cannot be read: {error}.", status=400) from None


def clear_spool(folder: Path) -> None:
    """Of what a killed process left."""
    for path in folder.iterdir():
        with suppress(FileNotFoundError):
            if path.stat().st_mtime < time.time() - STALE_SECONDS:
                path.unlink()


def _as_list(text: str) -> list[Any]:
    """A JSON list, or values between commas."""
    with suppress(ValueError, RecursionError):
        if isinstance(values := json.loads(text), list):
            return values
    return text.split(",")

"""Bytes to text."""

from bs4 import UnicodeDammit

from api_schemas.errors import EquipoiseError


def to_utf8(data: bytes, encoding: str | None) -> bytes:
    try:
        text = (
            data.decode(encoding)
            if encoding
            else UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
        )
        return (text or "").removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise EquipoiseError("wrong_encoding", f"The file is not {encoding} text: {error}.", "encoding") from None

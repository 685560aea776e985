"""Bytes to text."""

from bs4 import UnicodeDammit

from api_schemas.errors import EquipoiseError
from storage.readers.reading import Reading


def to_utf8(data: bytes, reading: Reading) -> bytes:
    if stated := reading.options.encoding:
        try:
            text, encoding = data.decode(stated), stated
        except (UnicodeError, LookupError) as error:
            raise EquipoiseError("wrong_encoding", f"The file is not {stated} text: {error}.", "encoding") from None
    else:
        # What is neither of these it leaves to charset-normalizer.
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        if decoded.unicode_markup and decoded.contains_replacement_characters:
            detail = "The file is in no format or encoding that can be told. If it is text, state its `encoding`."
            raise EquipoiseError("wrong_encoding", detail, "encoding")
        text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if not encoding.lower().replace("-", "").replace("_", "").startswith("utf8"):
        reading.note("encoding", f"The file was read as {encoding}. If its words look wrong, state its `encoding`.")
    return text.removeprefix("\ufeff").encode(errors="replace")

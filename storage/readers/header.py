"""Finding the header among the first rows of a sheet or a text file."""

from collections import Counter

from api_schemas.errors import EquipoiseError
from equipoise.data.number_text import BARE_NUMBER
from storage.readers.reading import Reading


def filled(row: list[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def usual_width(rows: list[list[str]]) -> int:
    """Of the later rows, which are the likeliest to be data."""
    widths = [len(row) for row in rows if filled(row)]
    return Counter(reversed(widths[len(widths) // 2 :])).most_common(1)[0][0] if widths else 0


def find_header(rows: list[list[str]]) -> int | None:
    """The first row that is about as full as the table is wide. A title or a note above it is not."""
    width = usual_width(rows)
    fullest = max((filled(row) for row in rows if abs(len(row) - width) <= 1), default=0)
    candidates = [
        index
        for index, row in enumerate(rows)
        if filled(row) >= max(fullest / 2 + 0.5, min(2, fullest)) and len(row) >= width - 1
    ]
    if not candidates:
        return None
    # A title may have several cells, but then the fuller row below it is all words too.
    first = candidates[0]
    for index in candidates[1:4]:
        if filled(rows[index]) > filled(rows[first]) and not any(map(BARE_NUMBER.fullmatch, rows[index])):
            return index if any(map(BARE_NUMBER.fullmatch, rows[min(index + 1, len(rows) - 1)])) else first
    return first


def require_header(rows: list[list[str]], reading: Reading) -> int:
    index = find_header(rows)
    if index is None:
        raise EquipoiseError("empty_file", "The file has no header and no rows of data.", "file")
    if all(BARE_NUMBER.fullmatch(cell) for cell in rows[index] if cell.strip()):
        detail = f"Line {index + 1} should name the columns, but holds only numbers. Add a header with a name for each."
        raise EquipoiseError("no_header", detail, "file")
    if skipped := sum(1 for row in rows[:index] if filled(row)):
        reading.note(
            "title_skipped", f"The header is line {index + 1}. Lines of text above it, passed over: {skipped}."
        )
    return index

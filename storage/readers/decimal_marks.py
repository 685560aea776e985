"""Reading a file's text as numbers. Its decimal mark is the one thing that a column may learn from the others."""

import polars as pl

from api_schemas.errors import EquipoiseError, quoted
from equipoise.data.number_text import (
    PLAIN_INTEGER,
    SPELLINGS,
    NumberText,
    all_match,
    are_option_lists,
    starts_with_word,
    to_numbers,
)
from storage.readers.cells import Cells, Typing
from storage.readers.gaps import with_gaps
from storage.readers.reading import Reading


def with_numbers(table: dict[str, Cells], reading: Reading) -> dict[str, Cells]:
    stated = reading.options.decimal
    # Plain integers are the commonest case, and need no decimal mark.
    table = {name: _with_integers(name, cells, reading) for name, cells in table.items()}
    written = {
        name: NumberText.of(cells.values)
        for name, cells in table.items()
        if cells.values.dtype == pl.String and (stated or cells.typing is not Typing.BY_COLUMN)
    }
    lists = {name for name, text in written.items() if text.marks == "," and are_option_lists(text.text)}
    evident = {text.marks for name, text in written.items() if len(text.marks) == 1 and name not in lists}
    if any(cells.typing is Typing.NONE and cells.values.dtype.is_float() for cells in table.values()):
        evident.add(".")
    of_file: str | None = stated or ("".join(evident) if len(evident) == 1 else None)
    converted, commas = {}, False
    for name, text in written.items():
        cells = table[name]
        if not text.marks or (name in lists and (stated or (cells.is_untyped_text and of_file)) != ","):
            continue
        if cells.is_untyped_text:
            mark = _mark_of_column(name, cells, text, of_file, evident, reading)
        else:
            # Typed text stays, unless an analysis could not read it without knowing the file's mark.
            mark = of_file if of_file and of_file in text.marks and _shows_mark(text, of_file) else None
        if mark:
            if mark == "," and _shows_mark(text, mark):
                reading.note_column(name, "decimal_comma", "was read with a decimal comma, and points for thousands.")
                commas = True
            numbers = to_numbers(text.plain(mark), keep_apart=cells.places is not None)
            converted[name] = with_gaps(name, cells.with_values(numbers), reading)
    if stated == "," and not commas:
        reading.note("option_matched_nothing", "No number is written as text with a comma, so `decimal` did nothing.")
    return table | converted


def _with_integers(name: str, cells: Cells, reading: Reading) -> Cells:
    if cells.is_untyped_text and not starts_with_word(cells.values) and all_match(cells.values, PLAIN_INTEGER):
        return with_gaps(name, cells.with_values(cells.values.cast(pl.Int64)), reading)
    return cells


def _shows_mark(text: NumberText, mark: str) -> bool:
    return text.has(",").any() or (mark == "," and text.has(".").any())


def _mark_of_column(
    name: str, cells: Cells, text: NumberText, of_file: str | None, evident: set[str], reading: Reading
) -> str | None:
    stated = reading.options.decimal
    if len(text.marks) == 1:
        if stated and stated != text.marks and (wrong := cells.first(~text.text.str.contains(SPELLINGS[stated]))):
            raise _refusal("wrong_decimal", name, wrong, f"which is no number with decimal '{stated}'.")
        return text.marks
    # Between commas, a quoted 0,5 is too little to show that 1.234 is thousands.
    if of_file and (stated or of_file == "." or reading.separator != ","):
        return of_file
    if text.has(",").any():
        return of_file
    # Left as text, 1.234 would pass for a plain number. Where semicolons hint at Europe, it may be 1234.
    if (reading.separator == ";" or evident) and (doubtful := cells.first(text.has("."))):
        doubt = "where the point could mark decimals or thousands. Set `decimal` to '.' or ','."
        raise _refusal("ambiguous_number", name, doubtful, doubt)
    return "."


def _refusal(code: str, name: str, cell: tuple[int, str], complaint: str) -> EquipoiseError:
    return EquipoiseError(
        code, f"Column {quoted(name)} has {quoted(cell[1])} in row {cell[0]:,}, {complaint}", "decimal"
    )

"""The state of reading one file: what was asked, what is allowed, and what was decided."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from api_schemas.dataset import FileNote, ReadOptions
from api_schemas.errors import EquipoiseError, quoted, too_large
from api_schemas.limits import Limits


@dataclass
class Reading:
    options: ReadOptions
    limits: Limits
    notes: list[FileNote] = field(default_factory=list)
    separator: str | None = None
    # Text files and workbooks, which may have blank rows and totals.
    is_laid_out_by_hand: bool = False
    matched_na_values: set[str] = field(default_factory=set)

    def note(self, code: str, message: str) -> None:
        self.notes.append(FileNote(code=code, message=message))

    def note_column(self, name: str, code: str, remark: str) -> None:
        self.notes.append(FileNote(code=code, message=f"Column {quoted(name)} {remark}", column=name))

    def allow(self, format_name: str, *options: str) -> None:
        given = self.options.model_dump(exclude_defaults=True).keys() - {"na_values", "decimal", *options}
        for option in sorted(given):
            detail = f"The file is {format_name}, to which `{option}` does not apply. Leave it out."
            raise EquipoiseError("option_does_not_apply", detail, option)

    def check_shape(self, rows: int, columns: int) -> None:
        limits = self.limits
        for what, size, limit in (
            ("columns", columns, limits.max_columns),
            ("rows", rows, limits.max_rows),
            ("cells", rows * columns, limits.max_cells),
        ):
            if size > limit:
                raise too_large(what, limit)

    def check_names(self, names: list[str]) -> None:
        if len(longest := max(names, key=len, default="")) > self.limits.max_name_length:
            raise too_large(f"characters in the name of column {quoted(longest)}", self.limits.max_name_length)


def unreadable(format_name: str, error: BaseException) -> EquipoiseError:
    cause = quoted(str(error).split("\n")[0], 200)
    detail = f"The file looks like {format_name}, but is damaged or cut off: {cause}. Export it again."
    return EquipoiseError("unreadable_file", detail, "file")


@contextmanager
def refusing_damage(format_name: str) -> Iterator[None]:
    """A parser that meets damage may raise anything, and a panic in Rust is not even an Exception."""
    try:
        yield
    except (EquipoiseError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise unreadable(format_name, error) from None


def column_names(cells: list[str]) -> list[str]:
    """Without padding. A column with no name, such as R's index, is named by its position."""
    names = [cell.strip() or f"column_{number}" for number, cell in enumerate(cells, 1)]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            detail = f"{count} columns are called {quoted(name)}. Give each its own name."
            raise EquipoiseError("repeated_column", detail, "file")
    return names

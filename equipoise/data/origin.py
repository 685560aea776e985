"""Where a table came from."""

from dataclasses import dataclass, field

from api_schemas.dataset import FileNote
from api_schemas.result import Reason
from equipoise.data.column_names import ColumnNames

# Keeps a result on thousands of columns under 1 MB.
MAX_NOTES = 200


@dataclass(frozen=True)
class Origin:
    sha256: str | None = None
    notes: list[FileNote] = field(default_factory=list)

    def notes_on(self, used: list[str], columns: ColumnNames) -> list[Reason]:
        """Those about the whole file, or about a column that is used."""
        concerned = {None, *map(columns.match, used)}
        return [Reason(code=note.code, message=note.message) for note in self.notes if note.column in concerned]


def without_excess(notes: list[Reason]) -> list[Reason]:
    """Each once. Where there are too many, the first of each kind stay."""
    distinct = list({(note.code, note.message): note for note in notes}.values())
    if len(distinct) <= MAX_NOTES:
        return distinct
    firsts = {note.code: note for note in reversed(distinct)}.values()
    kept = distinct[:MAX_NOTES] + [note for note in firsts if note not in distinct[:MAX_NOTES]]
    return [
        *kept,
        Reason(code="more_notes", message=f"{len(distinct) - len(kept):,} more of these kinds are left out."),
    ]

"""Errors: one shape for HTTP answers, failed jobs, the command line and Python."""

from http import HTTPStatus

from pydantic import ValidationError

from api_schemas.base import Model


class Problem(Model):
    """An RFC 9457 problem document."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    """Stable, for programs."""
    detail: str
    """The cause and what to do, for people."""
    field: str | None = None
    """The request field at fault, if there is one."""


class EquipoiseError(Exception):
    """A request that cannot be answered, for a reason that its sender can act on."""

    def __init__(self, code: str, detail: str, field: str | None = None, status: int = 422) -> None:
        super().__init__(detail)
        self.problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, field=field)

    @classmethod
    def of(cls, problem: Problem) -> "EquipoiseError":
        return cls(problem.code, problem.detail, problem.field, problem.status)


def invalid_request(error: ValidationError, code: str = "invalid_spec") -> EquipoiseError:
    """Put pydantic's findings in one sentence per field."""
    messages: dict[str, list[str]] = {}
    for finding in error.errors(include_url=False):
        path = [str(step) for step in finding["loc"] if not _names_a_type(step)]
        field = ".".join(filter(None, [*path, finding.get("ctx", {}).get("field")]))
        unknown = finding["type"] == "extra_forbidden"
        messages.setdefault(field, []).append("There is no such field" if unknown else finding["msg"])
    sentences = [
        (f"{field}: " if field else "") + ", or ".join(dict.fromkeys(texts)).rstrip(".") + "."
        for field, texts in list(messages.items())[:10]
    ]
    detail = " ".join(sentences).encode(errors="replace").decode()
    return EquipoiseError(code, detail, next(iter(messages)).encode(errors="replace").decode() or None)


def _names_a_type(step: int | str) -> bool:
    """Pydantic adds the member of a union that it tried to an error's path."""
    text = str(step)
    return "[" in text or text.startswith("constrained-") or text in {"int", "float", "str", "bool", "OutcomeSpec"}


def quoted(text: object, width: int = 60) -> str:
    """A user's name or value, short enough for a message."""
    shown = str(text)
    return f"'{shown}'" if len(shown) <= width else f"'{shown[:width]}...'"


def listed(names: list[str], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def is_disk_full(error: BaseException) -> bool:
    """By its text, as SQLite, PostgreSQL and polars each wrap the system's error in one of their own."""
    return any(words in str(error) for words in ("No space left", "disk is full", "quota exceeded", "File too large"))


def disk_full() -> EquipoiseError:
    return EquipoiseError(
        "storage_full",
        "The service's storage is full, so nothing was kept. Delete data sets, or tell the operator.",
        status=507,
    )


def too_large(what: str, limit: int) -> EquipoiseError:
    detail = (
        f"The upload has more than {limit:,} {what}, which is the limit. Send less, or ask the operator to raise it."
    )
    return EquipoiseError("too_large", detail, "file", status=413)


def out_of_time(limit: float) -> EquipoiseError:
    detail = f"The work passed its limit of {limit:g} seconds. Try a quicker method, or fewer bootstrap draws."
    return EquipoiseError("out_of_time", detail)

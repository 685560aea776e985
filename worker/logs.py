"""Logs: one JSON object a line, on standard error."""

import logging
import sys
import traceback
from typing import Any

import structlog
from structlog.typing import EventDict

log = structlog.get_logger()


def configure_logs() -> None:
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        _without_exception_text,
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        [*shared, render], logger_factory=structlog.WriteLoggerFactory(sys.stderr), cache_logger_on_first_use=True
    )
    handler = logging.StreamHandler()
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, render], foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def _without_exception_text(logger: object, method: str, event: EventDict) -> EventDict:
    """An exception's message may quote a cell, so only its type and place are logged."""
    info = event.pop("exc_info", None)
    error = sys.exception() if info is True else info[1] if isinstance(info, tuple) else info
    if error:
        event["exception"] = type(error).__name__
        event["trace"] = [
            f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)[-8:]
        ]
    return event

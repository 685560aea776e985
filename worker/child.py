"""The inside of a sandbox: answer the parent's calls until it goes."""

import gc
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

import structlog

from api_schemas.errors import EquipoiseError, disk_full, is_disk_full
from storage.files import Files, StorageOutage
from storage.settings import Settings
from worker.logs import configure_logs, log
from worker.sandbox import TICK_SECONDS, out_of_memory


@dataclass(frozen=True)
class Context:
    settings: Settings
    files: Files
    progress: Callable[[str, float], None]


class _Reporter:
    """Sends the progress at every tick while there is work, which also shows that the process is not frozen."""

    def __init__(self, channel: Connection) -> None:
        self._channel, self._sending, self._working = channel, threading.Lock(), threading.Event()
        self._stage, self._fraction = "starting", 0.0
        threading.Thread(target=self._tick, daemon=True).start()

    def begin(self) -> None:
        self._stage, self._fraction = "starting", 0.0
        self._working.set()

    def progress(self, stage: str, fraction: float) -> None:
        self._stage, self._fraction = stage, max(self._fraction, fraction)

    def end(self, kind: str, body: str) -> None:
        with self._sending:
            self._working.clear()
            self._send(kind, body)

    def _tick(self) -> None:
        while self._working.wait():
            time.sleep(TICK_SECONDS)
            with self._sending:
                if self._working.is_set():
                    self._send("progress", json.dumps([self._stage, self._fraction]))

    def _send(self, kind: str, body: str) -> None:
        self._channel.send_bytes(f"{kind} {body}".encode(errors="replace"))


def serve(operations: list[Callable[..., str]], warm_up: Callable[[], None]) -> None:
    """An operation takes a Context and the call's arguments."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    configure_logs()
    channel, settings = Connection(int(sys.argv[1])), Settings()
    reporter = _Reporter(channel)
    context = Context(settings, Files(settings), reporter.progress)
    by_name = {operation.__name__: operation for operation in operations}
    warm_up()
    # Or each full collection would pass over all that the libraries hold, in the middle of a job.
    gc.freeze()
    reporter.end("ready", "")
    while True:
        try:
            name, arguments = json.loads(channel.recv_bytes())
        except (EOFError, OSError):
            return
        reporter.begin()
        structlog.contextvars.bind_contextvars(operation=name, job_id=arguments.get("claim", {}).get("id"))
        reporter.end(*_answer(by_name[name], context, arguments))


def _answer(operation: Callable[..., str], context: Context, arguments: dict[str, object]) -> tuple[str, str]:
    try:
        return "answer", operation(context, **arguments)
    except EquipoiseError as error:
        refusal = error
        # The operator's to mend, and not the caller's.
        if error.problem.code in ("storage_full", "file_lost"):
            log.error("operation_failed", code=error.problem.code)
    except StorageOutage as outage:
        log.warning("file_store_unreachable", cause=str(outage).partition("\n")[0])
        return "outage", ""
    except MemoryError:
        refusal = out_of_memory()
    except Exception as error:
        log.exception("operation_failed")
        if is_disk_full(error):
            refusal = disk_full()
        else:
            detail = f"Equipoise met a fault of its own ({type(error).__name__}). The operator's log has its place."
            refusal = EquipoiseError("internal_error", detail, status=500)
    return "problem", refusal.problem.model_dump_json()


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)

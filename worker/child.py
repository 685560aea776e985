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
from obstore.exceptions import BaseError as StoreError

from api_schemas.errors import EquipoiseError, disk_full, is_disk_full
from storage.files import Files
from storage.settings import Settings
from worker.logs import configure_logs, log
from worker.sandbox import TICK_SECONDS, out_of_memory


@dataclass(frozen=True)
class Context:
    settings: Settings
    files: Files
    progress: Callable[[str, float], None]


def serve(operations: list[Callable[..., str]], warm_up: Callable[[], None]) -> None:
    """An operation takes a Context and the call's arguments."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    configure_logs()
    channel, settings = Connection(int(sys.argv[1])), Settings()
    sending, reported = threading.Lock(), 0.0

    def send(kind: str, body: str) -> None:
        with sending:
            channel.send_bytes(f"{kind} {body}".encode(errors="replace"))

    def progress(stage: str, fraction: float) -> None:
        nonlocal reported
        if time.monotonic() - began > TICK_SECONDS / 2:
            send("progress", json.dumps([stage, reported := max(reported, fraction)]))

    context = Context(settings, Files(settings), progress)
    by_name = {operation.__name__: operation for operation in operations}
    warm_up()
    # Or each full collection would pass over all that the libraries hold, in the middle of a job.
    gc.freeze()
    send("ready", "")
    while True:
        try:
            name, arguments = json.loads(channel.recv_bytes())
        except (EOFError, OSError):
            return
        began, reported = time.monotonic(), 0.0
        structlog.contextvars.bind_contextvars(operation=name, job_id=arguments.get("claim", {}).get("id"))
        send(*_answer(by_name[name], context, arguments))


def _answer(operation: Callable[..., str], context: Context, arguments: dict[str, object]) -> tuple[str, str]:
    try:
        return "answer", operation(context, **arguments)
    except EquipoiseError as error:
        refusal = error
    except MemoryError:
        refusal = out_of_memory()
    except Exception as error:
        log.exception("operation_failed")
        if is_disk_full(error):
            refusal = disk_full()
        elif isinstance(error, OSError | StoreError):
            return "fault", ""
        else:
            detail = f"Equipoise met a fault of its own ({type(error).__name__}). The operator's log has its place."
            refusal = EquipoiseError("internal_error", detail, status=500)
    return "problem", refusal.problem.model_dump_json()


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)

"""A warm child process that does the heavy work, so that it can be ended at any moment and harm nothing else.

It is started afresh and never forked, as a fork after OpenMP or polars has run can hang. Messages are JSON.
"""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from api_schemas.errors import EquipoiseError, Problem
from storage.settings import Settings

TICK_SECONDS = 0.1
# A child that has grown by this much is replaced, which gives the memory back.
MAX_IDLE_GROWTH = 2**30
# Fewer page faults: large buffers get huge pages, and freed ones of up to 32 MB are kept for the next.
ALLOCATORS = {
    "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**26}",
    "POLARS_THP": "1",
}
# From a stage and a fraction to whether the work should go on.
Watcher = Callable[[str, float], bool]


class Interrupted(Exception):
    """The work ended without an answer, through no fault that is known of the request."""

    def __init__(self, died: bool) -> None:
        self.died = died


class Sandbox:
    def __init__(self, module: str, settings: Settings) -> None:
        self.module, self.settings = module, settings
        self.memory_limit = settings.job_memory_bytes or int(0.8 * _memory_available())
        self._start()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, Ctrl-C reaches only the parent, which drains. It exits when its input closes.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", self.module, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=ALLOCATORS
                | os.environ
                | {"POLARS_MAX_THREADS": str(self.settings.threads), "EQUIPOISE_API_KEYS": ""},
            )
        self.channel = Connection(ours.detach())
        self.usage = psutil.Process(self.process.pid)
        self.warm_bytes: int | None = None

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.channel.close()

    def _replace(self) -> None:
        self.close()
        self._start()

    def is_warm(self, wait: float = 0) -> bool:
        if self.process.poll() is not None:
            time.sleep(wait)
            self._replace()
        if self.warm_bytes is None and self.channel.poll(wait):
            try:
                self.channel.recv_bytes()
                self.warm_bytes = self._bytes()
            except (EOFError, OSError):
                self.process.wait()
        return self.warm_bytes is not None

    def call(self, operation: str, arguments: dict[str, Any], watcher: Watcher = lambda *_: True) -> str:
        """The operation's answer. Raises its EquipoiseError, or Interrupted."""
        try:
            while not self.is_warm(TICK_SECONDS):
                if not watcher("starting", 0):
                    raise Interrupted(died=False)
                if self.process.poll() is not None:
                    raise EOFError
            self.channel.send_bytes(json.dumps([operation, arguments]).encode())
            kind, body = self._await_answer(watcher)
        except (EOFError, OSError):
            self._replace()
            raise Interrupted(died=True) from None
        except BaseException:
            self._replace()
            raise
        if self._bytes() > (self.warm_bytes or 0) + MAX_IDLE_GROWTH:
            self._replace()
        if kind == "fault":
            raise Interrupted(died=True)
        if kind == "problem":
            problem = Problem.model_validate_json(body)
            raise EquipoiseError(problem.code, problem.detail, problem.field, problem.status)
        return body

    def _await_answer(self, watcher: Watcher) -> tuple[str, str]:
        began = checked = time.monotonic()
        stage, fraction = "starting", 0.0
        while True:
            if self.channel.poll(TICK_SECONDS):
                kind, _, body = self.channel.recv_bytes().decode().partition(" ")
                if kind != "progress":
                    return kind, body
                stage, fraction = json.loads(body)
            if time.monotonic() - checked < TICK_SECONDS:
                continue
            checked = time.monotonic()
            if self._bytes() > self.memory_limit:
                raise out_of_memory(self.memory_limit)
            if checked - began > self.settings.job_seconds:
                detail = (
                    f"The work passed its limit of {self.settings.job_seconds:g} seconds. Try a quicker method, "
                    f"or fewer bootstrap draws."
                )
                raise EquipoiseError("out_of_time", detail)
            if not watcher(stage, fraction):
                raise Interrupted(died=False)

    def _bytes(self) -> int:
        with suppress(psutil.Error):
            return int(self.usage.memory_info().rss)
        return 0


def out_of_memory(limit: int | None = None) -> EquipoiseError:
    amount = f"its {limit / 2**20:,.0f} MB" if limit else "the memory there is"
    return EquipoiseError(
        "out_of_memory", f"The work needed more than {amount}. Use fewer rows, covariates or levels.", status=413
    )


def _memory_available() -> int:
    """The machine's, or the container's if that is less."""
    total = int(psutil.virtual_memory().total)
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total

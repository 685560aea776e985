"""A warm child process that does the heavy work, so that it can be ended at any moment and harm nothing else.

It is started afresh and never forked, as a fork after OpenMP or polars has run can hang. Messages are JSON.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from api_schemas.errors import EquipoiseError, Problem, out_of_time
from storage.files import StorageOutage
from storage.settings import Settings
from worker.logs import log

TICK_SECONDS = 0.1
# A child that has grown by this much is replaced, which gives the memory back.
MAX_IDLE_GROWTH = 2**30
# Fewer page faults: large buffers get huge pages, and freed ones of up to 32 MB are kept for the next.
ALLOCATORS = {
    "GLIBC_TUNABLES": f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**26}",
    "POLARS_THP": "1",
}
CONTAINER_MEMORY = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Report:
    stage: str = "starting"
    fraction: float = 0
    seconds: float = 0  # of work, without any wait for the child to warm up


# Is asked at every tick whether the work should go on.
Watcher = Callable[[Report], bool]


class Interrupted(Exception):
    """The work ended without an answer: its process died or froze, or its watcher stopped it."""

    def __init__(self, died: bool) -> None:
        self.died = died


class Sandbox:
    def __init__(self, module: str, settings: Settings) -> None:
        self.module, self.settings = module, settings
        self.memory_limit = settings.job_memory_bytes or int(0.8 * _memory_available())
        self.frozen_seconds = max(int(settings.lease_seconds / 2), 2)
        self._start()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        # The child may freeze in the middle of a long message.
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            ours.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", self.frozen_seconds, 0))
        with theirs:
            # In a session of its own, Ctrl-C reaches only the parent, which drains. It exits when its input closes.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", self.module, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                env=_environment(self.settings),
            )
        self.channel = Connection(ours.detach())
        self.usage = psutil.Process(self.process.pid)
        self.warm_bytes: int | None = None
        self.cpu_seconds, self.last_sign_of_life = 0.0, time.monotonic()

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.channel.close()

    def _replace(self) -> None:
        self.close()
        self._start()

    def is_warm(self, wait: float = 0) -> bool:
        if self.process.poll() is not None:
            log.warning("sandbox_died", module=self.module, status=self.process.returncode, idle=bool(self.warm_bytes))
            time.sleep(wait)
            self._replace()
        if self.warm_bytes is None and self.channel.poll(wait):
            try:
                self.channel.recv_bytes()
                self.warm_bytes = self._bytes()
            except (EOFError, OSError):
                self.process.wait()
        elif self.warm_bytes is None and self._is_frozen():
            self._replace()
        return self.warm_bytes is not None

    def call(self, operation: str, arguments: dict[str, Any], watcher: Watcher) -> str:
        """The operation's answer. Raises its EquipoiseError, StorageOutage, or Interrupted."""
        while not self.is_warm(TICK_SECONDS):
            died = self.process.poll() is not None
            if died or not watcher(Report()):
                raise Interrupted(died)
        try:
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
        if kind == "outage":
            raise StorageOutage
        if kind == "problem":
            raise EquipoiseError.of(Problem.model_validate_json(body))
        return body

    def _await_answer(self, watcher: Watcher) -> tuple[str, str]:
        began = self.last_sign_of_life = time.monotonic()
        stage, fraction = "starting", 0.0
        while True:
            # To the last message, as many may have come while the watcher waited for the database.
            wait = TICK_SECONDS
            while self.channel.poll(wait):
                kind, _, body = self.channel.recv_bytes().decode().partition(" ")
                if kind != "progress":
                    return kind, body
                stage, fraction = json.loads(body)
                wait, self.last_sign_of_life = 0, time.monotonic()
            seconds = time.monotonic() - began
            if self._is_frozen():
                raise Interrupted(died=True)
            if self._bytes() > self.memory_limit:
                raise out_of_memory(self.memory_limit)
            if seconds > self.settings.job_seconds:
                raise out_of_time(self.settings.job_seconds)
            if not watcher(Report(stage, fraction, seconds)):
                raise Interrupted(died=False)

    def _is_frozen(self) -> bool:
        """Silent and using no processor. Silence alone may be a long call that holds the interpreter's lock."""
        with suppress(psutil.Error):
            if (used := sum(self.usage.cpu_times()[:2])) != self.cpu_seconds:
                self.cpu_seconds, self.last_sign_of_life = used, time.monotonic()
        return time.monotonic() - self.last_sign_of_life > self.frozen_seconds

    def _bytes(self) -> int:
        with suppress(psutil.Error):
            return int(self.usage.memory_info().rss)
        return 0


def out_of_memory(limit: int | None = None) -> EquipoiseError:
    amount = f"its {limit / 2**20:,.0f} MB" if limit else "the memory there is"
    return EquipoiseError(
        "out_of_memory", f"The work needed more than {amount}. Use fewer rows, covariates or levels.", status=413
    )


def _environment(settings: Settings) -> dict[str, str]:
    environment = ALLOCATORS | os.environ | {"POLARS_MAX_THREADS": str(settings.threads), "EQUIPOISE_API_KEYS": ""}
    # With no home to write to, Numba and Matplotlib keep their caches in the data folder.
    if not os.access(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~"), os.W_OK):  # noqa: PTH111
        caches = str(settings.data_dir.resolve() / "cache")
        environment |= {"XDG_CACHE_HOME": caches, "MPLCONFIGDIR": caches}
    return environment


def _memory_available() -> int:
    """The machine's, or the container's if that is less."""
    limits = [int(psutil.virtual_memory().total)]
    for path in CONTAINER_MEMORY:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)

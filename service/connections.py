"""Keeping stalled connections from using up the process's file descriptors."""

import asyncio
import resource
import socket
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from api_schemas.errors import EquipoiseError


@dataclass(frozen=True)
class Transfers:
    """Each owner's uploads and downloads in progress. Each holds a socket and a file."""

    limit: int
    counts: Counter[str] = field(default_factory=Counter)

    @contextmanager
    def one_more(self, owner: str) -> Iterator[None]:
        if self.counts[owner] >= self.limit:
            detail = f"You have {self.limit:,} uploads and downloads in progress, which is the limit. Let some end."
            raise EquipoiseError("too_many_transfers", detail, status=429)
        self.counts[owner] += 1
        try:
            yield
        finally:
            self.counts[owner] -= 1


def protocol_with_deadline(idle_seconds: float) -> type[asyncio.Protocol]:
    """uvicorn times only the silence after an answer. The wait for a body is timed where that is read."""

    class Protocol(HttpToolsProtocol):
        deadline_for_head: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            # The kernel then ends a connection whose client has stopped reading.
            if hasattr(socket, "TCP_USER_TIMEOUT"):
                milliseconds = int(1000 * idle_seconds)
                transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
            self._time_unless_serving()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            self._time_unless_serving()

        def _time_unless_serving(self) -> None:
            if self.cycle and not self.cycle.response_complete:
                self._stop_timing()
            elif not self.deadline_for_head:
                self.deadline_for_head = self.loop.call_later(idle_seconds, self.transport.close)

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_timing()
            super().connection_lost(exc)

        def _stop_timing(self) -> None:
            if self.deadline_for_head:
                self.deadline_for_head.cancel()
                self.deadline_for_head = None

    return Protocol


def allow_all_descriptors() -> None:
    """The usual soft limit, 1,024, is for programs that use select()."""
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

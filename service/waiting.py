"""Holding an answer until its job ends. A waiter costs a future: no thread, and no database connection."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from anyio import to_thread
from sqlalchemy.exc import SQLAlchemyError

from api_schemas.job import UNFINISHED
from storage.catalogue import Catalogue, Record
from storage.tables import jobs

MAX_WAIT_SECONDS = 3600
# Workers announce changes at once. This catches announcements that were lost.
POLL_SECONDS = 0.5
# The first alternative passes over other preferences' quoted values.
WAIT = re.compile(r'"(?:[^"\\]|\\.)*+"|(?:^|[,;])\s*wait\s*=\s*"?(\d{1,9})', re.IGNORECASE)


def preferred_wait(prefer: str) -> int:
    """From an RFC 7240 Prefer header, whose unknown parts must be ignored."""
    return min(int(next(filter(None, WAIT.findall(prefer)), 0)), MAX_WAIT_SECONDS)


class Waiting:
    def __init__(self, catalogue: Catalogue, is_stopping: Callable[[], bool]) -> None:
        self._catalogue, self._is_stopping = catalogue, is_stopping
        self._loop = asyncio.get_running_loop()
        self._waiters: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._poller = asyncio.create_task(self._poll())

    def changed(self, job_id: str) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._wake, job_id)

    async def job(self, owner: str, job_id: str, seconds: float) -> Record:
        deadline = self._loop.time() + seconds
        with self._watching(job_id) as change:
            while True:
                change.clear()
                row = await to_thread.run_sync(self._catalogue.get, jobs, owner, job_id)
                if row.status not in UNFINISHED or self._loop.time() >= deadline - 0.01 or self._is_stopping():
                    return row
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await change.wait()

    def close(self) -> None:
        self._poller.cancel()

    @contextmanager
    def _watching(self, job_id: str) -> Iterator[asyncio.Event]:
        change = asyncio.Event()
        self._waiters[job_id].add(change)
        try:
            yield change
        finally:
            self._waiters[job_id].remove(change)
            if not self._waiters[job_id]:
                del self._waiters[job_id]

    def _wake(self, job_id: str) -> None:
        for change in self._waiters.get(job_id, ()):
            change.set()

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            if ids := list(self._waiters):
                with suppress(SQLAlchemyError):
                    going = set() if self._is_stopping() else await to_thread.run_sync(self._catalogue.unfinished, ids)
                    for job_id in set(ids) - going:
                        self._wake(job_id)

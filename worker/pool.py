"""Embedded mode: local slots that take jobs straight from the database."""

import time
from collections.abc import Callable
from functools import partial

from storage.files import Files
from storage.queue import Queue
from worker.dispatch import Loop
from worker.run_job import Slot, run_job
from worker.sandbox import Sandbox

# For jobs that another process submitted.
POLL_SECONDS = 0.5


class Pool:
    def __init__(self, queue: Queue, files: Files, on_change: Callable[[str], None]) -> None:
        def announce(job_id: str, more_work: bool) -> None:
            # The slot that announces looks for more work next in any case.
            on_change(job_id)

        self.queue = queue
        self.slots = [
            Slot(queue, files, Sandbox("worker.compute", queue.settings), announce)
            for _ in range(queue.settings.workers)
        ]
        self.loops = [Loop("slot", partial(self._take_one, slot), POLL_SECONDS) for slot in self.slots]

    def _take_one(self, slot: Slot) -> bool:
        """Whole jobs go before the parts of long ones."""
        if not slot.sandbox.is_warm(POLL_SECONDS):
            return True
        ready = self.queue.ready(parts=False, limit=1) or self.queue.ready(parts=True, limit=1)
        for job_id in ready:
            run_job(job_id, slot)
        return bool(ready)

    def wake(self) -> None:
        for loop in self.loops:
            loop.wake()

    def probe(self) -> bool:
        return any(slot.sandbox.warm_bytes for slot in self.slots)

    def close(self) -> None:
        """Let running jobs finish for a while, and hand back those that do not."""
        deadline = time.monotonic() + self.queue.settings.drain_seconds
        for loop in self.loops:
            loop.stop()
        for loop, slot in zip(self.loops, self.slots, strict=True):
            loop.stop(max(deadline - time.monotonic(), 0))
            slot.abandon.set()
            loop.stop(None)
            slot.sandbox.close()

"""Embedded mode: local slots that take jobs straight from the database."""

from collections.abc import Callable
from functools import partial

from storage.files import Files
from storage.queue import Queue
from worker.dispatch import Loop
from worker.slot import Slot, drain, start_slots

# For jobs that another process submitted, and those that have waited out an outage.
POLL_SECONDS = 0.5


class Pool:
    def __init__(self, queue: Queue, files: Files, on_change: Callable[[str], None]) -> None:
        self.slots = start_slots(queue, files, on_change)
        self.loops = [Loop("slot", partial(_take_one, slot), POLL_SECONDS) for slot in self.slots]

    def wake(self) -> None:
        for loop in self.loops:
            loop.wake()

    def probe(self) -> bool:
        return any(slot.sandbox.warm_bytes for slot in self.slots)

    def close(self) -> None:
        for loop in self.loops:
            loop.stop()
        drain(self.slots)
        for loop, slot in zip(self.loops, self.slots, strict=True):
            loop.stop(None)
            slot.sandbox.close()


def _take_one(slot: Slot) -> bool:
    return slot.run_next() if slot.sandbox.is_warm(POLL_SECONDS) else True

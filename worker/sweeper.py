"""Repairs that run in every API process. Each is safe to run in several at once."""

from storage.catalogue import Catalogue
from storage.housekeeping import expire, remove_orphans
from storage.queue import Queue
from worker.dispatch import Dispatcher, Loop

ORPHAN_SWEEP_SECONDS = 3600


def start_sweeping(queue: Queue, catalogue: Catalogue, dispatcher: Dispatcher) -> list[Loop]:
    def recover() -> None:
        queue.requeue_expired()
        dispatcher.wake()

    loops = [
        Loop("leases", recover, min(2, queue.settings.lease_seconds / 2)),
        Loop("orphans", lambda: remove_orphans(catalogue), ORPHAN_SWEEP_SECONDS),
    ]
    if days := queue.settings.retention_days:
        loops.append(Loop("retention", lambda: expire(catalogue, days), min(60, days * 86_400)))
    return loops

"""Repairs that run in every API process. Each is safe to run in several at once."""

import time
from functools import partial

from storage.deletion import Deletion
from storage.files import Files
from storage.orphans import sweep_orphans
from storage.queue import Queue
from worker.dispatch import Dispatcher, Loop
from worker.logs import log

LEASE_SWEEP_SECONDS, REMOVAL_SWEEP_SECONDS, ORPHAN_SWEEP_SECONDS = 0.5, 2, 3600


def start_sweeping(queue: Queue, files: Files, dispatcher: Dispatcher) -> list[Loop]:
    deletion = Deletion(queue.engine, files)
    loops = [
        Loop("leases", _Leases(queue, dispatcher).sweep, LEASE_SWEEP_SECONDS),
        Loop("removals", deletion.remove_files, REMOVAL_SWEEP_SECONDS),
        Loop("orphans", partial(_sweep_orphans, queue, files), ORPHAN_SWEEP_SECONDS),
    ]
    if days := queue.settings.retention_days:
        loops.append(Loop("retention", partial(deletion.expire, days), min(60, days * 86_400)))
    return loops


class _Leases:
    """No worker can renew a lease while the database is away, so leases count only once it has been back a while."""

    def __init__(self, queue: Queue, dispatcher: Dispatcher) -> None:
        self.queue, self.dispatcher = queue, dispatcher
        self.reachable_since = self.last_reached = time.monotonic()

    def sweep(self) -> None:
        if job_id := self.queue.make_room():
            log.info("job_makes_room", job_id=job_id)
        now, patience = time.monotonic(), self.queue.settings.lease_seconds / 2
        # A sweep that failed or hung leaves a gap.
        if now - self.last_reached > max(patience, 2 * LEASE_SWEEP_SECONDS):
            self.reachable_since = now
        self.last_reached = now
        if now - self.reachable_since > patience and self.queue.requeue_expired():
            self.dispatcher.wake()


def _sweep_orphans(queue: Queue, files: Files) -> None:
    days = queue.settings.orphan_days
    sweep = sweep_orphans(queue.engine, files, days)
    for name in sweep.set_aside:
        log.warning("orphan_set_aside", files=name, removed_in_days=days)
    for name in sweep.removed:
        log.warning("orphan_removed", files=name)
    if sweep.inherited:
        log.warning("orphans_kept_for_good", count=len(sweep.inherited), first=sweep.inherited[:20])

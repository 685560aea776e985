"""Running one job at a time, the same way under Celery and in the embedded pool."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Timer
from typing import TypeVar

from api_schemas.errors import EquipoiseError, Problem, disk_full, is_disk_full
from storage.database import DATABASE_OUTAGES
from storage.files import Files, StorageOutage
from storage.queue import Claim, Queue
from worker.logs import log
from worker.sandbox import Interrupted, Report, Sandbox, Watcher

T = TypeVar("T")
# How soon a cancellation is seen, and how fresh a job's progress is.
RENEW_SECONDS = 0.5


@dataclass(frozen=True)
class Slot:
    queue: Queue
    files: Files
    sandbox: Sandbox
    # Told of each job that has changed state.
    announce: Callable[[str], None]
    # Set to hand the running job back, when a shutdown can wait no longer.
    abandon: Event = field(default_factory=Event)

    def run_next(self) -> bool:
        """Returns whether there was a job to run."""
        claim = self.queue.claim()
        if claim:
            self._run(claim)
            self.announce(claim.parent_id or claim.id)
        return bool(claim)

    def _run(self, claim: Claim) -> None:
        began = time.monotonic()
        logged = log.bind(job_id=claim.parent_id or claim.id, part=claim.part, attempt=claim.attempt)
        answer = self._compute(claim)
        if isinstance(answer, StorageOutage):
            self._through_outage(lambda: self.queue.postpone(claim))
            logged.warning("job_waits_for_storage")
        elif isinstance(answer, Interrupted):
            self._through_outage(lambda: self.queue.give_back(claim, answer.died))
            logged.info("job_interrupted", died=answer.died)
        elif outcome := self._record(claim, answer, seconds := time.monotonic() - began):
            logged.info("job_finished", outcome=outcome, seconds=round(seconds, 3))
            if outcome != "succeeded":
                self._discard_files(claim)
            return
        # A job that was cancelled or deleted while it ran may have written files since.
        if self.queue.is_abandoned(claim.id):
            self._discard_files(claim)

    def _compute(self, claim: Claim) -> str | Problem | Interrupted | StorageOutage:
        try:
            return self.sandbox.call("compute", {"claim": vars(claim)}, self._lease_keeper(claim))
        except EquipoiseError as error:
            return error.problem
        except (Interrupted, StorageOutage) as loss:
            return loss

    def _lease_keeper(self, claim: Claim) -> Watcher:
        renewed = time.monotonic()

        def keep(report: Report) -> bool:
            nonlocal renewed
            if time.monotonic() - renewed > RENEW_SECONDS:
                # Work on through an outage: `finish` decides whether the job is still this attempt's.
                with suppress(*DATABASE_OUTAGES):
                    if not self.queue.renew(claim, report.stage, round(report.fraction, 4)):
                        return False
                renewed = time.monotonic()
            return not self.abandon.is_set()

        return keep

    def _record(self, claim: Claim, answer: str | Problem, seconds: float) -> str | None:
        """`succeeded` or the error's code, or None if the job is no longer this attempt's."""

        def finish() -> bool:
            nonlocal answer
            try:
                return self.queue.finish(claim, answer, seconds)
            except DATABASE_OUTAGES as error:
                if is_disk_full(error):
                    # Frees the room that even a failure's few bytes need.
                    self._discard_files(claim)
                    answer = disk_full().problem
                raise

        if not self._through_outage(finish):
            return None
        return answer.code if isinstance(answer, Problem) else "succeeded"

    def _through_outage(self, write: Callable[[], T]) -> T:
        """For as long as the database is away, since no other job could be claimed either."""
        while True:
            try:
                return write()
            except DATABASE_OUTAGES:
                if self.abandon.wait(RENEW_SECONDS):
                    raise

    def _discard_files(self, claim: Claim) -> None:
        """If the store is away, they go when the job is deleted, or as orphans."""
        with suppress(StorageOutage):
            self.files.remove("jobs", claim.id)


def start_slots(queue: Queue, files: Files, announce: Callable[[str], None]) -> list[Slot]:
    settings = queue.settings
    return [Slot(queue, files, Sandbox("worker.compute", settings), announce) for _ in range(settings.workers)]


def drain(slots: list[Slot]) -> None:
    """Let their running jobs finish for a while, and hand back those that do not."""
    for slot in slots:
        deadline = Timer(slot.queue.settings.drain_seconds, slot.abandon.set)
        deadline.daemon = True
        deadline.start()

"""Running one job, the same way under Celery and in the embedded pool."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

from sqlalchemy.exc import SQLAlchemyError

from api_schemas.errors import EquipoiseError, Problem, disk_full, is_disk_full
from storage.files import Files
from storage.queue import Claim, Queue
from worker.logs import log
from worker.sandbox import Interrupted, Sandbox

# How soon a cancellation is seen, and how fresh a job's progress is.
RENEW_SECONDS = 0.5


@dataclass(frozen=True)
class Slot:
    """What runs one job at a time."""

    queue: Queue
    files: Files
    sandbox: Sandbox
    # Told of each job that has changed state, with whether that may have made another ready.
    announce: Callable[[str, bool], None]
    # Set to hand the running job back, when a shutdown can wait no longer.
    abandon: Event = field(default_factory=Event)


def run_job(job_id: str, slot: Slot) -> None:
    claim = slot.queue.claim(job_id)
    if claim is None:
        return
    began = time.monotonic()
    answer: str | Problem
    try:
        answer = slot.sandbox.call("compute", {"claim": vars(claim)}, _lease_keeper(claim, slot))
    except EquipoiseError as error:
        answer = error.problem
    except Interrupted as interruption:
        slot.queue.give_back(claim, interruption.died)
        log.info("job_interrupted", job_id=job_id, attempt=claim.attempt, died=interruption.died)
        _after_loss(claim, slot)
        return
    recorded = _record(claim, answer, slot)
    if recorded is None:
        _after_loss(claim, slot)
        return
    answer = recorded
    slot.announce(job_id, claim.parent_id is not None)
    if isinstance(answer, Problem):
        slot.files.remove("jobs", job_id)
    outcome = answer.code if isinstance(answer, Problem) else "succeeded"
    seconds = round(time.monotonic() - began, 3)
    log.info(
        "job_finished",
        job_id=claim.parent_id or job_id,
        part=claim.part,
        attempt=claim.attempt,
        outcome=outcome,
        seconds=seconds,
    )


def _record(claim: Claim, answer: str | Problem, slot: Slot) -> str | Problem | None:
    """What the job ended with, or None if it is no longer this attempt's. Finished work waits out a short outage."""
    deadline = time.monotonic() + slot.queue.settings.lease_seconds
    while True:
        try:
            return answer if slot.queue.finish(claim, answer) else None
        except SQLAlchemyError as error:
            if time.monotonic() > deadline or slot.abandon.wait(RENEW_SECONDS):
                raise
            if is_disk_full(error):
                # Frees the room that even a failure's few bytes need.
                slot.files.remove("jobs", claim.id)
                answer = disk_full().problem


def _lease_keeper(claim: Claim, slot: Slot) -> Callable[[str, float], bool]:
    renewed = time.monotonic()

    def keep(stage: str, fraction: float) -> bool:
        nonlocal renewed
        if time.monotonic() - renewed < RENEW_SECONDS:
            return not slot.abandon.is_set()
        renewed = time.monotonic()
        try:
            return slot.queue.renew(claim, stage, round(fraction, 4))
        except SQLAlchemyError:
            # Work on: the database may be back before the lease ends, and if not, `finish` decides.
            return True

    return keep


def _after_loss(claim: Claim, slot: Slot) -> None:
    """A job that was cancelled or deleted while it ran may have written files since."""
    if slot.queue.is_abandoned(claim.id):
        slot.files.remove("jobs", claim.id)
    slot.announce(claim.id, True)

"""Jobs as workers see them: claiming the next, keeping it, and ending it or handing it back."""

import json
import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, Update, bindparam, func, select, update

from api_schemas.errors import EquipoiseError, Problem, out_of_time
from api_schemas.job import Kind
from storage.fair_shares import job_to_hand_back, note_served, owners_in_turn
from storage.job_states import NOW, READY, STARTED_AT, end_jobs, failed, succeeded
from storage.settings import Settings
from storage.tables import datasets, jobs

# After an outage a job waits so long, and twice as long each time, up to the longest.
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 0.5, 10


@dataclass(frozen=True)
class Claim:
    id: str
    attempt: int
    parent_id: str | None
    part: int | None
    # These six are the whole job's.
    kind: Kind
    spec: str
    parts: int
    dataset_id: str | None
    sha256: str | None
    file_notes: list[dict[str, Any]]
    # For a job that sums up its parts: each one's result and error.
    answers: list[tuple[str | None, str | None]]


def _taking_first(among: ColumnElement[bool]) -> Update:
    first = select(jobs.c.id).where(READY, jobs.c.owner == bindparam("whose"), among).order_by(jobs.c.part, jobs.c.id)
    return (
        update(jobs)
        .where(jobs.c.id == first.limit(1).with_for_update(skip_locked=True).correlate(None).scalar_subquery())
        .values(
            status="running",
            stage="starting",
            attempt=jobs.c.attempt + 1,
            lease_until=bindparam("lease"),
            started_at=func.coalesce(STARTED_AT, NOW),
        )
        .returning(jobs.c.id, jobs.c.attempt, jobs.c.parent_id, jobs.c.part, jobs.c.parts)
    )


# An owner's whole jobs go first. Parts go by their number, so a job with few overtakes one with many.
_TAKINGS = [_taking_first(jobs.c.part.is_(None)), _taking_first(jobs.c.part >= 0)]


@dataclass(frozen=True)
class Queue:
    engine: Engine
    settings: Settings

    def count_ready(self, most: int) -> int:
        some = select(jobs.c.id).where(READY).limit(most).subquery()
        with self.engine.connect() as connection:
            return connection.execute(select(func.count()).select_from(some)).scalar_one()

    def claim(self) -> Claim | None:
        """The next job or part of the owner whose turn it is."""
        with self.engine.begin() as connection:
            for owner in owners_in_turn(connection):
                parameters = {"whose": owner, "lease": time.time() + self.settings.lease_seconds}
                for taking in _TAKINGS:
                    if row := connection.execute(taking, parameters).first():
                        note_served(connection, owner)
                        return _claim_of(connection, row)
        return None

    def is_abandoned(self, job_id: str) -> bool:
        return not self._any((jobs.c.id == job_id) & (jobs.c.status != "cancelled"))

    def renew(self, claim: Claim, stage: str, fraction: float) -> bool:
        lease_until = time.time() + self.settings.lease_seconds
        return self._update(_current(claim.id, claim.attempt), lease_until=lease_until, stage=stage, fraction=fraction)

    def finish(self, claim: Claim, answer: str | Problem, work_seconds: float) -> bool:
        """False if the job is no longer this attempt's."""
        ending = failed(answer) if isinstance(answer, Problem) else succeeded(answer)
        return self._end(_current(claim.id, claim.attempt), ending | {"work_seconds": work_seconds})

    def give_back(self, claim: Claim, died: bool) -> None:
        self._requeue(_current(claim.id, claim.attempt), died)

    def postpone(self, claim: Claim) -> None:
        """For an outage, which is no fault of the job's."""
        wait = min(FIRST_WAIT_SECONDS * 2 ** min(claim.attempt - 1, 30), LONGEST_WAIT_SECONDS)
        waiting = {"stage": "waiting for storage", "not_before": time.time() + wait}
        self._requeue(_current(claim.id, claim.attempt), died=False, **waiting)

    def requeue_expired(self) -> bool:
        expired = (jobs.c.status == "running") & (jobs.c.lease_until < time.time())
        if found := self._any(expired):
            self._requeue(expired, died=True)
        return found

    def make_room(self) -> str | None:
        """For an owner who gets no turn. Returns the job that was handed back, whose worker then stops it."""
        if found := job_to_hand_back(self.engine):
            self._requeue(_current(*found), died=False)
        return found[0] if found else None

    def _requeue(self, which: ColumnElement[bool], died: bool, **values: Any) -> None:
        if died:
            detail = (
                f"The job's process died or froze {self.settings.max_attempts} times. "
                "It may need more memory than a worker has."
            )
            problem = EquipoiseError("worker_lost", detail, status=500).problem
            self._end(which & (jobs.c.deaths + 1 >= self.settings.max_attempts), failed(problem))
        queued = {"status": "queued", "stage": "queued", "fraction": 0, "deaths": jobs.c.deaths + int(died)}
        self._update(which, **queued | values)

    def _end(self, which: ColumnElement[bool], ending: dict[str, Any]) -> bool:
        with self.engine.begin() as connection:
            ended = end_jobs(connection, which, ending)
        # In a transaction of its own, as cancelling locks a job before its parts.
        for analysis_id in {job.parent_id for job in ended if job.parent_id and job.kind == "analysis"}:
            self._fail_if_hopeless(analysis_id)
        return bool(ended)

    def _fail_if_hopeless(self, analysis_id: str) -> None:
        """An analysis needs all its parts, and they share its limit of time."""
        of_parts = select(func.min(jobs.c.error), func.sum(jobs.c.work_seconds)).where(jobs.c.parent_id == analysis_id)
        with self.engine.begin() as connection:
            error, seconds = connection.execute(of_parts).one()
            if error or (seconds or 0) > self.settings.job_seconds:
                problem = (
                    Problem.model_validate_json(error) if error else out_of_time(self.settings.job_seconds).problem
                )
                end_jobs(connection, (jobs.c.id == analysis_id) & (jobs.c.status == "queued"), failed(problem))

    def _update(self, which: ColumnElement[bool], **values: Any) -> bool:
        with self.engine.begin() as connection:
            return bool(connection.execute(update(jobs).where(which).values(values)).rowcount)

    def _any(self, which: ColumnElement[bool]) -> bool:
        with self.engine.connect() as connection:
            return bool(connection.scalar(select(jobs.c.id).where(which).limit(1)))


def _claim_of(connection: Connection, row: Any) -> Claim:
    whole = select(jobs.c.kind, jobs.c.spec, jobs.c.parts, jobs.c.dataset_id, datasets.c.sha256, datasets.c.profile)
    about = connection.execute(whole.outerjoin(datasets).where(jobs.c.id == (row.parent_id or row.id))).one()._asdict()
    notes = json.loads(about.pop("profile") or "{}").get("notes", [])
    of_parts = select(jobs.c.result, jobs.c.error).where(jobs.c.parent_id == row.id).order_by(jobs.c.part)
    answers = [(part.result, part.error) for part in connection.execute(of_parts)] if row.parts else []
    return Claim(row.id, row.attempt, row.parent_id, row.part, file_notes=notes, answers=answers, **about)


def _current(job_id: str, attempt: int) -> ColumnElement[bool]:
    return (jobs.c.id == job_id) & (jobs.c.status == "running") & (jobs.c.attempt == attempt)

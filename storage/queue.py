"""Jobs as workers see them.

queued -> running -> succeeded | failed, with running -> queued when an attempt is lost, and either
-> cancelled. Each step is one conditional UPDATE, so of any number of workers and messages one wins.
"""

import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Engine, Select, delete, exists, func, select, update

from api_schemas.errors import EquipoiseError, Problem
from api_schemas.job import UNFINISHED, Kind
from storage.settings import Settings
from storage.tables import datasets, jobs

_parts = jobs.alias("parts")
# A comparison or a simulation is run, to sum up, only after all its parts.
READY = (jobs.c.status == "queued") & ~exists().where(_parts.c.parent_id == jobs.c.id, _parts.c.status.in_(UNFINISHED))


@dataclass(frozen=True)
class Claim:
    id: str
    attempt: int
    kind: Kind
    spec: str
    dataset_id: str | None
    sha256: str | None
    parent_id: str | None
    part: int | None
    # For a job that sums up its parts: each one's result and error.
    answers: list[tuple[str | None, str | None]]


@dataclass(frozen=True)
class Queue:
    engine: Engine
    settings: Settings

    def ready(self, parts: bool, limit: int, published_before: float | None = None) -> list[str]:
        """Whole jobs or parts that can run now, oldest first. With a time, only those not published since."""
        query = select(jobs.c.id).where(READY, jobs.c.parent_id.is_not(None) if parts else jobs.c.parent_id.is_(None))
        if published_before is not None:
            query = query.where(func.coalesce(jobs.c.published_at, 0) <= published_before)
        return self._ids(query.order_by(jobs.c.parent_id, jobs.c.id).limit(limit))

    def mark_published(self, ids: list[str]) -> None:
        self._update(jobs.c.id.in_(ids) & (jobs.c.status == "queued"), published_at=time.time())

    def claim(self, job_id: str) -> Claim | None:
        now = time.time()
        changes = {
            "status": "running",
            "stage": "starting",
            "attempt": jobs.c.attempt + 1,
            "lease_until": now + self.settings.lease_seconds,
        }
        taking = (
            update(jobs)
            .where(jobs.c.id == job_id, READY)
            .values(changes | {"started_at": func.coalesce(jobs.c.started_at, now)})
        )
        with self.engine.begin() as connection:
            row = connection.execute(
                taking.returning(jobs.c.attempt, jobs.c.parent_id, jobs.c.part, jobs.c.parts)
            ).first()
            if row is None:
                return None
            whole = select(jobs.c.kind, jobs.c.spec, jobs.c.dataset_id, datasets.c.sha256).outerjoin(datasets)
            about = connection.execute(whole.where(jobs.c.id == (row.parent_id or job_id))).one()
            answers = []
            if row.parts:
                of_parts = select(jobs.c.result, jobs.c.error, jobs.c.started_at).where(jobs.c.parent_id == job_id)
                found = connection.execute(of_parts.order_by(jobs.c.part)).all()
                answers = [(part.result, part.error) for part in found]
                connection.execute(
                    update(jobs).where(jobs.c.id == job_id).values(started_at=min(part.started_at for part in found))
                )
        return Claim(job_id, row.attempt, parent_id=row.parent_id, part=row.part, answers=answers, **about._asdict())

    def is_abandoned(self, job_id: str) -> bool:
        return not self._ids(select(jobs.c.id).where(jobs.c.id == job_id, jobs.c.status != "cancelled"))

    def renew(self, claim: Claim, stage: str, fraction: float) -> bool:
        return self._update(
            _current(claim), lease_until=time.time() + self.settings.lease_seconds, stage=stage, fraction=fraction
        )

    def finish(self, claim: Claim, answer: str | Problem) -> bool:
        """False if the job is no longer this attempt's."""
        values = _failed(answer) if isinstance(answer, Problem) else _ended("succeeded") | {"result": answer}
        with self.engine.begin() as connection:
            finished = bool(connection.execute(update(jobs).where(_current(claim)).values(values)).rowcount)
            if finished and claim.answers:
                connection.execute(delete(jobs).where(jobs.c.parent_id == claim.id))
        return finished

    def give_back(self, claim: Claim, died: bool) -> None:
        self._requeue(_current(claim), died)

    def requeue_expired(self) -> None:
        expired = (jobs.c.status == "running") & (jobs.c.lease_until < time.time())
        if self._ids(select(jobs.c.id).where(expired).limit(1)):
            self._requeue(expired, died=True)

    def _requeue(self, which: ColumnElement[bool], died: bool) -> None:
        if died:
            detail = (
                f"The job was cut short {self.settings.max_attempts} times, "
                f"by the death of its process or a fault of storage. It may need more memory than a worker has."
            )
            problem = EquipoiseError("worker_lost", detail, status=500).problem
            self._update(which & (jobs.c.deaths + 1 >= self.settings.max_attempts), **_failed(problem))
        self._update(
            which, status="queued", stage="queued", fraction=0, published_at=None, deaths=jobs.c.deaths + int(died)
        )

    def _update(self, which: ColumnElement[bool], **values: Any) -> bool:
        with self.engine.begin() as connection:
            return bool(connection.execute(update(jobs).where(which).values(values)).rowcount)

    def _ids(self, query: Select[Any]) -> list[str]:
        with self.engine.connect() as connection:
            return list(connection.scalars(query))


def _current(claim: Claim) -> ColumnElement[bool]:
    return (jobs.c.id == claim.id) & (jobs.c.status == "running") & (jobs.c.attempt == claim.attempt)


def _ended(status: str) -> dict[str, Any]:
    return {"status": status, "stage": status, "fraction": 1, "finished_at": time.time()}


def _failed(problem: Problem) -> dict[str, Any]:
    return _ended("failed") | {"error_code": problem.code, "error": problem.model_dump_json()}

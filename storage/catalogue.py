"""Data sets and jobs as their owners see them. Every query names the owner."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from sqlalchemy import ColumnElement, Engine, Row, Table, func, insert, select
from sqlalchemy.exc import IntegrityError, OperationalError

from api_schemas.errors import EquipoiseError, is_disk_full
from api_schemas.job import UNFINISHED, Kind
from storage.database import new_id
from storage.deletion import Deletion
from storage.fair_shares import enrol
from storage.files import Files, StorageOutage
from storage.job_states import end_jobs
from storage.tables import datasets, jobs

Record = Row[*tuple[Any, ...]]
# A listing ends early once its specs or profiles are this long.
PAGE_CHARACTERS = 4 * 2**20


@dataclass(frozen=True)
class Page:
    rows: Sequence[Record]
    next: str | None  # the last row's id, if there are more


@dataclass(frozen=True)
class Retry:
    """An Idempotency-Key, and a digest of the request that it came with."""

    idempotency_key: str | None = None
    fingerprint: str | None = None


@dataclass(frozen=True)
class NewDataset:
    id: str
    sha256: str
    rows: int
    profile: str


@dataclass(frozen=True)
class NewJob:
    kind: Kind
    spec: str
    dataset_id: str | None
    parts: int
    id: str = field(default_factory=new_id)


def not_found(table: Table, row_id: str) -> EquipoiseError:
    name = "data set" if table is datasets else "job"
    return EquipoiseError("not_found", f"There is no {name} {row_id}. It may have been deleted.", status=404)


def _visible(table: Table, owner: str) -> ColumnElement[bool]:
    return (table.c.owner == owner) & (jobs.c.parent_id.is_(None) if table is jobs else True)


@dataclass(frozen=True)
class Catalogue:
    engine: Engine
    files: Files

    def add(self, owner: str, retry: Retry, dataset: NewDataset | None, job: NewJob | None) -> str:
        """Commit a data set, a job or both. Returns the last one's id, or that of an earlier request with this key."""
        common = {"owner": owner, "created_at": time.time()}
        try:
            with self.engine.begin() as connection:
                if dataset:
                    connection.execute(insert(datasets), vars(dataset) | common | ({} if job else vars(retry)))
                if job:
                    fresh = common | {
                        "kind": job.kind,
                        "status": "queued",
                        "stage": "queued",
                        "fraction": 0,
                        "attempt": 0,
                        "deaths": 0,
                    }
                    enrol(connection, owner)
                    connection.execute(insert(jobs), fresh | vars(job) | vars(retry))
                    if job.parts:
                        part = fresh | {"parent_id": job.id, "parts": 0}
                        connection.execute(
                            insert(jobs), [part | {"id": new_id(), "part": number} for number in range(job.parts)]
                        )
        except IntegrityError:
            if dataset:
                self.discard_upload(dataset.id)
            earlier = self.earlier(jobs if job else datasets, owner, retry)
            if earlier is None:
                raise not_found(datasets, str(job and job.dataset_id)) from None
            return earlier
        except OperationalError as error:
            # After any other failure the row may have been committed, so the sweeper decides.
            if dataset and is_disk_full(error):
                self.discard_upload(dataset.id)
            raise
        return job.id if job else dataset.id if dataset else ""

    def discard_upload(self, dataset_id: str) -> None:
        """The file of a data set that got no row. If the store is away, it stays as an orphan."""
        with suppress(StorageOutage):
            self.files.remove("datasets", dataset_id)

    def earlier(self, table: Table, owner: str, retry: Retry) -> str | None:
        if retry.idempotency_key is None:
            return None
        query = select(table.c.id, table.c.fingerprint).where(
            table.c.owner == owner, table.c.idempotency_key == retry.idempotency_key
        )
        with self.engine.connect() as connection:
            row = connection.execute(query).first()
        if row and row.fingerprint != retry.fingerprint:
            detail = "This Idempotency-Key came with a different request before. Use a new key for a new request."
            raise EquipoiseError("idempotency_key_reused", detail)
        return row.id if row else None

    def get(self, table: Table, owner: str, row_id: str) -> Record:
        with self.engine.connect() as connection:
            row = connection.execute(select(table).where(_visible(table, owner), table.c.id == row_id)).first()
        if row is None:
            raise not_found(table, row_id)
        return row

    def page(self, table: Table, owner: str, after: str | None, limit: int, **equal: str | None) -> Page:
        """Newest first, without results."""
        conditions = [table.c[name] == value for name, value in equal.items() if value]
        conditions += [table.c.id < after] if after else []
        length = func.length(jobs.c.spec if table is jobs else datasets.c.profile).label("length")
        candidates = select(table.c.id, length).where(_visible(table, owner), *conditions).order_by(table.c.id.desc())
        shown = [column for column in table.c if column.name not in ("result", "work_seconds")]
        with self.engine.connect() as connection:
            found = connection.execute(candidates.limit(limit + 1)).all()
            starts = accumulate((row.length for row in found), initial=0)
            ids = [row.id for row, start in zip(found[:limit], starts, strict=False) if start < PAGE_CHARACTERS]
            rows = connection.execute(select(*shown).where(table.c.id.in_(ids)).order_by(table.c.id.desc())).all()
        return Page(rows, ids[-1] if len(ids) < len(found) else None)

    def parts_progress(self, job_id: str) -> tuple[float, float | None]:
        """How many parts are done, and when the first started."""
        query = select(func.sum(jobs.c.fraction), func.min(jobs.c.started_at)).where(jobs.c.parent_id == job_id)
        with self.engine.connect() as connection:
            done, started_at = connection.execute(query).one()
        return done or 0.0, started_at

    def unfinished(self, ids: Sequence[str]) -> set[str]:
        with self.engine.connect() as connection:
            return set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(ids), jobs.c.status.in_(UNFINISHED))))

    def backlog(self, owner: str) -> int:
        """Jobs and parts of jobs that wait."""
        query = select(func.count()).where(jobs.c.status == "queued", jobs.c.owner == owner)
        with self.engine.connect() as connection:
            return connection.execute(query).scalar_one()

    def cancel(self, owner: str, job_id: str) -> None:
        """A worker sees that its row has changed, and ends the process."""
        mine = _visible(jobs, owner) & (jobs.c.id == job_id) & jobs.c.status.in_(UNFINISHED)
        with self.engine.begin() as connection:
            end_jobs(connection, mine, {"status": "cancelled"})

    def delete(self, table: Table, owner: str, row_id: str) -> None:
        self.get(table, owner, row_id)
        Deletion(self.engine, self.files).delete(table, row_id)

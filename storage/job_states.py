"""When a job may run, and what happens whenever one ends.

queued -> running -> succeeded | failed, with running -> queued when an attempt is lost, and either
-> cancelled. Each step is one conditional UPDATE, so of any number of workers one wins.
"""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, exists, func, select, update

from api_schemas.errors import Problem
from api_schemas.job import UNFINISHED
from storage.statistics import count_duration
from storage.tables import jobs

_parts = jobs.alias("parts")
NOW = bindparam("now", callable_=time.time, type_=jobs.c.created_at.type)
# A job with parts is run, to sum them up, only after them all.
READY = (
    (jobs.c.status == "queued")
    & (func.coalesce(jobs.c.not_before, 0) <= NOW)
    & ~exists().where(_parts.c.parent_id == jobs.c.id, _parts.c.status.in_(UNFINISHED))
)
# A job with parts starts when the first of them does.
STARTED_AT = func.coalesce(
    jobs.c.started_at, select(func.min(_parts.c.started_at)).where(_parts.c.parent_id == jobs.c.id).scalar_subquery()
)


def succeeded(result: str) -> dict[str, Any]:
    return {"status": "succeeded", "fraction": 1, "result": result}


def failed(problem: Problem) -> dict[str, Any]:
    return {"status": "failed", "fraction": 1, "error_code": problem.code, "error": problem.model_dump_json()}


def end_jobs(connection: Connection, which: ColumnElement[bool], ending: dict[str, Any]) -> Sequence[Row[Any]]:
    """`ending` has at least a status. Returns the rows that it ended."""
    now = time.time()
    ended = connection.execute(
        update(jobs)
        .where(which)
        .values(ending | {"stage": ending["status"], "started_at": STARTED_AT, "finished_at": now})
        .returning(jobs.c.id, jobs.c.kind, jobs.c.parent_id, jobs.c.parts, jobs.c.started_at)
    ).all()
    for job in ended:
        if job.parts:
            connection.execute(delete(jobs).where(jobs.c.parent_id == job.id))
        if job.started_at and not job.parent_id:
            count_duration(connection, now - job.started_at)
    return ended

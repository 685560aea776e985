"""Counts over all owners' jobs, for the operator."""

import time
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import Connection, Engine, bindparam, func, select, update

from api_schemas.job import Status
from storage.tables import durations, jobs

_BUCKET = select(func.min(durations.c.up_to)).where(durations.c.up_to >= bindparam("taken")).correlate(None)
_COUNTING = (
    update(durations)
    .where(durations.c.up_to == _BUCKET.scalar_subquery())
    .values(jobs=durations.c.jobs + 1, seconds=durations.c.seconds + bindparam("taken"))
)


@dataclass(frozen=True)
class JobStatistics:
    queue_depth: int
    oldest_queued_seconds: float
    by_status: dict[str, int]
    failures: dict[str, int]
    # Of all jobs that ever ended, by the upper bound of their bucket. The last has no real bound.
    by_seconds: dict[float, int]
    total_seconds: float


def count_duration(connection: Connection, seconds: float) -> None:
    connection.execute(_COUNTING, {"taken": max(seconds, 0.0)})


def job_statistics(engine: Engine) -> JobStatistics:
    whole = jobs.c.parent_id.is_(None)
    with engine.connect() as connection:
        depth, oldest = connection.execute(
            select(func.count(), func.min(jobs.c.created_at)).where(jobs.c.status == "queued")
        ).one()
        statuses, failures = (
            {
                value: count
                for value, count in connection.execute(select(column, func.count()).where(whole).group_by(column))
                if value
            }
            for column in (jobs.c.status, jobs.c.error_code)
        )
        buckets = connection.execute(select(durations).order_by(durations.c.up_to)).all()
    return JobStatistics(
        queue_depth=depth,
        oldest_queued_seconds=time.time() - oldest if oldest else 0,
        by_status=dict.fromkeys(get_args(Status), 0) | statuses,
        failures=failures,
        by_seconds={bucket.up_to: bucket.jobs for bucket in buckets},
        total_seconds=sum(bucket.seconds for bucket in buckets),
    )

"""Counts over all owners' jobs, for the operator."""

import time
from dataclasses import dataclass
from typing import get_args

from sqlalchemy import Engine, func, select

from api_schemas.job import Status
from storage.tables import jobs

SECONDS_BUCKETS = (0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)


@dataclass(frozen=True)
class JobStatistics:
    queue_depth: int
    oldest_queued_seconds: float
    by_status: dict[str, int]
    failures: dict[str, int]
    ended_within: list[int]  # each of SECONDS_BUCKETS, and then at all
    total_seconds: float


def job_statistics(engine: Engine) -> JobStatistics:
    whole, seconds = jobs.c.parent_id.is_(None), jobs.c.finished_at - jobs.c.started_at
    within = [func.count().filter(seconds <= bound) for bound in SECONDS_BUCKETS]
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
        total, *counts = connection.execute(select(func.sum(seconds), *within, func.count(seconds)).where(whole)).one()
    by_status = dict.fromkeys(get_args(Status), 0) | statuses
    return JobStatistics(depth, time.time() - oldest if oldest else 0, by_status, failures, counts, total or 0)

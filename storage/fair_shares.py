"""Sharing the workers between owners: whose turn it is, and making room for one who gets none."""

import time

from sqlalchemy import Connection, Engine, exists, func, insert, select, update
from sqlalchemy.dialects import postgresql

from storage.job_states import READY
from storage.tables import jobs, owners

# How long an owner waits, with nothing running, before another's job is handed back to make room.
PATIENCE_SECONDS = 3
# Time for that job's slot to start afresh, before a second is handed back for the same owner.
RESTART_SECONDS = 60

_RUNNING = select(func.count()).where(jobs.c.status == "running", jobs.c.owner == owners.c.owner).scalar_subquery()
_WAITS = exists().where(READY, jobs.c.owner == owners.c.owner)
_IN_TURN = select(owners.c.owner).where(_WAITS).order_by(_RUNNING, owners.c.served_at)
_STARVED = _WAITS & (_RUNNING == 0)


def enrol(connection: Connection, owner: str) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    adding = (
        insert(owners).prefix_with("OR IGNORE") if is_sqlite else postgresql.insert(owners).on_conflict_do_nothing()
    )
    connection.execute(adding, {"owner": owner, "served_at": 0})


def owners_in_turn(connection: Connection) -> list[str]:
    """Those with a job ready: first who has the fewest running, and of those who was served longest ago."""
    return list(connection.scalars(_IN_TURN))


def note_served(connection: Connection, owner: str) -> None:
    connection.execute(update(owners).where(owners.c.owner == owner).values(served_at=time.time(), starved_since=None))


def job_to_hand_back(engine: Engine) -> tuple[str, int] | None:
    """The id and attempt of a job that must make room, if an owner has waited too long.

    It is the newest of the owner who runs the most, if those are two or more. So everyone's oldest runs to its end.
    """
    now = time.time()
    with engine.connect() as connection:
        if not connection.scalar(select(owners.c.owner).where(_STARVED | owners.c.starved_since.is_not(None))):
            return None
    with engine.begin() as connection:
        connection.execute(
            update(owners).where(owners.c.starved_since.is_not(None), ~_STARVED).values(starved_since=None)
        )
        connection.execute(update(owners).where(owners.c.starved_since.is_(None), _STARVED).values(starved_since=now))
        greediest = connection.scalar(select(owners.c.owner).where(_RUNNING > 1).order_by(_RUNNING.desc()))
        overdue = owners.c.starved_since < now - PATIENCE_SECONDS
        longest = select(owners.c.owner).where(overdue).order_by(owners.c.starved_since).limit(1).scalar_subquery()
        # Of several API processes, one changes this row.
        relief = update(owners).where(owners.c.owner == longest, overdue).values(starved_since=now + RESTART_SECONDS)
        if not greediest or not connection.execute(relief).rowcount:
            return None
        running = select(jobs.c.id, jobs.c.attempt).where(jobs.c.status == "running", jobs.c.owner == greediest)
        newest = connection.execute(running.order_by(jobs.c.started_at.desc())).first()
        return (newest.id, newest.attempt) if newest else None

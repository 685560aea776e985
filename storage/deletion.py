"""Deleting data sets and jobs: rows first, and their files after.

The transaction that deletes a row also lists its files for removal, so a crash or an outage only delays that.
"""

import time
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Engine, Table, delete, exists, insert, select, true
from sqlalchemy.exc import OperationalError

from api_schemas.errors import is_disk_full
from storage.files import Files, StorageOutage
from storage.tables import datasets, jobs, removals

# Rows in one transaction. SQLite has one writer at a time.
BATCH = 100
UNUSED = ~exists().where(jobs.c.dataset_id == datasets.c.id)


@dataclass(frozen=True)
class Deletion:
    engine: Engine
    files: Files

    def delete(self, table: Table, row_id: str) -> None:
        """A data set takes its jobs with it, as their results come from its rows."""
        try:
            deleted = self._delete_with_jobs(table, row_id)
        except OperationalError as error:
            if not is_disk_full(error):
                raise
            # Only the files can free the room that the database needs to note this.
            self.files.remove(table.name, row_id)
            deleted = self._delete_with_jobs(table, row_id)
        # The sweeper removes the rest.
        with suppress(StorageOutage):
            self.remove_files(removals.c.id.in_(deleted[-BATCH:]))

    def expire(self, days: float) -> None:
        """Jobs by when they ended, and then data sets that no job uses."""
        cutoff = time.time() - days * 86_400
        self._delete_all(jobs, (jobs.c.finished_at < cutoff) & jobs.c.parent_id.is_(None))
        self._delete_all(datasets, (datasets.c.created_at < cutoff) & UNUSED)

    def remove_files(self, which: ColumnElement[bool] | None = None) -> bool:
        """Of one batch of deleted rows. Returns whether there were any."""
        with self.engine.connect() as connection:
            listed = connection.execute(select(removals).where(true() if which is None else which).limit(BATCH)).all()
        for kind, row_id in listed:
            self.files.remove(kind, row_id)
        if listed:
            with self.engine.begin() as connection:
                connection.execute(delete(removals).where(removals.c.id.in_([row.id for row in listed])))
        return bool(listed)

    def _delete_with_jobs(self, table: Table, row_id: str) -> list[str]:
        if table is jobs:
            return self._delete_all(jobs, jobs.c.id == row_id)
        deleted: list[str] = []
        # Again, if a job was accepted in between.
        while self._exists(row_id):
            deleted += self._delete_all(jobs, jobs.c.dataset_id == row_id)
            deleted += self._delete_all(datasets, (datasets.c.id == row_id) & UNUSED)
        return deleted

    def _exists(self, dataset_id: str) -> bool:
        with self.engine.connect() as connection:
            return bool(connection.scalar(select(datasets.c.id).where(datasets.c.id == dataset_id)))

    def _delete_all(self, table: Table, which: ColumnElement[bool]) -> list[str]:
        deleted: list[str] = []
        while True:
            began = time.monotonic()
            with self.engine.begin() as connection:
                # PostgreSQL sees a job that was being accepted only if it first waits for the data set's lock.
                chosen = connection.scalars(select(table.c.id).where(which).limit(BATCH).with_for_update()).all()
                # With IS TRUE, SQLite finds the rows by their ids, and not by an index that holds all the others too.
                deleting = delete(table).where(table.c.id.in_(chosen), which.is_(True)).returning(table.c.id)
                if ids := chosen and connection.scalars(deleting).all():
                    connection.execute(insert(removals), [{"kind": table.name, "id": row_id} for row_id in ids])
            deleted += ids
            if len(chosen) < BATCH:
                return deleted
            if self.engine.dialect.name == "sqlite":
                # Its other writers poll for the lock, and would never find it free.
                time.sleep(time.monotonic() - began)

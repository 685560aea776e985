"""Removing what has expired, and files that no row names."""

import time
from contextlib import suppress
from itertools import islice

from sqlalchemy import exists, select

from api_schemas.errors import EquipoiseError
from storage.catalogue import Catalogue
from storage.tables import datasets, jobs

# Longer than any upload takes between writing its file and committing its row.
ORPHAN_SECONDS = 3600


def expire(catalogue: Catalogue, days: float) -> None:
    """Jobs by when they ended, and then data sets that no job uses."""
    cutoff = time.time() - days * 86_400
    unused = ~exists().where(jobs.c.dataset_id == datasets.c.id)
    conditions = {
        jobs: (jobs.c.finished_at < cutoff) & jobs.c.parent_id.is_(None),
        datasets: (datasets.c.created_at < cutoff) & unused,
    }
    for table, condition in conditions.items():
        with catalogue.engine.connect() as connection:
            expired = connection.execute(select(table.c.owner, table.c.id).where(condition)).all()
        for owner, row_id in expired:
            # Another process may have been quicker.
            with suppress(EquipoiseError):
                catalogue.delete(table, owner, row_id)


def remove_orphans(catalogue: Catalogue) -> None:
    """A crash can leave files between writing them and committing their row.

    Files older than the database's first row are not its own: it may be new, or the wrong one.
    """
    newest = f"{int((time.time() - ORPHAN_SECONDS) * 1e6):014x}"
    with catalogue.engine.connect() as connection:
        oldest = connection.scalar(select(datasets.c.id).order_by(datasets.c.id).limit(1)) or newest
    for table in (datasets, jobs):
        stored = (found for found in catalogue.files.ids(table.name) if oldest < found < newest)
        while batch := set(islice(stored, 500)):
            with catalogue.engine.connect() as connection:
                batch -= set(connection.scalars(select(table.c.id).where(table.c.id.in_(batch))))
            for orphan in batch:
                catalogue.files.remove(table.name, orphan)

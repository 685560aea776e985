"""Files that no row names. A crash leaves some, but so does restoring an older database, which may be undone."""

import time
from dataclasses import dataclass

from sqlalchemy import Engine, Table, select

from storage.database import id_prefix
from storage.files import Files, StorageOutage
from storage.installation import bound_since, installation_id
from storage.tables import datasets, jobs

# In the store, so that it outlasts any database: when each orphan was first seen.
REGISTER = "orphans.json"
# Younger files may belong to an upload that has yet to commit its row.
UPLOAD_SECONDS = 3600


@dataclass(frozen=True)
class OrphanSweep:
    """Each as `datasets/ID` or `jobs/ID`."""

    set_aside: list[str]
    removed: list[str]
    inherited: list[str]  # older than the store's binding, so perhaps another database's, and never removed


def sweep_orphans(engine: Engine, files: Files, grace_days: float) -> OrphanSweep:
    """An orphan stays where it is until it has been one for the whole of the grace period."""
    with engine.connect() as connection:
        since = bound_since(files, installation_id(connection))
    if since is None:
        raise StorageOutage("The file store is not this installation's.")
    now, register = time.time(), files.read_record(REGISTER)
    sweep, kept = OrphanSweep([], [], []), {}
    for table in (datasets, jobs):
        for row_id in _without_rows(engine, table, files.ids(table.name)):
            name = f"{table.name}/{row_id}"
            if row_id < id_prefix(since):
                sweep.inherited.append(name)
            elif now - register.get(name, now) > grace_days * 86_400:
                files.remove(table.name, row_id)
                sweep.removed.append(name)
            elif row_id < id_prefix(now - UPLOAD_SECONDS):
                kept[name] = register.get(name, now)
    sweep.set_aside.extend(kept.keys() - register.keys())
    if kept != register:
        files.write_record(REGISTER, kept)
    return sweep


def _without_rows(engine: Engine, table: Table, ids: list[str]) -> list[str]:
    unnamed = set(ids)
    for start in range(0, len(ids), 500):
        with engine.connect() as connection:
            unnamed -= set(connection.scalars(select(table.c.id).where(table.c.id.in_(ids[start : start + 500]))))
    return sorted(unnamed)

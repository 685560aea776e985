"""Binding a file store to its database, so that no other database takes its files for orphans."""

import time

from sqlalchemy import Connection, select

from storage.files import Files, dataset_key
from storage.settings import SetupError
from storage.stores import MARKER
from storage.tables import datasets, installation

# Of a store with no marker, one of so many of the newest data sets must be there.
SAMPLED_DATASETS = 20


def installation_id(connection: Connection) -> str:
    return str(connection.execute(select(installation.c.id)).scalar_one())


def bound_since(files: Files, expected_id: str) -> float | None:
    """When the store became this installation's, or None if it is not."""
    marker = files.read_record(MARKER)
    return float(marker["since"]) if marker.get("id") == expected_id else None


def bind(files: Files, to_id: str) -> None:
    files.write_record(MARKER, {"id": to_id, "since": time.time()})


def require_own_store(connection: Connection, files: Files) -> None:
    """It has this database's id or, if it has none, holds this database's data sets."""
    ours, theirs = installation_id(connection), files.read_record(MARKER).get("id")
    if theirs == ours:
        return
    newest = connection.scalars(select(datasets.c.id).order_by(datasets.c.id.desc()).limit(SAMPLED_DATASETS)).all()
    if theirs:
        cause = f"belongs to installation {theirs}, and the database to installation {ours}"
    elif newest and not any(files.exists(dataset_key(dataset_id)) for dataset_id in newest):
        cause = "does not hold this database's data sets. It may not be mounted"
    elif not newest and files.ids("datasets"):
        cause = "holds data sets, and this database knows of none"
    else:
        return
    raise SetupError(
        f"The file store {files.store} {cause}. Nothing was changed. Set EQUIPOISE_DATABASE_URL and "
        "EQUIPOISE_FILES_URL (or EQUIPOISE_DATA_DIR) to a database and a store that belong together. "
        "If these two do, run `equipoise adopt-files` once; it deletes nothing."
    )

"""Opening the database."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError, TimeoutError

from storage.settings import Settings, SetupError

# The database is out of reach, busy or full. The same statement may work later.
DATABASE_OUTAGES = (OperationalError, InterfaceError, TimeoutError)


def new_id() -> str:
    """Sorts by time, and cannot be guessed."""
    return f"{id_prefix(time.time())}{os.urandom(9).hex()}"


def id_prefix(seconds: float) -> str:
    """Ids that were made before this time sort before it, and later ones after."""
    return f"{int(seconds * 1e6):014x}"


def _database_url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.data_dir.resolve() / "equipoise.db"))
    with suppress(ArgumentError, ValueError):
        url = make_url(settings.database_url)
        is_file = url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:")
        if is_file or url.get_backend_name() in ("postgresql", "postgres"):
            return url
    raise SetupError("EQUIPOISE_DATABASE_URL: write it as postgresql://user:password@host/name, or sqlite:///path.")


def open_database(settings: Settings, deadline: bool = True) -> Engine:
    """With `deadline`, no statement waits long for its answer."""
    url = _database_url(settings)
    # Parameters hold users' specs and results, which must not reach a log.
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 8}
    if url.get_backend_name() != "sqlite":
        # Imported here so that an embedded server does not load the driver.
        from storage.postgres import CONNECT_SECONDS, postgres_engine

        return postgres_engine(url, deadline, pool_timeout=CONNECT_SECONDS, **options)
    _make_private(Path(url.database or ""))
    engine = create_engine(url, connect_args={"timeout": 30}, **options)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _make_private(database: Path) -> None:
    """SQLite gives the files that it adds later the database's own mode."""
    database.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    database.touch(mode=0o600)
    for suffix in ("", "-wal", "-shm"):
        with suppress(FileNotFoundError, PermissionError):
            Path(f"{database}{suffix}").chmod(0o600)


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")

"""Opening the database, and bringing it up to date."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, Engine, create_engine, event, make_url, text

from storage.settings import Settings

MIGRATION_LOCK = 0x45515549


def new_id() -> str:
    """Sorts by time, and cannot be guessed."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def open_database(settings: Settings) -> Engine:
    url = make_url(settings.database_url or f"sqlite:///{settings.data_dir.resolve() / 'equipoise.db'}")
    # Parameters hold users' specs and results, which must not reach a log.
    shared: dict[str, Any] = {"hide_parameters": True, "pool_size": 8, "max_overflow": 8}
    if url.get_backend_name() != "sqlite":
        timeouts = {"connect_timeout": 5, "tcp_user_timeout": 15_000}
        return create_engine(
            url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args=timeouts, **shared
        )
    Path(url.database or "").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = create_engine(url, connect_args={"timeout": 30}, **shared)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def migrate(settings: Settings) -> None:
    """Safe in several processes at once, and all or nothing."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    engine = open_database(settings)
    with _exclusively(engine) as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    engine.dispose()


@contextmanager
def _exclusively(engine: Engine) -> Iterator[Connection]:
    if engine.dialect.name != "sqlite":
        with engine.begin() as connection:
            connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": MIGRATION_LOCK})
            yield connection
        return
    # A lock file, because SQLite does not wait for its own lock while it first turns WAL on.
    with Path(f"{engine.url.database}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

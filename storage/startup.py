"""Making storage ready: the database up to date, and the file store bound to it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from obstore.exceptions import BaseError as StoreError
from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError, ProgrammingError

from api_schemas.errors import EquipoiseError
from storage.database import open_database
from storage.files import Files, StorageOutage
from storage.installation import bind, bound_since, installation_id, require_own_store
from storage.migrations.misplaced_database import fetch_misplaced_database
from storage.settings import Settings, SetupError

MIGRATION_LOCK = 0x45515549


def prepare_storage(settings: Settings, adopt_files: bool = False) -> None:
    """Safe in several processes at once, and all or nothing. Raises SetupError."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
    with _explaining_failures():
        files = Files(settings)
        with _exclusively(settings) as connection:
            _require_unicode(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            if not adopt_files:
                require_own_store(connection, files)
            own_id = installation_id(connection)
        # After the commit, or a crash could leave the store with an id that no database has.
        if bound_since(files, own_id) is None:
            bind(files, own_id)


@contextmanager
def _exclusively(settings: Settings) -> Iterator[Connection]:
    engine = open_database(settings, deadline=False)
    try:
        if engine.dialect.name != "sqlite":
            with engine.begin() as connection:
                connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": MIGRATION_LOCK})
                yield connection
            return
        # A lock file, because SQLite does not wait for its own lock while it first turns WAL on.
        with Path(f"{engine.url.database}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            fetch_misplaced_database(settings)
            with engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
    finally:
        engine.dispose()


def _require_unicode(connection: Connection) -> None:
    """Of a new database. One that is in use must keep opening."""
    if connection.dialect.name == "sqlite" or inspect(connection).has_table("jobs"):
        return
    if (encoding := connection.scalar(text("SHOW server_encoding"))) not in ("UTF8", "SQL_ASCII"):
        raise SetupError(
            f"The database's encoding is {encoding}, which cannot hold every column's name. "
            "Make one with CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0."
        )


@contextmanager
def _explaining_failures() -> Iterator[None]:
    try:
        yield
    except ProgrammingError as error:
        raise SetupError(
            f"The database's tables cannot be made or read: {_first_line(error.orig)}. Its role must own them: "
            "use a database that the role owns, or GRANT CREATE ON SCHEMA public TO that role."
        ) from None
    except (DBAPIError, OSError) as error:
        raise SetupError(f"The database cannot be opened: {_first_line(getattr(error, 'orig', error))}") from None
    except CommandError as error:
        raise SetupError(f"The database was written by a newer Equipoise: {error}") from None
    except (StorageOutage, StoreError, EquipoiseError) as error:
        raise SetupError(f"The file store cannot be used: {_first_line(error)}") from None


def _first_line(error: object) -> str:
    return str(error).partition("\n")[0]

"""Format 1 read the data folder's path as a URL. With `?` or `%41` in that path, its database lies elsewhere."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import make_url

from storage.settings import Settings


def fetch_misplaced_database(settings: Settings) -> None:
    """A copy, since the place where it lies may be another installation's."""
    proper = settings.data_dir.resolve() / "equipoise.db"
    misplaced = Path(make_url(f"sqlite:///{proper}").database or "")
    has_served = (proper.parent / "spool").is_dir()
    if not settings.database_url and misplaced != proper and has_served and misplaced.is_file():
        with closing(sqlite3.connect(proper)) as target:
            if not target.execute("SELECT 1 FROM sqlite_master").fetchone():
                with closing(sqlite3.connect(misplaced)) as source:
                    source.backup(target)

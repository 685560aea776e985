"""Tables as Parquet files, at `datasets/ID/data` and `jobs/ID/ATTEMPT/NAME`, and small records beside them.

A failure is one of three: the disk is full, one file is lost, or the store is out of reach and may come back.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, TYPE_CHECKING, Any

from api_schemas.errors import EquipoiseError, disk_full, is_disk_full
from storage.settings import Settings
from storage.stores import FAILURES, MARKER, open_store

if TYPE_CHECKING:
    import polars as pl


class StorageOutage(Exception):
    """The file store cannot be reached now."""


def dataset_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}/data.parquet"


def table_key(job_id: str, attempt: int, name: str) -> str:
    return f"jobs/{job_id}/{attempt}/{name}.parquet"


class Files:
    def __init__(self, settings: Settings) -> None:
        self.store = open_store(settings)

    def write(self, key: str, frame: "pl.DataFrame") -> None:
        """Durable on return. A file counts only once a row names it."""
        # One row group reads back as whole columns, which NumPy takes without a copy.
        options: dict[str, Any] = {"compression": "uncompressed", "statistics": False, "row_group_size": len(frame)}
        with _reaching_store():
            self.store.write(key, partial(frame.write_parquet, **options))

    def scan(self, key: str) -> "pl.LazyFrame":
        """Of a file that is open already, so that deleting it later does no harm."""
        # Imported here, as the API and Celery processes use this class but handle no tables.
        import polars as pl

        with _reaching_store(), self._open(key) as file:
            table = pl.scan_parquet(file)
            try:
                table.collect_schema()
            except pl.exceptions.PolarsError:
                raise _file_lost("damaged") from None
        return table

    def exists(self, key: str) -> bool:
        with _reaching_store():
            return self.store.exists(key)

    def remove(self, kind: str, row_id: str) -> None:
        """All files of a data set or a job."""
        with _reaching_store():
            self.store.remove(f"{kind}/{row_id}")

    def ids(self, kind: str) -> list[str]:
        with _reaching_store():
            return self.store.folders(kind)

    def read_record(self, key: str) -> dict[str, Any]:
        """A JSON object, which is empty if it is absent or damaged."""
        with _reaching_store(), suppress(FileNotFoundError, ValueError), self.store.open(key) as file:
            return dict(json.load(file))
        return {}

    def write_record(self, key: str, record: dict[str, Any]) -> None:
        with _reaching_store():
            self.store.write(key, lambda file: file.write(json.dumps(record).encode()))

    def probe(self) -> None:
        """Raise unless a file can be written."""
        self.write_record("ready", {})

    def _open(self, key: str) -> IO[bytes]:
        with suppress(FileNotFoundError):
            return self.store.open(key)
        # The file is asked for again between two sightings of the marker, as the store may just have come or gone.
        if self.store.exists(MARKER) and not self.store.exists(key) and self.store.exists(MARKER):
            raise _file_lost("missing")
        return self.store.open(key)


@contextmanager
def _reaching_store() -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise (disk_full() if is_disk_full(error) else StorageOutage(error)) from error


def _file_lost(state: str) -> EquipoiseError:
    detail = (
        f"The stored file is {state}, though the file store answers. "
        "Upload the data and submit the job again, or ask the operator to restore the file."
    )
    return EquipoiseError("file_lost", detail, status=410)

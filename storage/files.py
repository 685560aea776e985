"""Tables on disk or in S3, as Parquet files: `datasets/ID/data` and `jobs/ID/ATTEMPT/NAME`."""

import os
import shutil
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import obstore
from obstore.store import LocalStore, ObjectStore, from_url

from storage.settings import Settings

if TYPE_CHECKING:
    import polars as pl


def dataset_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}/data.parquet"


def table_key(job_id: str, attempt: int, name: str) -> str:
    return f"jobs/{job_id}/{attempt}/{name}.parquet"


class Files:
    def __init__(self, settings: Settings) -> None:
        url = (settings.files_url or str(settings.data_dir / "files")).rstrip("/")
        self.folder: Path | None = None
        self.store: ObjectStore
        if "://" in url and not url.startswith("file://"):
            self.store = from_url(url, retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)})
        else:
            self.folder = Path(unquote(url[7:]) if url.startswith("file://") else url).resolve()
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.store = LocalStore(self.folder)

    def write(self, key: str, frame: "pl.DataFrame") -> None:
        """Durable on return. A file counts only once a row names it; the sweeper removes any that none does."""
        # One row group reads back as whole columns, which NumPy takes without a copy.
        options: dict[str, Any] = {"compression": "uncompressed", "statistics": False, "row_group_size": len(frame)}
        if self.folder is None:
            with obstore.open_writer(self.store, key) as writer:
                frame.write_parquet(writer, **options)  # type: ignore[arg-type]
            return
        path = self.folder / key
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.write_parquet(path, **options)
        for changed in (path, *path.parents[: key.count("/")]):
            descriptor = os.open(changed, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def scan(self, key: str) -> "pl.LazyFrame":
        # Imported here, as the API and Celery processes use this class but handle no tables.
        import polars as pl

        source = self.folder / key if self.folder else self.store.get(key).bytes().to_bytes()
        return pl.scan_parquet(source, glob=False, hive_partitioning=False)

    def remove(self, kind: str, owner_id: str) -> None:
        """All files of a data set or a job."""
        if self.folder:
            shutil.rmtree(self.folder / kind / owner_id, ignore_errors=True)
        elif keys := [entry["path"] for entry in self.store.list(f"{kind}/{owner_id}").collect()]:
            self.store.delete(keys)

    def ids(self, kind: str) -> Iterator[str]:
        for prefix in self.store.list_with_delimiter(kind)["common_prefixes"]:
            yield prefix.rpartition("/")[2]

    def probe(self) -> None:
        """Raise unless a file can be written."""
        self.store.put("ready", b"")

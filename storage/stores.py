"""Where files lie: in a folder, or in an S3 bucket. A key is a path below the store's root.

A file that is not there raises FileNotFoundError, and any other failure one of FAILURES.
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from io import BytesIO
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from obstore.exceptions import BaseError
from obstore.store import from_url

from storage.settings import Settings

FAILURES = (OSError, BaseError)
# Names the installation that a store belongs to. A store without it is away, as an unmounted folder is.
MARKER = "installation"
# A transfer may take any time, as long as it moves. Each stall uses up one retry.
STALL = timedelta(seconds=10)
ANY_TIME = timedelta(days=1)
# A part that is sent gets no answer until it is whole, so only its total time can be limited.
SEND_PART = timedelta(minutes=5)
PART_BYTES = 5 * 2**20

Writer = Callable[[IO[bytes]], object]


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def __str__(self) -> str:
        return str(self.root)

    def open(self, key: str) -> IO[bytes]:
        return (self.root / key).open("rb")

    def exists(self, key: str) -> bool:
        return (self.root / key).is_file()

    def write(self, key: str, writer: Writer) -> None:
        """Whole or not at all, and durable on return."""
        if key == MARKER:
            self.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        else:
            self._require_mounted()
        path = self.root / key
        folders = list(path.parents[: key.count("/") + 1])
        for folder in reversed(folders[:-1]):
            # The top ones keep other users out, even where the root was made for all to read.
            folder.mkdir(exist_ok=True, mode=0o700 if folder.parent == self.root else 0o777)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            draft = Path(scratch, path.name)
            with draft.open("wb") as file:
                writer(file)
            _sync(draft)
            draft.replace(path)
        for folder in folders:
            _sync(folder)

    def remove(self, prefix: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.root / prefix)
        self._require_mounted()

    def folders(self, prefix: str) -> list[str]:
        with suppress(FileNotFoundError):
            return [path.name for path in (self.root / prefix).iterdir()]
        return []

    def _require_mounted(self) -> None:
        """Or what is written would be hidden when the folder is mounted again."""
        (self.root / MARKER).stat()


class Bucket:
    def __init__(self, url: str) -> None:
        self.url = url
        # An operator who names an http endpoint means it.
        endpoint = os.environ.get("AWS_ENDPOINT_URL", os.environ.get("AWS_ENDPOINT", ""))
        plain = endpoint.lower().startswith("http://")
        self.store, self.bulk_store = (
            from_url(
                url,
                client_options={"allow_http": plain, "timeout": ANY_TIME, "read_timeout": silence},
                retry_config={"max_retries": 2, "retry_timeout": ANY_TIME},
            )
            for silence in (STALL, SEND_PART)
        )

    def __str__(self) -> str:
        return self.url

    def open(self, key: str) -> IO[bytes]:
        return BytesIO(self.store.get(key).bytes().to_bytes())

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self.store.head(key))
        return False

    def write(self, key: str, writer: Writer) -> None:
        # In memory first, as polars would pass the store's errors on as errors of its own.
        content = BytesIO()
        writer(content)
        store = self.store if content.tell() < 2**18 else self.bulk_store
        content.seek(0)
        store.put(key, content, chunk_size=PART_BYTES, max_concurrency=4)

    def remove(self, prefix: str) -> None:
        if keys := [entry["path"] for entry in self.store.list(prefix).collect()]:
            self.store.delete(keys)

    def folders(self, prefix: str) -> list[str]:
        return [found.rpartition("/")[2] for found in self.store.list_with_delimiter(prefix)["common_prefixes"]]


def open_store(settings: Settings) -> Folder | Bucket:
    url = settings.files_url
    if url is None:
        return Folder(settings.data_dir.resolve() / "files")
    if url.startswith("file://"):
        return Folder(Path(unquote(url.removeprefix("file://"))).resolve())
    return Bucket(url.rstrip("/")) if "://" in url else Folder(Path(url).resolve())


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

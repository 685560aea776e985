"""What a request must allow for when it reads stored files."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio import to_thread
from sqlalchemy import Table

from api_schemas.errors import EquipoiseError
from storage.catalogue import Catalogue
from storage.tables import datasets

LARGE_ROWS = 100_000


async def holds_large_data(catalogue: Catalogue, owner: str, dataset_id: str) -> bool:
    return bool((await to_thread.run_sync(catalogue.get, datasets, owner, dataset_id)).rows > LARGE_ROWS)


@asynccontextmanager
async def unless_deleted(catalogue: Catalogue, table: Table, owner: str, row_id: str) -> AsyncIterator[None]:
    """A file that is missing because its row has just been deleted is not found, rather than lost."""
    try:
        yield
    except EquipoiseError as error:
        if error.problem.code == "file_lost":
            await to_thread.run_sync(catalogue.get, table, owner, row_id)
        raise

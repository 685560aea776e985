"""What a running API process holds, and how a route gets at it."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Request

from service.connections import Transfers
from service.request_pool import RequestPool
from service.uploads import STALE_SECONDS, clear_spool
from service.waiting import Waiting
from storage.catalogue import Catalogue
from storage.database import open_database
from storage.files import Files
from storage.queue import Queue
from storage.settings import Settings
from worker.broker import Publisher
from worker.broker_address import BrokerAddress
from worker.dispatch import Dispatcher, Loop
from worker.pool import Pool
from worker.sweeper import start_sweeping


@dataclass
class MinuteCounts:
    """Requests by owner in the current minute."""

    minute: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, owner: str) -> int:
        if (now := int(time.monotonic() // 60)) != self.minute:
            self.minute, self.counts = now, Counter()
        self.counts[owner] += 1
        return self.counts[owner]


@dataclass(frozen=True)
class Resources:
    settings: Settings
    catalogue: Catalogue
    dispatcher: Dispatcher
    request_pool: RequestPool
    transfers: Transfers
    waiting: Waiting
    spool: Path  # for bodies on their way in or out
    submissions: MinuteCounts = field(default_factory=MinuteCounts)


@asynccontextmanager
async def open_resources(settings: Settings, is_stopping: Callable[[], bool]) -> AsyncIterator[Resources]:
    async with AsyncExitStack() as stack:
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
        spool = settings.data_dir.resolve() / "spool"
        spool.mkdir(exist_ok=True, mode=0o700)
        engine = open_database(settings)
        stack.callback(engine.dispose)
        catalogue, queue = Catalogue(engine, Files(settings)), Queue(engine, settings)
        request_pool, waiting = RequestPool(settings), Waiting(catalogue, is_stopping)
        stack.callback(request_pool.close)
        stack.callback(waiting.close)
        broker = settings.broker_url and BrokerAddress.parse(settings.broker_url)
        dispatcher = (
            Publisher(queue, broker, waiting.changed) if broker else Pool(queue, catalogue.files, waiting.changed)
        )
        stack.push_async_callback(to_thread.run_sync, dispatcher.close)
        for loop in (
            *start_sweeping(queue, catalogue.files, dispatcher),
            Loop("spool", lambda: clear_spool(spool), STALE_SECONDS),
        ):
            stack.callback(loop.stop)
        yield Resources(
            settings, catalogue, dispatcher, request_pool, Transfers(settings.max_transfers), waiting, spool
        )


async def _resources(request: Request) -> Resources:
    resources: Resources = request.state.resources
    return resources


async def _owner(request: Request) -> str:
    owner: str | None = request.state.owner
    assert owner, "The guard names an owner for every data route"
    return owner


Shared = Annotated[Resources, Depends(_resources)]
Owner = Annotated[str, Depends(_owner)]

"""An analysis's own threads. Work is split the same way for any number of them, so results never depend on it."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 - loads its BLAS, so that the controller below finds it
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Below this many cells, array work is too brief to gain from threads.
THREADED_CELLS = 200_000


@dataclass(frozen=True)
class Threads:
    count: int = 1
    pool: ThreadPoolExecutor | None = None  # all but the calling thread
    # Is entered round each piece of work, on the thread that does it.
    context: Callable[[], AbstractContextManager[Any]] = nullcontext

    def offer(self, work: Callable[[], Answer], cells: int) -> Callable[[], Answer]:
        """Offer work to the other threads. Calling the answer, once, gives its result, or does it if none began."""

        def in_context() -> Answer:
            with self.context():
                return work()

        if self.pool is None or cells < THREADED_CELLS:
            return in_context
        future = self.pool.submit(in_context)
        return lambda: in_context() if future.cancel() else future.result()

    def map(self, work: Callable[[Item], Answer], items: Iterable[Item], cells: int = THREADED_CELLS) -> list[Answer]:
        """The answers in order. This thread works from the first item, and the others from the last."""
        offered = [self.offer(partial(work, item), cells) for item in reversed(list(items))]
        return [result() for result in reversed(offered)]

    def map_columns(self, work: Callable[[Item], Answer], columns: Iterable[Item], rows: int) -> list[Answer]:
        """Threads on short columns, however many, would only wait for each other's turn in the interpreter."""
        return self.map(work, columns, 8 * rows)


ONE_THREAD = Threads()


@contextmanager
def start_threads(count: int) -> Iterator[Threads]:
    """BLAS gets none: its own spin against other jobs, and sum in an order that depends on their number."""
    pool = ThreadPoolExecutor(count - 1) if count > 1 else None
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield Threads(count, pool)
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


@cache
def _controller() -> Any:
    return ThreadpoolController()

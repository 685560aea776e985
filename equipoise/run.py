"""What an analysis may use while it runs: limits, threads and a place to report progress."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401 - loads its BLAS, so that the controller below finds it
from loky import cpu_count
from threadpoolctl import ThreadpoolController

from api_schemas.limits import Limits

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[str, float], None]

# Below this many cells, array work is too brief to gain from threads.
THREADED_CELLS = 200_000


def _ignore(stage: str, fraction: float) -> None:
    pass


@dataclass(frozen=True)
class Run:
    limits: Limits = field(default_factory=Limits)
    threads: int = cpu_count()
    progress: Progress = _ignore
    seconds: dict[str, float] = field(default_factory=dict)
    helpers: ThreadPoolExecutor | None = None

    @contextmanager
    def started(self) -> Iterator["Run"]:
        """This run with its threads, for one analysis.

        BLAS gets none: its own spin against other jobs, and sum in an order that depends on their number.
        """
        helpers = ThreadPoolExecutor(self.threads - 1) if self.threads > 1 else None
        try:
            with _controller().limit(limits=1, user_api="blas"):
                yield replace(self, seconds={}, helpers=helpers)
        finally:
            if helpers:
                helpers.shutdown(cancel_futures=True)

    def offer(self, work: Callable[[], R], cells: int) -> Callable[[], R]:
        """Offer work to the other threads. Calling the answer, once, gives its result, or does it if none began."""
        if self.helpers is None or cells < THREADED_CELLS:
            return work
        future = self.helpers.submit(work)
        return lambda: work() if future.cancel() else future.result()

    def map(self, work: Callable[[T], R], items: Iterable[T], cells: int = THREADED_CELLS) -> list[R]:
        """Work is split the same way on any number of threads, so the numbers never depend on it."""
        # This thread works from the first item, and the others from the last.
        offered = [self.offer(partial(work, item), cells) for item in reversed(list(items))]
        return [result() for result in reversed(offered)]

    def map_columns(self, work: Callable[[T], R], columns: Iterable[T], rows: int) -> list[R]:
        """Threads on short columns, however many, would only wait for each other's turn in the interpreter."""
        return self.map(work, columns, 8 * rows)

    @contextmanager
    def stage(self, name: str, start: float, end: float) -> Iterator["Run"]:
        """Time a stage, and give it a run whose progress from 0 to 1 covers `start` to `end` of this one."""
        began = time.perf_counter()
        self.progress(name, start)
        yield replace(
            self, progress=lambda stage, fraction: self.progress(stage, start + fraction * (end - start)), seconds={}
        )
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - began

    def quietly(self) -> "Run":
        """For one of many repeats of an analysis."""
        return replace(self, progress=_ignore, seconds={})


SERIAL = Run(threads=1)


@cache
def _controller() -> Any:
    return ThreadpoolController()

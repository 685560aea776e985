"""What an analysis may use while it runs: limits, threads and a place to report progress."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, ParamSpec, TypeVar

import scipy.linalg  # noqa: F401 - loads its BLAS, so that the controller below finds it
from threadpoolctl import ThreadpoolController

from api_schemas.limits import Limits

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")
Progress = Callable[[str, float], None]

# Below this many cells, array work is too brief to gain from threads.
THREADED_CELLS = 200_000


def _ignore(stage: str, fraction: float) -> None:
    pass


@dataclass(frozen=True)
class Run:
    limits: Limits = field(default_factory=Limits)
    threads: int = os.cpu_count() or 1
    progress: Progress = _ignore
    seconds: dict[str, float] = field(default_factory=dict)

    def map(self, work: Callable[[T], R], items: Iterable[T], cells: int = THREADED_CELLS) -> list[R]:
        """Work is split the same way on any number of threads, so the numbers never depend on it."""
        if self.threads == 1 or cells < THREADED_CELLS:
            return [work(item) for item in items]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, items))

    def map_columns(self, work: Callable[[T], R], columns: Iterable[T], rows: int) -> list[R]:
        """Threads on short columns, however many, would only wait for each other's turn in the interpreter."""
        return self.map(work, columns, 8 * rows)

    @contextmanager
    def beside(self, cells: int) -> Iterator["Beside"]:
        """A place to start work that needs one thread, so that it goes on beside the caller's."""
        if self.threads == 1 or cells < THREADED_CELLS:
            yield Beside(None)
            return
        with ThreadPoolExecutor(self.threads - 1) as pool:
            yield Beside(pool)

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


@dataclass(frozen=True)
class Beside:
    pool: ThreadPoolExecutor | None

    def start(self, work: Callable[P, R], *arguments: P.args, **options: P.kwargs) -> Callable[[], R]:
        """Call the answer once, for the work's result."""
        if self.pool is None:
            return partial(work, *arguments, **options)
        return self.pool.submit(work, *arguments, **options).result


SERIAL = Run(threads=1)


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """BLAS's own threads spin against other jobs, and sum in an order that depends on their number."""
    with _controller().limit(limits=1, user_api="blas"):
        yield

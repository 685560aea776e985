"""What the API needs of either way of getting jobs to workers."""

from collections.abc import Callable
from threading import Event, Thread
from typing import Protocol

from worker.logs import log


class Dispatcher(Protocol):
    def wake(self) -> None:
        """A job may be ready. Never blocks and never fails: the row is the record."""

    def probe(self) -> bool:
        """Whether jobs can reach a worker. May raise."""

    def close(self) -> None: ...


class Loop:
    """Calls `step` on a thread of its own: when woken, and at least every so often. It outlives failures.

    A step that returns true has more to do, and is called again at once.
    """

    def __init__(self, name: str, step: Callable[[], object], seconds: float) -> None:
        self._woken, self.stopping = Event(), Event()
        self._thread = Thread(target=self._run, args=(name, step, seconds), name=name, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, wait: float | None = 0) -> None:
        self.stopping.set()
        self.wake()
        self._thread.join(wait)

    def _run(self, name: str, step: Callable[[], object], seconds: float) -> None:
        while not self.stopping.is_set():
            self._woken.clear()
            try:
                if not step():
                    self._woken.wait(seconds)
            except Exception as error:
                log.warning("step_failed", loop=name, exception=type(error).__name__)
                self.stopping.wait(1)

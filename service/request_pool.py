"""The API process's sandboxes for requests' heavy work, shared so that no caller can hold them all.

Work is slow if its input is large, or once it has run for a few seconds. Slow work may not keep quick work waiting.
"""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from anyio import to_thread
from starlette.requests import ClientDisconnect, Request

from api_schemas.errors import EquipoiseError
from storage.settings import Settings
from worker.sandbox import Interrupted, Report, Sandbox

QUICK_SECONDS = 3
# Stopping work costs a new process, so work whose caller has gone may still finish within this time.
GRACE_SECONDS = 1


@dataclass(eq=False)
class _Task:
    owner: str
    operation: str
    is_large: bool
    hang_up: asyncio.Future[None]
    overran: bool = False
    # It overran, and was stopped for quick work. It starts again as slow work.
    gave_way: bool = False
    turn: asyncio.Future[Sandbox] = field(default_factory=asyncio.Future)


class RequestPool:
    def __init__(self, settings: Settings) -> None:
        self._deadline = settings.small_request_seconds
        self._all = [Sandbox("service.request_tasks", settings) for _ in range(settings.assistants)]
        self._idle = list(self._all)
        self._waiting: list[_Task] = []
        self._running: list[_Task] = []
        self._served_at: dict[str, float] = {}

    async def run(self, request: Request, operation: str, is_large: bool = False, **arguments: Any) -> str:
        """The request's body must have been read."""
        # A caller whose client gave up on a large upload can fetch its outcome with the same key.
        outlives_caller = is_large and request.method == "POST" and "idempotency-key" in request.headers
        hang_up = asyncio.Future[None]() if outlives_caller else asyncio.create_task(_hang_up(request))
        task = _Task(request.state.owner, operation, is_large, hang_up)
        try:
            while (answer := await self._attempt(task, arguments)) is None:
                task.gave_way, task.turn = True, asyncio.Future()
            return answer
        finally:
            hang_up.cancel()

    def are_warm(self) -> bool:
        return all(sandbox.is_warm() for sandbox in self._idle)

    def close(self) -> None:
        for sandbox in self._all:
            sandbox.close()

    async def _attempt(self, task: _Task, arguments: dict[str, Any]) -> str | None:
        """None if it was stopped."""
        self._waiting.append(task)
        try:
            self._give_turns()
            if not task.turn.done():
                either: list[asyncio.Future[Any]] = [task.turn, task.hang_up]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.hang_up.done():
                raise ClientDisconnect
            call = task.turn.result().call
            return await to_thread.run_sync(call, task.operation, arguments, partial(self._watch, task))
        except Interrupted as interruption:
            if not interruption.died:
                return None
            detail = "The process that did the work died, and nothing was kept. Try again, or tell the operator."
            raise EquipoiseError("unavailable", detail, status=503) from None
        finally:
            if task.turn.done():
                self._running.remove(task)
                self._idle.append(task.turn.result())
            else:
                self._waiting.remove(task)
            self._give_turns()

    def _give_turns(self) -> None:
        """To the owner who has the fewest running, and of those to who was served longest ago."""
        while self._idle and self._waiting:
            slow = self._slow_tasks()
            room_for_slow = len(slow.intersection(self._running)) < len(self._all) - 1
            running = Counter(task.owner for task in self._running)
            eligible = [task for task in self._waiting if room_for_slow or task not in slow]
            if not eligible:
                return
            task = min(eligible, key=lambda task: (running[task.owner], self._served_at.get(task.owner, 0)))
            sandbox = max(reversed(self._idle), key=Sandbox.is_warm)
            self._idle.remove(sandbox)
            self._waiting.remove(task)
            self._running.append(task)
            self._served_at[task.owner] = time.monotonic()
            task.turn.set_result(sandbox)

    def _slow_tasks(self) -> set[_Task]:
        """Once a task has had to give way, its owner's others of that kind count as slow until it ends."""
        tasks = self._waiting + self._running
        held_back = {(task.owner, task.operation) for task in tasks if task.gave_way}
        return {task for task in tasks if task.is_large or task.overran or (task.owner, task.operation) in held_back}

    def _watch(self, task: _Task, report: Report) -> bool:
        """On the task's own thread, which only reads the pool's lists."""
        if task.hang_up.done() and report.seconds > GRACE_SECONDS:
            return False
        if task.is_large or report.seconds < QUICK_SECONDS:
            return True
        if report.seconds > self._deadline:
            detail = (
                f"The request is small, but its work passed the limit of {self._deadline:g} seconds. "
                "Send fewer columns or analyses, or a file that is not compressed."
            )
            raise EquipoiseError("out_of_time", detail)
        task.overran = True
        slow, running = self._slow_tasks(), list(self._running)
        blocks_quick_work = not self._idle and slow.issuperset(running) and not slow.issuperset(list(self._waiting))
        return not (blocks_quick_work and task is [each for each in running if each.overran][-1])


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass

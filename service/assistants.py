"""The API process's pool of assistants."""

import asyncio
from contextlib import nullcontext
from typing import Any

from anyio import to_thread

from api_schemas.errors import EquipoiseError
from storage.settings import Settings
from worker.sandbox import Interrupted, Sandbox


class Assistants:
    def __init__(self, settings: Settings) -> None:
        self._all = [Sandbox("service.assistant", settings) for _ in range(settings.assistants)]
        self._idle = list(self._all)
        self._any = asyncio.Semaphore(len(self._all))
        # Slow work never takes the last one.
        self._slow = asyncio.Semaphore(len(self._all) - 1)

    async def call(self, operation: str, slow: bool = False, **arguments: Any) -> str:
        async with self._slow if slow else nullcontext(), self._any:
            sandbox = max(reversed(self._idle), key=Sandbox.is_warm)
            self._idle.remove(sandbox)
            try:
                return await to_thread.run_sync(sandbox.call, operation, arguments)
            except Interrupted:
                detail = (
                    "The work was cut short, and nothing was kept. Try again; if it recurs with one file, "
                    "that file may be damaged."
                )
                raise EquipoiseError("unavailable", detail, status=503) from None
            finally:
                self._idle.append(sandbox)

    def are_warm(self) -> bool:
        return all(sandbox.is_warm() for sandbox in self._idle)

    def close(self) -> None:
        for sandbox in self._all:
            sandbox.close()

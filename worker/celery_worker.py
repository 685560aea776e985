"""Cluster mode, the working side. Celery's threads only watch over sandboxes, which do the work."""

import os
import socket
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from celery import signals

from storage.database import DATABASE_OUTAGES, open_database
from storage.files import Files
from storage.queue import Queue
from storage.settings import Settings
from worker.broker import QUEUE, TASK, announcer, celery_app
from worker.broker_address import BrokerAddress
from worker.dispatch import Loop
from worker.logs import configure_logs, log
from worker.sandbox import TICK_SECONDS
from worker.slot import Slot, drain, start_slots


class Slots:
    """One for each of Celery's threads."""

    def __init__(self, settings: Settings, broker: BrokerAddress) -> None:
        self.all = start_slots(Queue(open_database(settings), settings), Files(settings), announcer(broker))
        self.idle: SimpleQueue[Slot] = SimpleQueue()
        self.tending = Loop("slots", self._replace_dead, 1)
        for slot in self.all:
            self._release(slot)

    def run_next(self) -> None:
        slot = self.idle.get()
        try:
            if not self.tending.stopping.is_set():
                slot.run_next()
        except DATABASE_OUTAGES as error:
            # The row still says queued or running, so the job comes back by itself.
            log.warning("database_unavailable", exception=type(error).__name__)
        finally:
            self._release(slot)

    def stop(self, **_: Any) -> None:
        self.tending.stop()
        drain(self.all)

    def _release(self, slot: Slot) -> None:
        """Only once it is warm. Until then its thread takes no message, which another worker may."""
        try:
            while not self.tending.stopping.is_set() and not slot.sandbox.is_warm(TICK_SECONDS):
                pass
        finally:
            self.idle.put(slot)

    def _replace_dead(self) -> None:
        with suppress(Empty):
            for _ in range(self.idle.qsize()):
                self._release(self.idle.get_nowait())


def work(settings: Settings, broker: BrokerAddress) -> None:
    configure_logs()
    app, slots = celery_app(broker), Slots(settings, broker)

    def task() -> None:
        slots.run_next()

    app.task(name=TASK)(task)
    signals.worker_ready.connect(lambda **_: log.info("worker_ready"), weak=False)
    signals.worker_shutting_down.connect(slots.stop, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    options = [
        "--pool=threads",
        f"--concurrency={settings.workers}",
        f"--queues={QUEUE}",
        f"--hostname={os.getpid()}@{socket.gethostname()}",
    ]
    app.start(["--quiet", "worker", "--without-gossip", "--without-mingle", "--without-heartbeat", *options])

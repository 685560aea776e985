"""Cluster mode, the working side. Celery's threads only watch over sandboxes, which do the work."""

import os
import socket
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Timer
from typing import Any

from celery import signals
from sqlalchemy.exc import SQLAlchemyError

from storage.database import open_database
from storage.files import Files
from storage.queue import Queue
from storage.settings import Settings
from worker.broker import QUEUES, TASK, announcer, celery_app
from worker.dispatch import Loop
from worker.logs import configure_logs, log
from worker.run_job import Slot, run_job
from worker.sandbox import TICK_SECONDS, Sandbox


class Slots:
    """One for each of Celery's threads."""

    def __init__(self, settings: Settings, broker_url: str) -> None:
        queue, files, announce = Queue(open_database(settings), settings), Files(settings), announcer(broker_url)
        self.drain_seconds = settings.drain_seconds
        self.all = [Slot(queue, files, Sandbox("worker.compute", settings), announce) for _ in range(settings.workers)]
        self.idle: SimpleQueue[Slot] = SimpleQueue()
        self.tending = Loop("slots", self._replace_dead, 1)
        for slot in self.all:
            self._release(slot)

    def run(self, job_id: str) -> None:
        slot = self.idle.get()
        try:
            if not self.tending.stopping.is_set():
                run_job(job_id, slot)
        except SQLAlchemyError as error:
            # The row still says queued or running, so the job comes back by itself.
            log.warning("database_unavailable", job_id=job_id, exception=type(error).__name__)
        finally:
            self._release(slot)

    def drain(self, **_: Any) -> None:
        """Let running jobs finish for a while, and hand back those that do not."""
        self.tending.stop()
        for slot in self.all:
            deadline = Timer(self.drain_seconds, slot.abandon.set)
            deadline.daemon = True
            deadline.start()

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


def work(settings: Settings, broker_url: str) -> None:
    configure_logs()
    app, slots = celery_app(broker_url), Slots(settings, broker_url)

    def task(job_id: str) -> None:
        slots.run(job_id)

    app.task(name=TASK)(task)
    signals.worker_ready.connect(lambda **_: log.info("worker_ready"), weak=False)
    signals.worker_shutting_down.connect(slots.drain, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    options = [
        "--pool=threads",
        f"--concurrency={settings.workers}",
        f"--queues={','.join(QUEUES.values())}",
        f"--hostname={os.getpid()}@{socket.gethostname()}",
    ]
    app.start(["--quiet", "worker", "--without-gossip", "--without-mingle", "--without-heartbeat", *options])

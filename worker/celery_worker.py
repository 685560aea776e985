"""Cluster mode, the working side. Each of Celery's child processes has one slot."""

import multiprocessing
import os
import socket
import threading
import time
from typing import Any

from celery import signals
from sqlalchemy.exc import SQLAlchemyError

from storage.database import open_database
from storage.files import Files
from storage.queue import Queue
from storage.settings import Settings
from worker.broker import QUEUES, TASK, announcer, celery_app
from worker.logs import configure_logs, log
from worker.run_job import Slot, run_job
from worker.sandbox import Sandbox


def work(settings: Settings, broker_url: str) -> None:
    configure_logs()
    app = celery_app(broker_url)
    slots: list[Slot] = []
    # When running jobs are handed back. Shared with the children, as only the parent hears SIGTERM.
    deadline = multiprocessing.RawValue("d", float("inf"))

    def watch(slot: Slot, parent: int) -> None:
        while os.getppid() == parent:
            if time.time() > deadline.value:
                slot.abandon.set()
            time.sleep(0.2)
        # A killed worker's children must not live on, unseen.
        os._exit(1)

    def open_slot(**_: Any) -> None:
        slot = Slot(
            Queue(open_database(settings), settings),
            Files(settings),
            Sandbox("worker.compute", settings),
            announcer(broker_url),
        )
        threading.Thread(target=watch, args=(slot, os.getppid()), daemon=True).start()
        while not slot.sandbox.is_warm(1):
            pass
        slots.append(slot)
        log.info("slot_ready")

    def begin_draining(**_: Any) -> None:
        deadline.value = time.time() + settings.drain_seconds

    def task(job_id: str) -> None:
        try:
            run_job(job_id, slots[0])
        except SQLAlchemyError as error:
            # The row still says queued or running, so the job comes back by itself.
            log.warning("database_unavailable", job_id=job_id, exception=type(error).__name__)

    app.task(name=TASK)(task)
    signals.worker_process_init.connect(open_slot, weak=False)
    signals.worker_shutting_down.connect(begin_draining, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    options = [
        f"--concurrency={settings.workers}",
        f"--queues={','.join(QUEUES.values())}",
        f"--hostname={os.getpid()}@{socket.gethostname()}",
    ]
    app.start(["--quiet", "worker", "--without-gossip", "--without-mingle", "--without-heartbeat", *options])

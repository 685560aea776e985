"""Cluster mode, the sending side: Celery messages on Redis, each with only a job's id."""

import time
from collections.abc import Callable
from contextlib import suppress

from celery import Celery
from redis import Redis, RedisError

from storage.queue import Queue
from worker.dispatch import Loop

TASK = "equipoise.run_job"
# Workers empty the first before the second, so that a small job does not wait behind a simulation.
QUEUES = {False: "equipoise.jobs", True: "equipoise.parts"}
CHANGES = "equipoise.changes"
TIMEOUTS = {"socket_timeout": 3, "socket_connect_timeout": 3}
# The broker holds only the head of the queue; the rest waits in the database.
WINDOW = 200
# A job that is still waiting so long after it was published, with no message to show for it, has lost that.
STRANDED_SECONDS = 5


def celery_app(broker_url: str) -> Celery:
    app = Celery("equipoise", broker=broker_url)
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        task_publish_retry=False,
        # The lease, not the broker, brings back a job whose worker died. Acknowledging late keeps a busy worker
        # from hoarding.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Acknowledgements stay in the worker. One that failed to reach Redis would hold its slot for good.
        broker_transport_options=TIMEOUTS | {"queue_order_strategy": "priority", "ack_emulation": False},
    )
    return app


def redis_client(broker_url: str) -> Redis:
    return Redis.from_url(broker_url, retry=None, **TIMEOUTS)


class Publisher:
    """Publishes from a thread of its own, so that a frozen broker holds up no request."""

    def __init__(self, queue: Queue, broker_url: str, on_change: Callable[[str], None]) -> None:
        self.queue, self.app, self.redis = queue, celery_app(broker_url), redis_client(broker_url)
        self.on_change = on_change
        self.searched = 0.0
        self.publishing = Loop("publisher", self._publish, 1)
        self.listening = Loop("listener", self._listen, 1)

    def _publish(self) -> None:
        look_for_lost = time.monotonic() - self.searched > STRANDED_SECONDS
        for parts, name in QUEUES.items():
            ids = self.queue.ready(
                parts, WINDOW, published_before=time.time() - STRANDED_SECONDS if look_for_lost else 0
            )
            if not ids:
                continue
            waiting = self.redis.llen(name)
            if look_for_lost:
                # Messages leave in order, so those that the broker still holds are for the newest.
                ids = ids[: max(len(self.queue.ready(parts, WINDOW)) - waiting, 0)]
            with self.app.producer_or_acquire() as producer:
                for job_id in (ids := ids[: max(WINDOW - waiting, 0)]):
                    self.app.send_task(TASK, [job_id], queue=name, producer=producer)
            self.queue.mark_published(ids)
        if look_for_lost:
            self.searched = time.monotonic()
            self.wake()

    def _listen(self) -> None:
        with self.redis.pubsub(ignore_subscribe_messages=True) as changes:
            changes.subscribe(CHANGES)
            while not self.publishing.stopping.is_set():
                if message := changes.get_message(timeout=1):
                    job_id, more_work = message["data"].decode().split()
                    self.on_change(job_id)
                    if more_work == "1":
                        self.wake()

    def wake(self) -> None:
        self.publishing.wake()

    def probe(self) -> bool:
        return bool(self.redis.ping())

    def close(self) -> None:
        self.listening.stop()
        self.publishing.stop(1)


def announcer(broker_url: str) -> Callable[[str, bool], None]:
    """Best effort: those who wait for a job also look at its row now and then."""
    redis = redis_client(broker_url)

    def announce(job_id: str, more_work: bool) -> None:
        with suppress(RedisError):
            redis.publish(CHANGES, f"{job_id} {int(more_work)}")

    return announce

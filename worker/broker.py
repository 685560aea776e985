"""Cluster mode, the sending side. A Celery message only asks a worker to run a job: the database says which."""

from collections.abc import Callable
from contextlib import suppress

from celery import Celery
from redis import RedisError

from storage.queue import Queue
from worker.broker_address import TIMEOUTS, BrokerAddress
from worker.dispatch import Loop

TASK = "equipoise.run_next_job"
QUEUE = "equipoise.work"
CHANGES = "equipoise.changes"
# The broker holds a message for each job that is ready, up to so many.
MAX_MESSAGES = 200


def celery_app(broker: BrokerAddress) -> Celery:
    app = Celery("equipoise", broker=broker.url)
    app.conf.update(
        broker_use_ssl=broker.tls,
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
        broker_transport_options=TIMEOUTS | {"ack_emulation": False},
    )
    return app


class Publisher:
    """Publishes from a thread of its own, so that a frozen broker holds up no request."""

    def __init__(self, queue: Queue, broker: BrokerAddress, on_change: Callable[[str], None]) -> None:
        self.queue, self.app, self.redis = queue, celery_app(broker), broker.client()
        self.on_change = on_change
        self.publishing = Loop("publisher", self._top_up, 1)
        self.listening = Loop("listener", self._listen, 1)

    def _top_up(self) -> None:
        """This also replaces messages that were lost. One too many finds no job, and does no harm."""
        if ready := self.queue.count_ready(MAX_MESSAGES):
            with self.app.producer_or_acquire() as producer:
                for _ in range(ready - self.redis.llen(QUEUE)):
                    self.app.send_task(TASK, queue=QUEUE, producer=producer)

    def _listen(self) -> None:
        with self.redis.pubsub(ignore_subscribe_messages=True) as changes:
            changes.subscribe(CHANGES)
            while not self.publishing.stopping.is_set():
                if message := changes.get_message(timeout=1):
                    self.on_change(message["data"].decode())
                    self.wake()

    def wake(self) -> None:
        self.publishing.wake()

    def probe(self) -> bool:
        return bool(self.redis.ping())

    def close(self) -> None:
        self.listening.stop()
        self.publishing.stop(1)


def announcer(broker: BrokerAddress) -> Callable[[str], None]:
    """Best effort: those who wait for a job also look at its row now and then."""
    redis = broker.client()

    def announce(job_id: str) -> None:
        with suppress(RedisError):
            redis.publish(CHANGES, job_id)

    return announce

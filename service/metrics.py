"""Prometheus metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Engine

from storage.statistics import job_statistics


@dataclass(eq=False)
class JobCollector(Collector):
    engine: Engine

    def collect(self) -> Iterator[Metric]:
        found = job_statistics(self.engine)
        yield GaugeMetricFamily("equipoise_queue_depth", "Jobs and parts of jobs that wait to run", found.queue_depth)
        yield GaugeMetricFamily(
            "equipoise_oldest_queued_seconds", "The age of the oldest of them", found.oldest_queued_seconds
        )
        for name, meaning, label, counts in (
            ("equipoise_jobs", "Stored jobs", "status", found.by_status),
            ("equipoise_job_failures", "Stored jobs that failed", "code", found.failures),
        ):
            family = GaugeMetricFamily(name, meaning, labels=[label])
            for value, count in counts.items():
                family.add_metric([value], count)
            yield family
        bounds = [*(f"{bound:g}" for bound in list(found.by_seconds)[:-1]), "+Inf"]
        buckets = list(zip(bounds, accumulate(found.by_seconds.values()), strict=True))
        yield HistogramMetricFamily(
            "equipoise_job_seconds", "From start to end, of every job that has ended", buckets, found.total_seconds
        )


def exposition(engine: Engine) -> bytes:
    registry = CollectorRegistry()
    registry.register(JobCollector(engine))
    ProcessCollector(registry=registry)
    return generate_latest(registry)

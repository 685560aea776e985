"""The service under faults and load, on loopback: python -m benchmarks.operation [faults] [load] [scaling]"""

import asyncio
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx

from benchmarks.pages import hardware, publish, table
from benchmarks.speed import settle
from tests.support.chaos import is_alive, run_chaos
from tests.support.data import QUESTION, linear
from tests.support.servers import Api, Site, eventually

LOGISTIC = QUESTION | {"method": "logistic"}
CLIENTS = 8


def faults() -> str:
    rows = []
    for mode in ("embedded", "cluster"):
        outcome = run_chaos(mode == "cluster", jobs=200, rounds=2)
        kills = ", ".join(f"{victim} x{count}" for victim, count in sorted(outcome.kills.items()))
        rows.append([mode, 200, kills, f"{outcome.longest_job_seconds:.0f}"])
    return table(
        [
            "Mode",
            "Jobs, all ended once with a calm run's result",
            "Killed with -9",
            "Longest from first start to end, s",
        ],
        rows,
    )


def jobs_per_second(api: Api, spec: dict[str, Any], count: int) -> float:
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        assert all(clients.map(lambda _: api.submit(spec).content.count(b'"status": "succeeded"'), range(count)))
    return count / (time.perf_counter() - began)


async def health_while_waiting(api: Api, job_id: str, waiters: int) -> list[float]:
    request = f"GET /v1/jobs/{job_id} HTTP/1.1\r\nHost: localhost\r\nPrefer: wait=60\r\n\r\n".encode()
    connections = [await asyncio.open_connection("127.0.0.1", httpx.URL(api.url).port) for _ in range(waiters)]
    for _, writer in connections:
        writer.write(request)
    await asyncio.sleep(2)
    seconds = []
    for _ in range(100):
        seconds.append(api.http.get("/healthz").elapsed.total_seconds())
        await asyncio.sleep(0.02)
    for _, writer in connections:
        writer.close()
    return seconds


def load() -> str:
    with Site() as site:
        api = site.api(threads=1).ready()
        spec = LOGISTIC | {"dataset_id": api.upload(linear(200))}

        def megabytes() -> str:
            return f"{sum(process.memory_info().rss for process in api.family()) / 2**20:,.0f}"

        jobs_per_second(api, spec, 500)
        early, rate, late = megabytes(), jobs_per_second(api, spec, 4_500), megabytes()

        job_id = api.submit(spec | {"method": "auto", "bootstrap": 10_000}, wait=0).json()["id"]
        health = asyncio.run(health_while_waiting(api, job_id, 500))
        sandboxes, began = api.sandboxes(), time.perf_counter()
        api.http.post(f"/v1/jobs/{job_id}/cancel")
        eventually(lambda: not all(map(is_alive, sandboxes)))
        rows = [
            ["Memory of all processes after 500 and after 5,000 jobs", f"{early} and {late} MB"],
            [f"Logistic jobs of 200 rows, from {CLIENTS} clients", f"{rate:.0f} a second"],
            [
                "`/healthz` while 500 clients wait for a running job",
                f"median {1000 * statistics.median(health):.1f} ms, slowest of 100 {1000 * max(health):.0f} ms",
            ],
            ["From cancelling that job to the end of its process", f"{time.perf_counter() - began:.1f} s"],
        ]
    return f"{table(['Embedded mode', 'Measured'], rows)}\n\nMeasured on {hardware()}."


def scaling() -> str:
    works = {"logistic": (LOGISTIC, 300), "auto": (QUESTION, 60)}
    rows = []
    for mode in ("embedded", "cluster"):
        rates = []
        for workers in (1, 2):
            with Site() as site:
                site.configure(threads=1, workers=workers)
                if mode == "cluster":
                    site.postgres(), site.redis()
                started = [site.api(), *(site.worker() for _ in range(workers * (mode == "cluster")))]
                api, *_ = [process.ready() for process in started]
                settle(api)
                source = {"dataset_id": api.upload(linear(2_000))}
                rates.append([jobs_per_second(api, spec | source, count) for spec, count in works.values()])
        rows += [
            [mode, f"`{work}`", f"{one:.1f}", f"{two:.1f}", f"**{two / one:.2f}**"]
            for work, one, two in zip(works, *rates, strict=True)
        ]
    return table(["Mode", "Jobs of 2,000 rows", "A second, one worker", "Two workers", "Ratio"], rows)


if __name__ == "__main__":
    for measure, page in ((faults, "deployment.md"), (load, "deployment.md"), (scaling, "benchmarks.md")):
        if measure.__name__ in sys.argv or not sys.argv[1:]:
            publish(page, measure.__name__, measure())

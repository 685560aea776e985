"""The service under faults and load, on loopback: python -m benchmarks.operation [faults] [shares] [load] [scaling]"""

import asyncio
import multiprocessing
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Barrier
from typing import Any

import httpx
import numpy as np

from api_schemas.spec import Spec
from benchmarks.pages import hardware, publish, table
from benchmarks.speed import PeakMemory, data_file, settle
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.analysis import analyse
from tests.support.chaos import GREEDY_JOBS, KEYS, is_alive, run_chaos
from tests.support.data import QUESTION, linear
from tests.support.servers import Api, Site, eventually

LOGISTIC = QUESTION | {"method": "logistic"}
CLIENTS = 8


def faults() -> str:
    rows = []
    for mode, cluster, postgres in (
        ("Embedded: SQLite, a folder", False, False),
        ("Embedded: PostgreSQL, a folder", False, True),
        ("Cluster: PostgreSQL, Redis, S3", True, True),
    ):
        outcome = run_chaos(cluster, postgres, jobs=200, rounds=2, outage_seconds=25)
        rows.append([mode, 200, ", ".join(sorted(outcome.faults)), f"{outcome.longest_job_seconds:.0f}"])
    heads = ["Mode", "Jobs, all ended once with a calm run's result", "Killed with -9, or out for 25 s; twice each"]
    return table([*heads, "Longest from first start to end, s"], rows)


def shares() -> str:
    rows = [[mode, *map(partial(seconds_behind, mode == "Cluster"), GREEDY_JOBS)] for mode in ("Embedded", "Cluster")]
    return table(["Two workers; slowest of five, s", "Behind eight bootstraps", "Behind eight jobs in one piece"], rows)


def seconds_behind(cluster: bool, greedy_job: tuple[str, dict[str, Any]]) -> str:
    """From upload to result, for a small job of another owner."""
    with Site() as site:
        site.configure(api_keys=KEYS)
        if cluster:
            site.postgres(), site.redis()
        started = [site.api("ann", workers=2), *(site.worker() for _ in range(2 * cluster))]
        api, *_ = [process.ready() for process in started]
        settle(api)
        route, spec = greedy_job
        for _ in range(8):
            api.as_owner("greedy").submit(spec, linear(), route, wait=0).raise_for_status()
        waits = []
        for _ in range(5):
            time.sleep(3)
            answer = api.submit(LOGISTIC, linear())
            assert answer.json()["status"] == "succeeded"
            waits.append(answer.elapsed.total_seconds())
    return f"{max(waits):.1f}"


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

        file, memory = data_file(site.folder, 3_000_000).read_bytes(), PeakMemory(api, "service.request_tasks")
        api.upload(file)
        reading = memory.stop()

        long = {"design": {"name": "keller"}, "replications": 2_000, "analyses": [{}]}
        simulation_id = api.submit(long, route="simulations", wait=0).json()["id"]
        eventually(lambda: api.job(simulation_id)["progress"]["fraction"])
        behind = [api.submit(spec).elapsed.total_seconds() for _ in range(20)]
        api.http.post(f"/v1/jobs/{simulation_id}/cancel")
        settle(api)

        job_id = api.submit(spec | {"method": "auto", "bootstrap": 10_000}, wait=0).json()["id"]
        health = asyncio.run(health_while_waiting(api, job_id, 500))
        sandboxes, began = api.sandboxes(), time.perf_counter()
        api.http.post(f"/v1/jobs/{job_id}/cancel")
        eventually(lambda: not all(map(is_alive, sandboxes)))
        rows = [
            ["Memory of all processes after 500 and after 5,000 jobs", f"{early} and {late} MB"],
            [f"Peak memory of the process that reads a CSV of {len(file) / 2**20:,.0f} MB", f"{reading:,.0f} MB"],
            [f"Logistic jobs of 200 rows, from {CLIENTS} clients", f"{rate:.0f} a second"],
            [
                "One such job, while a simulation of `auto` keeps every worker busy",
                f"median {statistics.median(behind):.1f} s, slowest of 20 {max(behind):.1f} s",
            ],
            [
                "`/healthz` while 500 clients wait for a running job",
                f"median {1000 * statistics.median(health):.1f} ms, slowest of 100 {1000 * max(health):.0f} ms",
            ],
            ["From cancelling that job to the end of its process", f"{time.perf_counter() - began:.1f} s"],
        ]
    return f"{table(['Embedded mode', 'Measured'], rows)}\n\nMeasured on {hardware()}."


def analyses_per_second(spec: dict[str, Any], ready: Barrier) -> float:
    frame, checked, done = linear(2_000), Spec(**spec), 0
    analyse(frame, checked, SERIAL)
    ready.wait()
    began = time.perf_counter()
    while time.perf_counter() < began + 5:
        analyse(frame, checked, SERIAL)
        done += 1
    return done / (time.perf_counter() - began)


def bare_rates(workers: int, works: list[dict[str, Any]]) -> list[float]:
    """What the machine allows: the same analyses in plain processes."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(workers) as pool:
        return [sum(pool.starmap(analyses_per_second, [(spec, manager.Barrier(workers))] * workers)) for spec in works]


def service_rates(mode: str, workers: int, works: list[dict[str, Any]]) -> list[float]:
    with Site() as site:
        site.configure(threads=1, workers=workers)
        if mode == "cluster":
            site.postgres(), site.redis()
        started = [site.api(), *(site.worker() for _ in range(workers * (mode == "cluster")))]
        api, *_ = [process.ready() for process in started]
        settle(api)
        source = {"dataset_id": api.upload(linear(2_000))}
        return [jobs_per_second(api, spec | source, 80 if spec["method"] == "auto" else 300) for spec in works]


def scaling() -> str:
    works = [LOGISTIC, QUESTION | {"method": "auto"}]
    modes = {mode: partial(service_rates, mode) for mode in ("embedded", "cluster")} | {"no service": bare_rates}
    rows = []
    for mode, rates in modes.items():
        turns = [[rates(workers, works) for workers in (1, 2)] for _ in range(3)]
        rows += [
            [mode, f"`{spec['method']}`", f"{one:.1f}", f"{two:.1f}", f"**{two / one:.2f}**"]
            for spec, one, two in zip(works, *np.median(turns, axis=0), strict=True)
        ]
    return table(["Mode", "Jobs of 2,000 rows", "A second, one worker", "Two workers", "Ratio"], rows)


if __name__ == "__main__":
    pages = dict.fromkeys((faults, shares, load), "deployment.md") | {scaling: "benchmarks.md"}
    for measure, page in pages.items():
        if measure.__name__ in sys.argv or not sys.argv[1:]:
            publish(page, measure.__name__, measure())

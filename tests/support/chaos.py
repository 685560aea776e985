"""Submitting jobs while processes are killed, storage goes away and an owner is greedy. Bounded, and on loopback."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime

import psutil

from tests.support.data import QUESTION, linear
from tests.support.servers import Site, eventually, paused

SPECS = [
    ("jobs", QUESTION | {"method": "logistic"}),
    ("jobs", QUESTION | {"method": "auto"}),
    ("jobs", QUESTION | {"method": "logistic", "bootstrap": 250}),
    ("comparisons", QUESTION | {"analyses": [{"method": "probit"}, {"method": "cart"}]}),
]
KEYS = "ann:ann,greedy:greedy"
# Neither ends soon. The first is run in parts, and the second in one piece.
GREEDY_JOBS = [
    ("jobs", QUESTION | {"bootstrap": 10_000}),
    ("comparisons", QUESTION | {"bootstrap": 10_000, "analyses": [{}]}),
]


@dataclass(frozen=True)
class Outcome:
    faults: Counter
    seconds: float
    longest_job_seconds: float  # from first start to end, interruptions included


def figures(job):
    result = job["result"]
    return [member["effect"] for member in result["members"]] if "members" in result else result["effect"]


def run_chaos(cluster, postgres, jobs, rounds, outage_seconds, **settings):
    """Every fault strikes `rounds` times. Asserts that each job ends once, with a calm run's result."""
    with Site() as site, ThreadPoolExecutor(1) as background:
        site.configure(threads=1, api_keys=KEYS, **settings)
        servers = {"PostgreSQL": site.postgres()} if postgres else {}
        servers |= {"Redis": site.redis(), "S3": site.s3()} if cluster else {}
        api = servers["API"] = site.api("ann", workers=2)
        workers = [site.worker() for _ in range(2 * cluster)]
        for process in (api, *workers):
            process.ready()
        frame, greedy = linear(), api.as_owner("greedy")
        calm = [figures(api.submit(spec, frame, route).json()) for route, spec in SPECS]
        hoard = {"dataset_id": greedy.upload(frame)}
        for route, spec in GREEDY_JOBS * 4:
            greedy.submit(spec | hoard, route=route, wait=0).raise_for_status()
        outages = {"files away": lambda: _down(servers["S3"]) if cluster else _moved(site.folder / "data/files")}
        outages |= {"PostgreSQL frozen": lambda: paused(servers["PostgreSQL"])} if postgres else {}
        victims = ["sandbox", *(name for name in servers if name != "S3"), *["worker"] * cluster, *outages] * rounds
        random.Random(0).shuffle(victims)
        accepted, began = [], time.monotonic()

        def submit(number):
            route, spec = SPECS[number % len(SPECS)]
            answer = api.submit(spec, frame, route, wait=0, headers={"Idempotency-Key": f"job-{number}"})
            assert answer.status_code in (202, 503), answer.text
            return answer.is_success and answer.json()["id"]

        def submit_some(count):
            for number in range(len(accepted), count):
                accepted.append(eventually(lambda number=number: submit(number)))

        def is_busy():
            listed = api.http.get("/v1/jobs", params={"limit": 200})
            return listed.is_success and any(job["status"] == "running" for job in listed.json()["items"])

        for turn, victim in enumerate(victims):
            batch = background.submit(submit_some, jobs * (turn + 1) // len(victims))
            eventually(lambda batch=batch: is_busy() or batch.done())
            host = workers[turn % 2] if cluster else api
            if victim in outages:
                with outages[victim]():
                    time.sleep(outage_seconds)
            elif victim == "sandbox":
                eventually(host.sandboxes)[0].kill()
            else:
                process = host if victim == "worker" else servers[victim]
                # Only the top process of Equipoise's own: the rest must notice, and go.
                family = process.kill(whole_family=victim == "PostgreSQL")
                eventually(lambda family=family: not any(map(is_alive, family)), 30)
                # Long enough for running jobs to end while it is away.
                time.sleep(1)
                process.start().ready()
            batch.result()

        ended = [eventually(lambda job_id=job_id: _ended(api, job_id), 300) for job_id in accepted]
        seconds = time.monotonic() - began
        assert [job["error"] for job in ended] == [None] * jobs
        assert [figures(job) for job in ended] == [calm[number % len(SPECS)] for number in range(jobs)]
        assert _count_jobs(api) == jobs + len(SPECS)
        assert [api.job(job_id) for job_id in accepted] == ended
        assert not any(job["finished_at"] for job in greedy.http.get("/v1/jobs").json()["items"])
        greedy.http.delete(f"/v1/datasets/{hoard['dataset_id']}")
        for worker in workers:
            _require_work(worker, api, frame)
        spans = [
            datetime.fromisoformat(job["finished_at"]) - datetime.fromisoformat(job["started_at"])
            for job in ended
            if job["kind"] == "analysis"
        ]
        return Outcome(Counter(victims), seconds, max(spans).total_seconds())


@contextmanager
def _down(server):
    server.kill()
    yield
    server.start().ready()


@contextmanager
def _moved(folder):
    away = folder.rename(folder.with_name("away"))
    yield
    away.rename(folder)


def _require_work(worker, api, frame):
    """A worker that had gone deaf would be hidden by the other's work."""
    before = worker.log.read_text().count("job_finished")
    eventually(lambda: api.result(SPECS[0][1], frame) and worker.log.read_text().count("job_finished") > before, 30)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _ended(api, job_id):
    job = api.job(job_id, wait=5)
    return job if job["finished_at"] else None


def _count_jobs(api):
    count, query = 0, {"limit": 200}
    while True:
        page = api.http.get("/v1/jobs", params=query).json()
        count, query["after"] = count + len(page["items"]), page["next"]
        if not page["next"]:
            return count

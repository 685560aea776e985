"""Processes die, servers freeze, and memory, time and disk run out."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.support.chaos import is_alive, run_chaos
from tests.support.data import QUESTION, linear
from tests.support.servers import as_csv, eventually

LOGISTIC = QUESTION | {"method": "logistic"}
# On these rows, one takes a few seconds and the other about a minute. Each is a job in one piece.
BRIEF, ENDLESS = (
    QUESTION | {"method": "gbm", "hyperparameters": {"trees": trees, "splits": 63, "learning_rate": 1e-4}}
    for trees in (2_000, 50_000)
)
ROWS = 20_000


def running(api, spec):
    job_id = api.submit(spec, linear(ROWS), wait=0).json()["id"]
    eventually(lambda: is_fitting(api, job_id))
    return job_id


def is_fitting(api, job_id):
    return api.job(job_id)["progress"]["stage"] == "score"


@pytest.mark.parametrize(("cluster", "jobs"), [(False, 12), (True, 24)], ids=["embedded", "cluster"])
def test_no_accepted_job_is_lost(cluster, jobs):
    run_chaos(cluster, cluster, jobs, rounds=1, outage_seconds=4, lease_seconds=6)


def test_a_job_that_runs_out_of_something_or_keeps_dying_harms_no_other(site):
    api = site.api(workers=1, job_seconds=5, job_memory_bytes=900 * 2**20, max_attempts=2).ready()
    assert api.submit(ENDLESS, linear(ROWS)).json()["error"]["code"] == "out_of_time"
    wide = LOGISTIC | {"covariates": ["x1", "cluster"], "categorical": ["cluster"]}
    assert (
        api.submit(wide, linear(300_000, cluster_size=700).select("z", "y", "x1", "cluster")).json()["error"]["code"]
        == "out_of_memory"
    )

    job_id = running(api, ENDLESS)
    api.sandboxes()[0].kill()
    eventually(lambda: api.job(job_id)["status"] == "queued")
    eventually(lambda: is_fitting(api, job_id))
    api.sandboxes()[0].kill()
    assert api.job(job_id, wait=60)["error"]["code"] == "worker_lost"

    job_id, (sandbox,) = running(api, ENDLESS), api.sandboxes()
    api.http.post(f"/v1/jobs/{job_id}/cancel")
    eventually(lambda: not is_alive(sandbox), 3)
    assert api.submit(LOGISTIC, linear()).json()["status"] == "succeeded"


def test_a_full_disk_is_a_clear_error_and_leaves_no_part_of_a_data_set(site):
    """On a small file system that only the server sees."""
    (site.folder / "data").mkdir()
    mounting = site.in_namespace('mount -t tmpfs -o size=16m none data; exec "$@"')
    api = site.api(wrapper=mounting, workers=1).ready()
    data = Path(f"/proc/{api.process.pid}/root{site.folder}/data")
    kept = api.upload(linear())

    def leave_free(size):
        (data / "ballast").write_bytes(b"")
        (data / "ballast").write_bytes(bytes(shutil.disk_usage(data).free - size))

    # No room for the body; room for it but not for the table; room for both but not for the row.
    large, small = as_csv(linear(20_000)), as_csv(linear(100))
    for free, file in ((len(large) // 2, large), (len(large) + 100_000, large), (36_000, small)):
        leave_free(free)
        answer = api.submit(LOGISTIC, file)
        assert (answer.status_code, answer.json()["code"]) == (507, "storage_full")
        assert [dataset["id"] for dataset in api.http.get("/v1/datasets").json()["items"]] == [kept]
        assert [path.name for path in (data / "files/datasets").iterdir()] == [kept]
        assert not list((data / "spool").iterdir())

    leave_free(6_000_000)
    job_id = running(api, BRIEF)
    leave_free(0)
    eventually(lambda: "operation_failed" in api.log.read_text().partition(job_id)[2])
    leave_free(100_000)
    assert api.job(job_id, wait=60)["error"]["code"] == "storage_full"

    leave_free(4_000_000)
    unwanted = api.upload(large)
    leave_free(0)
    assert api.http.delete(f"/v1/datasets/{unwanted}").status_code == 204
    assert api.result(LOGISTIC | {"dataset_id": kept})["effect"]


@pytest.mark.parametrize("cluster", [False, True], ids=["embedded", "cluster"])
def test_sigterm_finishes_short_jobs_and_hands_back_long_ones(site, cluster):
    site.configure(drain_seconds=15, workers=2, threads=1, lease_seconds=600)
    if cluster:
        site.redis()
    api = site.api()
    host = (site.worker(workers=2) if cluster else api).ready()
    api.ready()
    long, short = running(api, ENDLESS), running(api, BRIEF)
    family = host.family()
    host.signal(signal.SIGTERM)
    host.process.wait(60)
    eventually(lambda: not any(map(is_alive, family)), 10)
    if not cluster:
        api.start()
    assert eventually(lambda: api.job(short))["status"] == "succeeded"
    assert api.job(long)["status"] == "queued"


def test_with_a_frozen_broker_jobs_are_accepted_and_run_later(site):
    redis = site.redis()
    api, worker = site.api(), site.worker()
    api.ready(), worker.ready()
    redis.signal(signal.SIGSTOP)
    answers = [api.submit(LOGISTIC, linear(), wait=0, timeout=2.5) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [202] * 3
    ready = api.http.get("/readyz")
    assert (ready.status_code, ready.json()["checks"]["broker"], ready.json()["checks"]["database"]) == (
        503,
        False,
        True,
    )
    redis.signal(signal.SIGCONT)
    assert [api.job(answer.json()["id"], wait=90)["status"] for answer in answers] == ["succeeded"] * 3


def test_a_worker_carries_on_after_a_job_ends_during_an_outage(site):
    servers = site.redis(), site.postgres()
    api, worker = site.api(), site.worker()
    api.ready(), worker.ready()
    job_id = running(api, BRIEF)
    for server in servers:
        server.kill()
    eventually(lambda: list((site.folder / "data/files/jobs").glob("*/1/rows.parquet")))
    servers[1].start().ready()
    assert api.job(job_id, wait=60)["status"] == "succeeded"
    eventually(lambda: f'"job_id": "{job_id}", "part": null, "attempt": 1' in worker.log.read_text(), 10)
    servers[0].start().ready()
    assert api.submit(LOGISTIC, linear(), wait=60).json()["status"] == "succeeded"

    (idle,) = worker.sandboxes()
    idle.kill()
    eventually(lambda: set(worker.sandboxes()) - {idle}, 10)


def test_readiness_and_errors_when_storage_is_down(site):
    postgres, s3 = site.postgres(), site.s3()
    api = site.api(workers=1).ready()
    for server, check in ((s3, "files"), (postgres, "database")):
        server.kill()
        assert not api.http.get("/readyz").json()["checks"][check]
        assert api.submit(LOGISTIC, linear()).json()["code"] == "unavailable"
        assert api.http.get("/healthz").is_success
        server.start().ready()
        api.ready()
    assert api.http.get("/v1/datasets").json()["items"] == []
    assert api.submit(LOGISTIC, linear()).json()["status"] == "succeeded"

"""An outage delays a job and never fails it. With one attempt allowed, any that it spent would show."""

import io
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from storage import stores
from storage.files import Files, StorageOutage
from storage.settings import Settings
from tests.support.data import QUESTION, linear
from tests.support.servers import eventually, paused

LOGISTIC = QUESTION | {"method": "logistic"}
# A few seconds of work, in one piece.
BRIEF = LOGISTIC | {"analyses": [{"bootstrap": 1_500}]}


def submit_while_idle(api, count):
    """They stay queued, as the server has no worker yet."""
    spec = LOGISTIC | {"dataset_id": api.upload(linear())}
    return [api.submit(spec, wait=0).json()["id"] for _ in range(count)]


def waits_for_storage(api, job_id):
    return api.job(job_id)["progress"]["stage"] == "waiting for storage"


def test_jobs_wait_for_a_folder_that_is_away_and_fail_only_if_their_file_is_lost(site):
    site.configure(max_attempts=1).redis()
    api, worker, files = site.api(), site.worker(), site.folder / "data/files"
    api.ready(), worker.ready()
    with paused(worker):
        ids, (lost,), (damaged,) = (submit_while_idle(api, count) for count in (30, 1, 1))
        lost_file, damaged_file = (
            files / "datasets" / api.job(job_id)["dataset_id"] / "data.parquet" for job_id in (lost, damaged)
        )
        lost_file.unlink(), damaged_file.write_bytes(damaged_file.read_bytes()[:-50])
        away = files.rename(site.folder / "away")
    eventually(lambda: waits_for_storage(api, ids[-1]))
    # Neither an upload nor a new sandbox may write where the folder will be mounted again.
    assert api.submit(LOGISTIC, linear()).json()["code"] == "unavailable"
    assert not api.http.get("/readyz").json()["checks"]["files"] and not files.exists()
    away.rename(files)
    assert [api.job(job_id, wait=60)["status"] for job_id in ids] == ["succeeded"] * 30
    assert [api.job(job_id, wait=60)["error"]["code"] for job_id in (lost, damaged)] == ["file_lost"] * 2
    again = api.submit(LOGISTIC | {"dataset_id": api.job(lost)["dataset_id"]})
    assert (again.status_code, again.json()["code"]) == (410, "file_lost")


def test_jobs_wait_for_an_s3_that_refuses_reads_or_writes(site):
    site.configure(max_attempts=1).redis()
    relay = site.s3().relayed()
    api, worker = site.api(), site.worker()
    api.ready(), worker.ready()
    for method in (b"GET ", b"PUT "):
        with paused(worker):
            ids = submit_while_idle(api, 3)
            relay.refuses = method
        eventually(lambda ids=ids: waits_for_storage(api, ids[0]))
        relay.refuses = None
        assert [api.job(job_id, wait=60)["status"] for job_id in ids] == ["succeeded"] * 3
    relay.refuses = b"PUT "
    assert api.submit(LOGISTIC, linear()).json()["code"] == "unavailable"


def test_a_slow_link_is_waited_for_and_a_silent_one_is_not(site, monkeypatch):
    s3 = site.s3()
    relay = s3.relayed()
    for name, value in site.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(stores, "STALL", timedelta(seconds=1))
    files, frame = Files(Settings()), pl.DataFrame({"x": np.random.default_rng(0).random(800_000)})
    files.write("large", frame)
    # For longer than any default of the client's allows.
    relay.bytes_per_second = frame.estimated_size() / 32
    assert files.scan("large").collect().equals(frame)
    with paused(s3), pytest.raises(StorageOutage):
        files.scan("large")


def test_a_frozen_postgresql_hangs_no_request_fails_no_job_and_lets_the_api_stop(site):
    postgres = site.configure(max_attempts=1, lease_seconds=4, drain_seconds=1).postgres()
    api = site.api(workers=1).ready()
    job_id = api.submit(BRIEF, linear(), "comparisons", wait=0).json()["id"]
    eventually(lambda: api.job(job_id)["status"] == "running")
    with paused(postgres):
        assert api.http.get("/v1/jobs", timeout=40).json()["code"] == "unavailable"
    assert api.job(job_id, wait=60)["result"]["members"][0]["error"] is None

    job_id = api.submit(BRIEF, linear(), "comparisons", wait=0).json()["id"]
    eventually(lambda: api.job(job_id)["status"] == "running")
    with paused(postgres):
        api.signal(signal.SIGTERM)
        api.process.wait(45)


def test_a_frozen_sandbox_is_replaced(site):
    api = site.api(workers=1, lease_seconds=4).ready()
    job_id = api.submit(BRIEF, linear(), "comparisons", wait=0).json()["id"]
    eventually(lambda: api.job(job_id)["status"] == "running")
    api.sandboxes()[0].suspend()
    assert api.job(job_id, wait=90)["result"]["members"][0]["error"] is None

    # An idle one, and a request too long for its socket to hold.
    for sandbox in api.sandboxes("service.request_tasks"):
        sandbox.suspend()
    long = {"files": {"file": b"z\n1\n"}, "data": {"spec": " " * 2**20 + "{}"}, "timeout": 30}
    assert api.http.post("/v1/jobs", **long).json()["code"] == "unavailable"
    assert eventually(lambda: api.submit(LOGISTIC, linear()).json().get("result"))


def test_a_request_that_races_a_delete_is_answered_or_not_found(site):
    api = site.api(workers=1).ready()
    job = api.submit(LOGISTIC, linear()).json()
    assert pl.read_csv(io.BytesIO(api.http.get(f"/v1/jobs/{job['id']}/rows").content)).height == 400
    assistants = api.sandboxes("service.request_tasks")
    with ThreadPoolExecutor(2) as callers:
        for sandbox in assistants:
            sandbox.suspend()
        download = callers.submit(api.http.get, f"/v1/jobs/{job['id']}/rows")
        time.sleep(0.5)
        assert api.http.delete(f"/v1/datasets/{job['dataset_id']}").status_code == 204
        for sandbox in assistants:
            sandbox.resume()
        assert download.result().json()["code"] == "not_found"

        for delay in np.linspace(0, 0.02, 40):
            spec = LOGISTIC | {"dataset_id": api.upload(linear())}
            submission = callers.submit(api.submit, spec, wait=0)
            time.sleep(delay)
            api.http.delete(f"/v1/datasets/{spec['dataset_id']}")
            assert submission.result().status_code in (202, 404)

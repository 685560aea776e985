"""No owner, and no small request, can stop the others."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import numpy as np
import polars as pl
import psutil
import pytest

from tests.support.chaos import GREEDY_JOBS, KEYS, is_alive
from tests.support.data import QUESTION, linear
from tests.support.files import written
from tests.support.servers import Site, as_csv, eventually

LOGISTIC = QUESTION | {"method": "logistic"}


@pytest.fixture(scope="module")
def server():
    limits = {"idle_seconds": 3, "max_transfers": 20, "max_queued_jobs": 100, "small_request_seconds": 12}
    with Site() as site:
        yield site.api("ann", api_keys=KEYS, workers=1, assistants=2, **limits).ready()


def test_long_jobs_make_room_for_another_owners(site):
    """A cluster's turn is in the chaos run, which has the same greedy owner."""
    api = site.api("ann", workers=2, api_keys=KEYS, threads=1, max_attempts=1).ready()
    greedy = api.as_owner("greedy")
    for route, spec in GREEDY_JOBS:
        dataset_id = greedy.upload(linear())
        ids = [greedy.submit(spec | {"dataset_id": dataset_id}, route=route, wait=0).json()["id"] for _ in range(4)]
        eventually(lambda ids=ids: greedy.job(ids[1])["status"] == "running")
        assert api.submit(LOGISTIC, linear(), wait=60).json()["status"] == "succeeded"
        assert {greedy.job(job_id)["status"] for job_id in ids} <= {"queued", "running"}
        greedy.http.delete(f"/v1/datasets/{dataset_id}")


def test_fits_are_limited_and_parts_count_in_the_queue(server):
    frame = linear(900).with_columns(region=pl.int_range(900) % 30)
    endless = QUESTION | {"bootstrap": 10_000, "dataset_id": server.upload(frame)}
    assert server.submit(endless | {"subgroups": ["Region"]}).json()["code"] == "analysis_too_large"
    assert server.submit(endless | {"analyses": [{}] * 10}, route="comparisons").json()["code"] == "analysis_too_large"
    answers = [server.submit(endless, wait=0, headers={"Idempotency-Key": key}) for key in ("a", "b", "a")]
    assert [answer.status_code for answer in answers] == [202, 429, 202]
    assert server.as_owner("greedy").submit(LOGISTIC, linear()).json()["status"] == "succeeded"
    server.http.delete(f"/v1/datasets/{endless['dataset_id']}")


def wide(columns):
    names = [f"column_{number}x" for number in range(columns)]
    frame = pl.DataFrame(np.random.default_rng(0).random((12, columns)), names)
    return frame.with_columns(z=pl.int_range(12) % 2), names


def test_names_in_another_case_and_long_specs_are_dealt_with_in_time(server):
    frame, names = wide(2_400)
    spec = {"treatment": "z", "dataset_id": server.upload(frame), "analyses": [{}] * 50}
    shouted = server.submit(spec | {"covariates": [*map(str.upper, names), "absent"]}, route="comparisons")
    assert shouted.json()["code"] == "unknown_column"
    for count in (10_000, 1_000):
        long = spec | {"covariates": [f"{number:0400}" for number in range(count)]}
        assert server.submit(long, route="comparisons").json()["code"] == "too_large"


def ruinous(api):
    """A small request with much work: each of fifty members fails, but only once it has read 4,900 columns."""
    frame, names = wide(4_900)
    frame = frame.with_columns(pl.format("a{}", pl.int_range(12) % 3).alias(name) for name in names)
    return {
        "treatment": "z",
        "covariates": names,
        "dataset_id": api.upload(written(frame.write_parquet)),
        "analyses": [{}] * 50,
    }


def test_ruinous_requests_give_way_and_then_run_out_of_time(server):
    greedy = server.as_owner("greedy")
    spec, job = ruinous(greedy), server.submit(LOGISTIC, linear()).json()
    with ThreadPoolExecutor(2) as background:
        answers = [background.submit(greedy.submit, spec, route="comparisons") for _ in range(2)]
        time.sleep(2)
        assert server.http.get(f"/v1/jobs/{job['id']}/rows").is_success
        assert not any(answer.done() for answer in answers)
        assert [answer.result().json()["code"] for answer in answers] == ["out_of_time"] * 2


def test_work_stops_when_its_caller_hangs_up(server):
    spec, before = ruinous(server.ready()), server.sandboxes("service.request_tasks")
    with suppress(httpx.ReadTimeout):
        server.submit(spec, route="comparisons", timeout=2)
    eventually(lambda: not all(map(is_alive, before)), 5)


def test_a_large_upload_holds_up_no_small_download(server):
    job = server.ready().submit(LOGISTIC, linear()).json()
    records = linear(150_000).write_json().encode()
    with ThreadPoolExecutor(3) as background:
        uploads = [background.submit(server.upload, records) for _ in range(3)]
        eventually(lambda: any(upload.done() for upload in uploads))
        for output in ("rows", "plots/love.svg"):
            assert server.http.get(f"/v1/jobs/{job['id']}/{output}").is_success
        assert not all(upload.done() for upload in uploads)


def connect(server, stack, request):
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", server.http.base_url.port), timeout=30))
    connection.sendall(request.encode())
    return connection


def test_stalled_connections_are_capped_and_closed(server):
    head = "POST /v1/datasets HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer greedy\r\nContent-Length: 999\r\n\r\n"
    with ExitStack() as stack:
        uploads = [connect(server, stack, head + "z") for _ in range(30)]
        headless = [connect(server, stack, start) for start in ("", "POST /v1/data")]
        assert server.http.post("/v1/datasets", content=as_csv(linear())).status_code == 201
        answers = [connection.makefile("rb").read() for connection in uploads]
        assert sorted(json.loads(answer.partition(b"\r\n\r\n")[2])["code"] for answer in answers) == (
            ["too_many_transfers"] * 10 + ["upload_stalled"] * 20
        )
        assert [connection.recv(1) for connection in headless] == [b"", b""]
    assert server.as_owner("greedy").upload(linear())


def test_a_download_that_nobody_reads_is_dropped(server):
    job = server.submit(LOGISTIC, linear(400_000)).json()
    api = psutil.Process(server.process.pid)

    def holds_a_file():
        return any("/spool/" in str(path.readlink()) for path in server.descriptors())

    with ExitStack() as stack:
        connect(
            server, stack, f"GET /v1/jobs/{job['id']}/rows HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ann\r\n\r\n"
        )
        eventually(holds_a_file)
        eventually(lambda: not holds_a_file(), 15)
    assert len(set(api.rlimit(psutil.RLIMIT_NOFILE))) == 1

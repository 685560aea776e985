"""Keys, owners and limits."""

import json
import socket
import subprocess

import polars as pl
import pytest

from tests.support.data import QUESTION, mixed
from tests.support.servers import EQUIPOISE, Site

LOGISTIC = QUESTION | {"method": "logistic"}
KEYS = "ann:ann-secret,bob:bob-secret"


@pytest.fixture(scope="module")
def shared():
    with Site() as site:
        yield site.api("ann-secret", api_keys=KEYS, workers=1, max_upload_bytes=200_000, max_queued_jobs=2).ready()


def status_before_any_body(api, headers):
    with socket.create_connection(("127.0.0.1", api.http.base_url.port), timeout=30) as connection:
        connection.sendall(
            f"POST /v1/datasets HTTP/1.1\r\nHost: x\r\nContent-Length: 999999999\r\n{headers}\r\n".encode()
        )
        return int(connection.recv(100).split()[1])


def test_every_data_route_needs_a_key_and_hides_what_is_anothers(shared):
    job = shared.submit(LOGISTIC, mixed()).json()
    ids = {"job_id": job["id"], "dataset_id": job["dataset_id"], "name": "love"}
    nobody, stranger, bob = shared.client(), shared.client("ann-secre"), shared.client("bob-secret")
    for path, operations in nobody.get("/openapi.json").json()["paths"].items():
        for method in operations if path.startswith("/v1/") and path != "/v1/methods" else ():
            assert [client.request(method, path.format(**ids)).status_code for client in (nobody, stranger)] == [
                401,
                401,
            ]
            if "{" in path:
                assert bob.request(method, path.format(**ids)).status_code == 404
    assert bob.post("/v1/jobs", json=LOGISTIC | {"dataset_id": job["dataset_id"]}).status_code == 404
    assert bob.get("/v1/jobs").json()["items"] == bob.get("/v1/datasets").json()["items"] == []
    assert shared.job(job["id"]) == job


def test_keys_and_sizes_are_checked_before_the_body(shared):
    assert status_before_any_body(shared, "") == 401
    assert status_before_any_body(shared, "Authorization: Bearer ann-secret\r\n") == 413
    assert shared.http.post("/v1/datasets", content=iter([b"1,2\n" * 30_000] * 2)).status_code == 413


def test_idempotency_keys_are_per_owner(shared):
    upload = {"content": b"a,b\n1,2\n", "headers": {"Idempotency-Key": "same"}}
    bob = shared.client("bob-secret")
    ours, theirs = (client.post("/v1/datasets", **upload).json()["id"] for client in (shared.http, bob))
    assert ours != theirs and bob.delete(f"/v1/datasets/{theirs}").status_code == 204


def test_a_full_queue_answers_429(shared):
    spec = QUESTION | {"bootstrap": 10_000, "dataset_id": shared.upload(mixed())}
    answers = [shared.submit(spec, wait=0) for _ in range(4)]
    assert (answers[0].status_code, answers[-1].status_code, answers[-1].json()["code"]) == (202, 429, "queue_full")
    assert int(answers[-1].headers["retry-after"]) > 0
    shared.http.delete(f"/v1/datasets/{spec['dataset_id']}")
    assert shared.submit(LOGISTIC, mixed()).json()["status"] == "succeeded"


def test_logs_are_json_with_ids_and_without_cells_or_keys(shared):
    frame = mixed().with_columns(
        x1=pl.when(pl.int_range(400) == 3).then(pl.lit("private-cell")).otherwise(pl.col("x1").cast(str))
    )
    assert "private-cell" in shared.submit(LOGISTIC, frame).text
    answer = shared.submit(LOGISTIC, mixed(), headers={"X-Request-Id": "trace-1"})
    shared.http.get("/v1/jobs?after=private-cell")
    text = shared.log.read_text()
    assert "private-cell" not in text and "secret" not in text
    lines = [json.loads(line) for line in text.splitlines()]
    assert any(line.get("request_id") == "trace-1" and line.get("job_id") == answer.json()["id"] for line in lines)


def test_data_outlive_a_restart_and_a_new_key_and_rates_are_limited(site):
    first = site.api("old", api_keys="ann:old", workers=1).ready()
    job = first.submit(LOGISTIC, mixed()).json()
    first.kill()
    second = site.api("new", api_keys="ann:new", workers=1, max_submissions_per_minute=2).ready()
    assert second.job(job["id"]) == job
    assert second.client("old").get("/v1/jobs").status_code == 401
    assert 429 in [second.http.post("/v1/datasets", content=b"a,b\n1,2\n").status_code for _ in range(6)]
    assert (site.folder / "data").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "keys", "words"),
    [
        (["serve", "--host", "0.0.0.0"], "", "EQUIPOISE_API_KEYS"),
        (["serve"], "top-secret", "owner:key"),
        (["worker"], "", "BROKER_URL"),
    ],
)
def test_unsafe_or_incomplete_settings_do_not_start(site, arguments, keys, words):
    done = subprocess.run(
        [EQUIPOISE, *arguments],
        env=site.configure(api_keys=keys).environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 2 and words in done.stderr and "top-secret" not in done.stderr

"""The HTTP contract, against real servers in both modes."""

import asyncio
import gzip
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import httpx
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from api_schemas.job import Job
from api_schemas.simulation import SimulationSpec
from equipoise import estimate
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.simulation.parts import split_into_parts
from equipoise.studies.simulation.performance import run_part, summarise_simulation
from tests.support.data import QUESTION, linear, mixed
from tests.support.matchit import CASES
from tests.support.servers import as_csv, eventually

LOGISTIC = QUESTION | {"method": "logistic"}
ENDLESS = QUESTION | {"method": "auto", "bootstrap": 10_000}


def problem(answer):
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == answer.status_code
    return answer.status_code, answer.json()["code"]


@pytest.mark.parametrize("name", CASES)
def test_matchits_numbers_over_http(api, name):
    case = CASES[name]
    case.check(api.result(case.spec, case.frame()))


def test_the_life_of_a_job(api):
    frame = mixed()
    accepted = api.submit(LOGISTIC, frame, wait=0)
    assert accepted.status_code == 202
    job = Job.model_validate(
        api.http.get(accepted.headers["location"], headers={"Prefer": "respond-async, wait=60"}).json()
    )
    assert (job.status, job.progress.fraction, job.spec.strata) == ("succeeded", 1, "auto")
    assert job.created_at <= job.started_at <= job.finished_at
    assert job.result.provenance.data_sha256 == sha256(as_csv(frame)).hexdigest()
    in_python = estimate(frame, **LOGISTIC)
    assert job.result.effect == in_python.effect

    path = f"/v1/jobs/{job.id}"
    assert api.http.get(f"{path}/rows").text == in_python.table().write_csv()
    assert pl.read_parquet(io.BytesIO(api.http.get(f"{path}/rows?format=parquet").content))["weight"].equals(
        in_python.table()["weight"]
    )
    assert pl.read_csv(api.http.get(f"{path}/balance").content).height == len(job.result.balance.covariates)
    assert "Verdict" in api.http.get(f"{path}/report").text
    assert api.http.get(f"{path}/plots/love.svg").headers["content-type"] == "image/svg+xml"
    assert problem(api.http.get(f"{path}/plots/tuning.svg")) == (404, "no_such_plot")
    assert problem(api.http.get(f"{path}/pairs")) == (404, "no_such_table")
    assert api.http.post(f"{path}/cancel").json()["status"] == "succeeded"
    assert api.http.delete(path).status_code == 204
    assert problem(api.http.get(path)) == (404, "not_found")
    assert api.http.get(f"/v1/datasets/{job.dataset_id}").json()["rows"] == 400


def test_every_way_of_sending_data_gives_one_answer(embedded):
    frame = mixed()
    european = frame.write_csv(separator=";", decimal_comma=True, null_value="-").encode("utf-16")
    uploaded = embedded.http.post("/v1/datasets?na_values=-", content=gzip.compress(european))
    assert uploaded.status_code == 201
    assert uploaded.json()["columns"][1] == {
        "name": "x2",
        "type": "number",
        "missing": 0,
        "distinct": 2,
        "distinct_is_estimate": False,
        "levels": ["0", "1"],
    }
    form = {"files": {"file": european, "spec": json.dumps(LOGISTIC)}, "data": {"na_values": "NA,-"}}
    answers = [
        embedded.submit(LOGISTIC, frame),
        embedded.submit(LOGISTIC | {"records": frame.to_dicts()}),
        embedded.submit(LOGISTIC | {"dataset_id": uploaded.json()["id"]}),
        embedded.http.post("/v1/jobs", headers={"Prefer": "wait=60"}, **form),
    ]
    assert [answer.status_code for answer in answers] == [200] * 4
    assert len({answer.json()["result"]["effect"]["estimate"] for answer in answers}) == 1


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ({"content": b"{"}, (422, "invalid_json")),
        ({"content": b"\xff\xfe\xfa"}, (422, "invalid_json")),
        ({"content": b"[" * 100_000}, (413, "too_large")),
        ({"content": json.dumps(LOGISTIC | {"alpha": float("nan")})}, (422, "invalid_spec")),
        ({"content": json.dumps(LOGISTIC | {"treatment": "\ud800", "\udc00": 1})}, (422, "invalid_spec")),
        ({"json": LOGISTIC}, (422, "invalid_data_source")),
        ({"json": LOGISTIC | {"dataset_id": "0" * 32}}, (404, "not_found")),
        ({"json": LOGISTIC | {"records": [{"z": 1}]}}, (422, "unknown_column")),
        ({"json": LOGISTIC | {"dataset_id": "0" * 32}, "params": {"sheet": "a"}}, (422, "option_does_not_apply")),
        ({"json": LOGISTIC, "params": {"wait": 5}}, (422, "invalid_request")),
        ({"files": {"file": b"z\n1"}}, (422, "invalid_form")),
        ({"files": {"file": b"z\n1"}, "data": {"spec": json.dumps(LOGISTIC), "strata": "5"}}, (422, "invalid_request")),
        ({"files": {"file": b""}, "data": {"spec": json.dumps(LOGISTIC)}}, (422, "empty_file")),
        (
            {
                "content": b"--b\r\nContent-Disposition: form-data; name=file\r\n\r\nz",
                "headers": {"Content-Type": "multipart/form-data; boundary=b"},
            },
            (400, "invalid_form"),
        ),
    ],
    ids=lambda value: value[1] if isinstance(value, tuple) else "",
)
def test_bad_requests_are_refused_and_leave_nothing(embedded, request_, expected):
    before = [embedded.http.get(f"/v1/{kind}?limit=1").json() for kind in ("datasets", "jobs")]
    assert problem(embedded.http.post("/v1/jobs", **request_)) == expected
    assert [embedded.http.get(f"/v1/{kind}?limit=1").json() for kind in ("datasets", "jobs")] == before


def test_what_shows_at_submission_is_refused_there_and_the_rest_fails_the_job(embedded):
    dataset_id = embedded.upload(linear().with_columns(z=pl.col("x1") + pl.col("x2") > 0))
    misspelt = embedded.submit(LOGISTIC | {"cluster": "clustre", "dataset_id": dataset_id}).json()
    assert (misspelt["field"], misspelt["status"]) == ("cluster", 422) and "Did you mean 'cluster'" in misspelt[
        "detail"
    ]
    job = embedded.submit(QUESTION | {"dataset_id": dataset_id}).json()
    assert (job["status"], job["result"], job["error"]["code"]) == ("failed", None, "no_overlap")
    assert problem(embedded.http.get(f"/v1/jobs/{job['id']}/rows")) == (409, "no_result")
    metrics = {family.name: family for family in text_string_to_metric_families(embedded.http.get("/metrics").text)}
    assert {"code": "no_overlap"} in [sample.labels for sample in metrics["equipoise_job_failures"].samples]
    assert metrics["equipoise_job_seconds"].samples[-1].value > 0


def test_names_in_downloads_cannot_run_as_formulas(embedded):
    frame = mixed().rename({"x1": "=1+1"}).with_columns(pl.col("x3").replace("low", "@SUM(A1)"))
    job = embedded.submit(LOGISTIC | {"covariates": ["=1+1", "x3"]}, frame).json()
    table = pl.read_csv(embedded.http.get(f"/v1/jobs/{job['id']}/balance").content)
    assert (table["name"][0], table["level"][1]) == ("'=1+1", "'@SUM(A1)")


def test_paging(embedded):
    dataset_id = embedded.upload(linear())
    ids = [embedded.submit(LOGISTIC | {"dataset_id": dataset_id}).json()["id"] for _ in range(3)]
    first = embedded.http.get("/v1/jobs", params={"dataset_id": dataset_id, "limit": 2}).json()
    second = embedded.http.get("/v1/jobs", params={"dataset_id": dataset_id, "limit": 2, "after": first["next"]}).json()
    assert ([job["id"] for job in first["items"] + second["items"]], second["next"]) == (ids[::-1], None)


def test_a_comparison_ranks_by_balance_and_survives_a_member(api):
    analyses = [{"method": "cart"}, {"label": "broken", "trim": [0.99, 1]}, {"adjustment": "entropy_balancing"}, {}]
    job = api.submit(LOGISTIC | {"strata": 3, "analyses": analyses}, linear(), "comparisons").json()
    members = job["result"]["members"]
    assert [member["rank"] for member in members] == [1, 2, 3, None]
    assert sorted(members[:3], key=lambda member: member["asamd"]["overall"]["after"]) == members[:3]
    assert (members[3]["label"], members[3]["error"]["code"]) == ("broken", "nobody_to_compare")
    plain = next(member for member in members if member["analysis"] == 3)
    assert plain["effect"]["estimate"] == estimate(linear(), **LOGISTIC, strata=3).effect.estimate
    assert job["result"]["disagreement"]["highest"] == max(member["effect"]["estimate"] for member in members[:3])
    assert "broken" in api.http.get(f"/v1/jobs/{job['id']}/report").text


def test_a_simulation_gives_the_same_numbers_on_any_workers(api):
    fields = {
        "design": {"name": "godfrey_2"},
        "n": 100,
        "replications": 12,
        "analyses": [{"method": "cart"}, {"method": "logistic"}],
    }
    spec = SimulationSpec(**fields, vary={"parameter": "strength", "values": [1, 2]})
    job = api.submit(spec.model_dump(), route="simulations").json()
    assert (
        job["result"]
        == summarise_simulation(spec, [run_part(spec, part, SERIAL) for part in split_into_parts(spec)]).model_dump()
    )
    assert "<svg" in api.http.get(f"/v1/jobs/{job['id']}/report").text


def test_a_bootstrap_in_parts_gives_the_numbers_of_one_in_a_piece(cluster):
    spec = LOGISTIC | {"bootstrap": 150, "subgroups": ["site", "x3"], "cluster": "cluster"}
    job_id = cluster.submit(spec, mixed(), wait=0).json()["id"]
    assert cluster.job(job_id, wait=120)["result"] | {"provenance": None} == json.loads(
        estimate(mixed(), **spec).model_dump_json()
    ) | {"provenance": None}
    assert cluster.http.get(f"/v1/jobs/{job_id}/rows").text.count("\n") == 401
    # It fails as soon as the analysis itself does, and not after its draws.
    hopeless = cluster.submit(ENDLESS, linear().with_columns(z=pl.col("x1") + pl.col("x2") > 0), wait=60).json()
    assert hopeless["error"]["code"] == "no_overlap"


def test_headers_as_the_standards_allow_them(embedded):
    body = gzip.compress(json.dumps(LOGISTIC | {"records": linear().to_dicts()}).encode())
    prefer = [("Prefer", 'respond-async; note=", wait=1"'), ("Prefer", "wait=60")]
    answer = embedded.http.post("/v1/jobs", content=body, headers=[*prefer, ("Content-Encoding", "gzip")])
    assert (answer.json()["status"], answer.headers["preference-applied"]) == ("succeeded", "wait=60")
    unknown = embedded.http.post("/v1/jobs", content=body, headers={"Content-Encoding": "br"})
    assert problem(unknown) == (415, "unsupported_encoding")
    allowed = [embedded.http.put(path).headers["allow"] for path in ("/v1/jobs", answer.headers["location"], "/")]
    assert allowed == ["GET, POST", "DELETE, GET", "GET, HEAD"]


def test_a_file_of_many_blocks_arrives_whole_and_in_order(embedded):
    frame = linear(60_000).with_columns(site="site " + (pl.int_range(pl.len()) // 7_000).cast(pl.String))
    file = as_csv(frame)
    pieces = (file[start : start + 999] for start in range(0, len(file), 999))
    for body in ({"files": {"file": file}}, {"content": pieces}):
        stored = embedded.http.post("/v1/datasets", **body).json()
        assert (stored["rows"], stored["sha256"]) == (60_000, sha256(file).hexdigest())
    spec = LOGISTIC | {"covariates": ["x1", "site"]}
    found = embedded.result(spec | {"dataset_id": stored["id"]})
    assert found["effect"]["estimate"] == estimate(frame, **spec).effect.estimate


def test_a_small_job_overtakes_a_long_simulation(api):
    long = api.submit(
        {"design": {"name": "keller"}, "replications": 2_000, "analyses": [{}]}, route="simulations", wait=0
    ).json()
    eventually(lambda: api.job(long["id"])["progress"]["fraction"] > 0)
    assert api.submit(LOGISTIC, linear(), wait=30).json()["status"] == "succeeded"
    assert api.job(long["id"])["status"] == "running"
    assert api.http.post(f"/v1/jobs/{long['id']}/cancel").json()["status"] == "cancelled"
    assert "\nequipoise_queue_depth 0.0" in api.http.get("/metrics").text


def test_an_idempotency_key_makes_one_job_of_simultaneous_requests(api):
    frame, key = linear(), {"Idempotency-Key": "together"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: api.submit(LOGISTIC, frame, headers=key).json(), range(6)))
    assert len({(job["id"], job["dataset_id"]) for job in answers}) == 1
    assert problem(api.submit(LOGISTIC | {"strata": 3}, frame, headers=key)) == (422, "idempotency_key_reused")
    assert len({api.http.post("/v1/datasets", content=as_csv(frame), headers=key).json()["id"] for _ in range(2)}) == 1


def test_waiting_clients_hold_no_thread_and_all_hear_of_a_cancellation(api):
    job_id = api.submit(ENDLESS, linear(), wait=0).json()["id"]

    async def crowd():
        async with httpx.AsyncClient(base_url=api.url, timeout=120, trust_env=False, limits=httpx.Limits()) as client:
            # Far more than there are threads or connections.
            waiters = [
                asyncio.create_task(client.get(f"/v1/jobs/{job_id}", headers={"Prefer": "wait=100"}))
                for _ in range(120)
            ]
            await asyncio.sleep(1)
            assert (await client.get("/v1/jobs")).is_success and not any(waiter.done() for waiter in waiters)
            await client.post(f"/v1/jobs/{job_id}/cancel")
            return {answer.json()["status"] for answer in await asyncio.gather(*waiters)}

    began = time.monotonic()
    assert asyncio.run(crowd()) == {"cancelled"}
    assert time.monotonic() - began < 90


def test_hosts_share_nothing_but_the_servers_and_deletion_reaches_s3(cluster):
    dataset_id = cluster.upload(linear())
    job = cluster.other.submit(LOGISTIC | {"dataset_id": dataset_id, "adjustment": "nearest_matching"}).json()
    assert cluster.http.get(f"/v1/jobs/{job['id']}/pairs").text.startswith("row,match,share,distance\n1,")

    def stored():
        return sorted(
            path.name for path in cluster.bucket.rglob("*.parquet") if dataset_id in str(path) or job["id"] in str(path)
        )

    assert stored() == ["data.parquet", "pairs.parquet", "rows.parquet"]
    assert cluster.other.http.delete(f"/v1/datasets/{dataset_id}").status_code == 204
    assert stored() == []
    assert cluster.http.get(f"/v1/jobs/{job['id']}").status_code == 404


def test_the_examples_in_the_api_reference_work(embedded):
    document, tried = embedded.http.get("/openapi.json").json(), 0
    for path, operations in document["paths"].items():
        for media_type, body in operations.get("post", {}).get("requestBody", {}).get("content", {}).items():
            if example := body.get("example"):
                content = example if isinstance(example, str) else json.dumps(example)
                answer = embedded.http.post(
                    path, content=content, headers={"Content-Type": media_type, "Prefer": "wait=60"}
                )
                assert answer.status_code in (200, 201) and not answer.json().get("error")
                tried += 1
    assert tried == 4
    methods = {method["name"]: method for method in embedded.http.get("/v1/methods").json()["methods"]}
    assert methods["gbm"]["hyperparameters"]["learning_rate"]["maximum"] == 1


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "example.com"}, "foreign_host"),
        ({"Host": "127.0.0.1.example.com"}, "foreign_host"),
        ({"Origin": "http://localhost:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
    ],
)
def test_without_keys_foreign_pages_are_turned_away(embedded, headers, code):
    assert problem(embedded.http.get("/v1/datasets", headers=headers)) == (403, code)

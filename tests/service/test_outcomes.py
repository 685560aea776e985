"""Several outcomes, ids and the analysed rows over HTTP."""

import io
import uuid
from datetime import date, timedelta

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from equipoise import estimate
from tests.support.data import QUESTION, several
from tests.support.files import written

LOGISTIC = {"treatment": "z", "covariates": QUESTION["covariates"], "method": "logistic"}
SPEC = LOGISTIC | {"outcomes": ["y", {"column": "status", "value": "dead"}, "spend"]}


def download(api, job, name):
    return pl.read_parquet(api.http.get(f"/v1/jobs/{job['id']}/{name}?format=parquet").raise_for_status().content)


def test_effects_in_the_result_the_report_the_plot_and_the_table(embedded):
    spec = SPEC | {"bootstrap": 130, "subgroups": ["site"]}
    job = embedded.submit(spec, several()).json()
    expected = estimate(several(), **spec)
    assert job["result"]["effects"] == expected.model_dump(mode="json")["effects"]
    assert download(embedded, job, "effects").equals(expected.table("effects"))
    report, forest = (embedded.http.get(f"/v1/jobs/{job['id']}/{name}").text for name in ("report", "plots/forest.svg"))
    assert "Adjusted p" in report and "status = dead" in forest
    assert "site = north" in embedded.http.get(f"/v1/jobs/{job['id']}/plots/subgroups.svg").text


def test_imputation_winsorising_and_a_column_that_only_the_verdict_reads(embedded):
    frame = several().with_columns(days=pl.int_range(400) * (2 - (pl.col("status") == "dead").cast(int)))
    outcomes = [{"column": "status", "value": "dead"}, {"column": "spend", "winsorise": [0.01, 0.99]}]
    spec = LOGISTIC | {"outcomes": outcomes, "missing": "impute", "imputations": 4}
    job = embedded.submit(spec, frame).json()
    assert job["result"]["effects"] == estimate(frame, **spec).model_dump(mode="json")["effects"]
    assert "'days'" in job["result"]["verdict"]["reasons"][-1]["message"]
    assert "Each of 4 imputations" in embedded.http.get(f"/v1/jobs/{job['id']}/report").text


def test_a_comparison_has_every_members_effects(embedded):
    job = embedded.submit(SPEC | {"analyses": [{}, {"adjustment": "weighting"}]}, several(), "comparisons").json()
    for member in job["result"]["members"]:
        assert [each["se"] for each in member["effects"]] == [
            each.se for each in estimate(several(), **member["spec"]).effects
        ]
    assert embedded.http.get(f"/v1/jobs/{job['id']}/report").text.count("status = dead") == 2


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([2**63 - 1 - row for row in range(400)]),
        pa.array([2**64 - 1 - row for row in range(400)], pa.uint64()),
        pa.array([uuid.UUID(int=row) for row in range(400)]),
        pa.array([None, None, "NA", " a", *(f"{row:04}" for row in range(396))]),
    ],
    ids=lambda ids: str(ids.type),
)
def test_ids_come_back_unchanged(embedded, ids):
    file = written(lambda to: pq.write_table(several().to_arrow().append_column("Who", ids), to))
    job = embedded.submit(
        SPEC | {"id_column": "who", "adjustment": "nearest_matching", "trim": [0.2, 0.8]}, file
    ).json()
    rows, pairs, data = (download(embedded, job, name) for name in ("rows", "pairs", "data"))
    assert rows["id"].to_list() == [str(each) if isinstance(each, uuid.UUID) else each for each in ids.to_pylist()]
    assert pairs["match_id"].equals(rows["id"][pairs["match"] - 1]) and pairs["id"].equals(rows["id"][pairs["row"] - 1])
    assert data["Who"].equals(rows.filter(pl.col("excluded").is_null())["id"]) and len(data) < 400


def test_a_repeated_id_needs_a_cluster(embedded):
    refusal = embedded.submit(SPEC | {"id_column": "cluster"}, several()).json()
    assert (
        refusal["code"] == "repeated_id"
        and "again in row 2" in refusal["detail"]
        and "set `cluster`" in refusal["detail"]
    )
    assert embedded.result(SPEC | {"id_column": "cluster", "cluster": "cluster"}, several())


def test_the_data_keep_their_own_columns_and_stay_text_in_a_spreadsheet(embedded):
    frame = several().with_columns(
        pl.lit("=1+1").cast(pl.Categorical).alias("@note"),
        pl.lit("a").alias("^.*$"),
        nested=pl.concat_list("x2"),
        day=date(2020, 1, 2),
        wait=timedelta(days=1),
        blob=b"=",
        blobs=pl.concat_list(pl.lit(b"\xff")),
    )
    job = embedded.submit(SPEC, written(frame.write_parquet)).json()
    data = download(embedded, job, "data")
    assert data.columns == [*frame.columns, "row", "treated", "score", "set", "equipoise_weight"]
    assert data.rows() == estimate(frame, **SPEC).table("data").rows()
    assert [row[: frame.width] for row in data.rows()] == frame.rows()
    first = pl.read_csv(io.BytesIO(embedded.http.get(f"/v1/jobs/{job['id']}/data").content)).row(0, named=True)
    assert (first["'@note"], first["nested"], first["day"], first["wait"]) == (
        "'=1+1",
        f"[{frame['x2'][0]}]",
        "2020-01-02",
        "1d",
    )

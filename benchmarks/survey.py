"""Every feature's time on data of four shapes, to find what is slow: python -m benchmarks.survey

With any of the words uploads, jobs, outcomes and local, only those are timed, and the docs are left as they are.
"""

import gzip
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import polars as pl
import pyreadstat

from benchmarks.designs.case import invented
from benchmarks.designs.development import counts
from benchmarks.pages import publish, table
from benchmarks.speed import settle
from equipoise import estimate
from tests.support.servers import EQUIPOISE, Api, Site
from worker.compute import warm_up

Timings = Iterator[tuple[str, Callable[[], object]]]
LOGISTIC = {"method": "logistic"}
ANALYSES = {
    **{
        f"`{method}`": {"method": method}
        for method in ("auto", "logistic", "probit", "cart", "bagged_cart", "random_forest", "gbm", "neural_net", "svm")
    },
    **{
        f"`{name}`": LOGISTIC | {"adjustment": name}
        for name in ("full_matching", "nearest_matching", "weighting", "entropy_balancing")
    },
    "`logistic`, linear outcome model": LOGISTIC | {"outcome_model": "linear"},
    "`logistic`, 20 bootstrap draws": LOGISTIC | {"bootstrap": 20},
}
# What each output needs of its job.
OUTPUTS = {
    **dict.fromkeys(
        (
            *("rows", "rows?format=parquet", "data", "strata", "balance", "stratum_tests", "coefficients"),
            *(f"plots/{name}.svg" for name in ("love", "overlap", "strata", "distribution")),
            "report",
        ),
        "`logistic`",
    ),
    "pairs": "`nearest_matching`",
    "plots/tuning.svg": "`cart`",
}


def shapes() -> dict[str, pl.DataFrame]:
    random = np.random.default_rng(0)

    def base(rows: int) -> pl.DataFrame:
        return invented(counts, rows).data(0)[0]

    levels = {
        f"c{number}": "level " + pl.Series(random.integers(size, size=10_000)).cast(str)
        for number, size in enumerate((100, 50, 20, 10, 5, 5))
    }
    return {
        "Small: 500 x 10": base(500),
        "Tall: 200,000 x 10": base(200_000),
        "Wide: 5,000 x 310": base(5_000).hstack(pl.DataFrame(random.standard_normal((5_000, 300)).round(3))),
        "190 levels: 10,000 x 16": base(10_000).with_columns(**levels),
    }


def seconds(work: Callable[[], object]) -> str:
    began = time.perf_counter()
    work()
    return f"{time.perf_counter() - began:.2f}"


def write_workbook(frame: pl.DataFrame, path: Path) -> None:
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in (frame.columns, *frame.iter_rows()):
        sheet.append(row)
    workbook.save(path)


def uploads(api: Api, frame: pl.DataFrame, path: Path) -> Timings:
    writers = {
        "CSV": frame.write_csv,
        "CSV with decimal commas": partial(frame.write_csv, separator=";", decimal_comma=True),
        "CSV with NA": partial(frame.with_columns(frame[:, 0].scatter(9, None)).write_csv, null_value="NA"),
        "gzipped CSV": lambda to: to.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
        "Parquet": frame.write_parquet,
        "Arrow": frame.write_ipc,
        "JSON": frame.write_json,
        "JSON Lines": frame.write_ndjson,
        "Excel": partial(write_workbook, frame),
        "Stata": partial(pyreadstat.write_dta, frame.to_pandas()),
        "SPSS": partial(pyreadstat.write_sav, frame.to_pandas()),
        "SAS transport": partial(pyreadstat.write_xport, frame.to_pandas()),
    }
    for name, write in writers.items():
        write(path)
        yield f"Upload {name}", partial(api.upload, path.read_bytes())


def outcomes(api: Api, frame: pl.DataFrame, question: dict[str, Any]) -> Timings:
    random, names = np.random.default_rng(0), [f"y{number}" for number in range(8)]
    more = frame.with_columns((pl.col("y") + random.normal(size=len(frame))).alias(name) for name in names)
    spec = question | {"dataset_id": api.upload(more), "method": "gbm", "outcome": None}
    yield "Job, `gbm`, eight outcomes", partial(api.result, spec | {"outcomes": names})
    yield "The same as eight jobs", lambda: [api.result(spec | {"outcome": name}) for name in names]


def jobs(api: Api, question: dict[str, Any]) -> Timings:
    ids = {}

    def run(name: str) -> None:
        job = api.submit(question | ANALYSES[name], wait=800).json()
        assert job["status"] == "succeeded", job
        ids[name] = job["id"]

    def get(output: str) -> None:
        api.http.get(f"/v1/jobs/{ids[OUTPUTS[output]]}/{output}").raise_for_status()

    yield from ((f"Job, {name}", partial(run, name)) for name in ANALYSES)
    three = {"analyses": [LOGISTIC, {"method": "probit"}, ANALYSES["`weighting`"]]}
    yield "Comparison of three regressions", partial(api.result, question | three, route="comparisons")
    yield from ((f"GET `{output}`", partial(get, output)) for output in OUTPUTS)


def without_a_server(frame: pl.DataFrame, question: dict[str, Any], path: Path) -> Timings:
    frame.write_csv(path)
    command = [EQUIPOISE, "estimate", path, "--treatment=z", "--outcome=y"]
    command.append(f"--covariates={','.join(question['covariates'])}")
    for options in ("--method=logistic", "--method=auto", "--method=cart", "--method=logistic --report=report.html"):
        run = partial(subprocess.run, [*command, *options.split()], check=True, capture_output=True, cwd=path.parent)
        yield f"Command line, `{options}`", run
    for method in ("logistic", "auto", "cart"):
        yield f"Python, `{method}`", partial(estimate, frame.to_pandas(), method=method, **question)
    yield "Python, `report()`", estimate(frame, **question | LOGISTIC).report


def survey(api: Api, frame: pl.DataFrame, path: Path, words: list[str]) -> dict[str, str]:
    question = {"treatment": "z", "outcome": "y", "covariates": frame.drop("z", "y").columns}
    groups = {
        "uploads": uploads(api, frame, path),
        "jobs": jobs(api, question | {"dataset_id": api.upload(frame)}),
        "outcomes": outcomes(api, frame, question),
        "local": without_a_server(frame, question, path),
    }
    found = {}
    for name, work in chain.from_iterable(groups[word] for word in words or groups):
        settle(api)
        found[name] = seconds(work)
    return found


if __name__ == "__main__":
    warm_up()
    estimate(shapes()["Small: 500 x 10"], treatment="z", covariates=["x1"]).report()
    with Site() as site:
        server = site.api(workers=1).ready()
        columns = {
            name: survey(server, frame, site.folder / "upload", sys.argv[1:]) for name, frame in shapes().items()
        }
    rows = [[work, *(column[work] for column in columns.values())] for work in next(iter(columns.values()))]
    figures = table(["Seconds", *columns], rows)
    print(figures) if sys.argv[1:] else publish("benchmarks.md", "survey", figures)

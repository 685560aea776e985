"""Every feature's time on data of four shapes, to find what is slow: python -m benchmarks.survey"""

import gzip
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyreadstat

from benchmarks.designs import counts, invented
from benchmarks.pages import publish, table
from benchmarks.speed import settle
from equipoise import estimate
from tests.support.servers import EQUIPOISE, Api, Site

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


def survey(api: Api, frame: pl.DataFrame, folder: Path) -> dict[str, str]:
    question: dict[str, Any] = {
        "treatment": "z",
        "outcome": "y",
        "covariates": [name for name in frame.columns if name not in "zy"],
    }
    path, found = folder / "upload", {}
    writers = {
        "CSV": frame.write_csv,
        "gzipped CSV": lambda to: to.write_bytes(gzip.compress(frame.write_csv().encode(), 1)),
        "Parquet": frame.write_parquet,
        "JSON": frame.write_json,
        "Stata": partial(pyreadstat.write_dta, frame.to_pandas()),
    }
    for name, write in writers.items():
        write(path)
        found[f"Upload {name}"] = seconds(lambda: api.upload(path.read_bytes()))
    stored = question | {"dataset_id": api.upload(frame)}
    for name, options in ANALYSES.items():
        found[f"Job, {name}"] = seconds(partial(api.result, stored | options))
    job_id = api.submit(stored | LOGISTIC).json()["id"]
    for output in ("rows", "plots/love.svg", "report"):
        found[f"GET `{output}`"] = seconds(partial(api.http.get, f"/v1/jobs/{job_id}/{output}"))
    frame.write_csv(path)
    command = [
        EQUIPOISE,
        "estimate",
        path,
        "--treatment=z",
        "--outcome=y",
        f"--covariates={','.join(question['covariates'])}",
        "--method=logistic",
    ]
    found["Command line, `logistic`"] = seconds(partial(subprocess.run, command, check=True, capture_output=True))
    in_pandas = partial(estimate, frame.to_pandas(), **question | LOGISTIC)
    in_pandas()
    return found | {"Python, `logistic`": seconds(in_pandas)}


if __name__ == "__main__":
    with Site() as site:
        server = site.api(workers=1).ready()
        settle(server)
        columns = {name: survey(server, frame, site.folder) for name, frame in shapes().items()}
    rows = [[work, *(column[work] for column in columns.values())] for work in next(iter(columns.values()))]
    publish("benchmarks.md", "survey", table(["Seconds", *columns], rows))

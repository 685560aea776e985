"""Equipoise through HTTP beside its peers, in turn on the same files: python -m benchmarks.speed [WORD ...]

With words, only the races whose names hold one are run, and the docs are left as they are.
"""

import json
import statistics
import subprocess
import sys
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import polars as pl
import psutil

from api_schemas.limits import Limits
from api_schemas.simulation import Keller
from api_schemas.spec import Spec
from benchmarks.pages import hardware, publish, table
from benchmarks.peers import peer
from equipoise.data.cohort import make_cohort
from equipoise.design.estimands import POPULATIONS
from equipoise.diagnostics.differences import standardised_differences
from equipoise.plan import Plan
from equipoise.runtime.threads import ONE_THREAD
from equipoise.studies.simulation.designs import draw
from equipoise.study import read_study
from tests.support.servers import Api, Process, Site

DESIGN = Keller(name="keller", scenario="BB")
QUESTION = {"treatment": "z", "outcome": "y", "covariates": DESIGN.covariate_names()}
STRATA = {"method": "logistic", "strata": 5}
FULL = {"method": "logistic", "adjustment": "full_matching"}
NEAREST = {"method": "logistic", "adjustment": "nearest_matching", "estimand": "att", "replace": False, "caliper": 0.2}
UNTUNED = {"tuning": "none", "strata": 5}
# The defaults of R's randomForest, which MatchIt uses.
FULLY_GROWN = {"method": "random_forest", "hyperparameters": {"trees": 500, "min_split": 2, "min_leaf": 1}}
PEER_NAMES = {
    "dowhy": "DoWhy",
    "doubleml": "DoubleML",
    "bart": "dbarts",
    "twang": "twang",
    "exact_svm": "scikit-learn",
    "matchit_full": "MatchIt, optmatch",
}


@dataclass(frozen=True)
class Race:
    name: str
    rows: int
    options: dict[str, Any]
    peer: str | None = None


RACES = [
    Race("Logistic, 5 strata", 2_000, STRATA, "matchit_strata"),
    Race("Logistic, 5 strata", 100_000, STRATA, "matchit_strata"),
    Race("Logistic, 5 strata", 100_000, STRATA, "dowhy"),
    Race("Logistic, 5 strata", 1_000_000, STRATA, "matchit_strata"),
    Race("Logistic, 5 strata", 1_000_000, STRATA, "dowhy"),
    Race("Full matching", 5_000, FULL, "matchit_full"),
    Race("Full matching", 1_000_000, FULL),
    Race("Nearest matching", 100_000, NEAREST, "matchit_nearest"),
    Race("Balance-tuned GBM", 2_000, {"method": "gbm", "adjustment": "weighting"}, "twang"),
    Race("Random forest", 20_000, UNTUNED | {"method": "random_forest"}, "matchit_forest"),
    Race("Random forest, R's settings", 20_000, UNTUNED | FULLY_GROWN, "matchit_forest"),
    Race("Network", 20_000, UNTUNED | {"method": "neural_net"}, "matchit_network"),
    Race("SVM", 20_000, UNTUNED | {"method": "svm"}, "exact_svm"),
    Race("auto", 2_000, {}, "doubleml"),
    Race("auto", 2_000, {}, "bart"),
    Race("auto", 100_000, {}, "doubleml"),
    Race("auto", 1_000_000, {}),
    Race("Logistic, tall", 10_000_000, STRATA),
]


def data_file(folder: Path, rows: int) -> Path:
    path = folder / f"{rows}.csv"
    if not path.exists():
        draw(DESIGN, rows, np.random.default_rng(rows)).write_csv(path, float_precision=5)
    return path


def through_http(api: Api, file: Path, spec: dict[str, Any]) -> dict[str, Any]:
    """By curl, from before the first byte is sent until the last of the finished job is in."""
    command = [
        "curl",
        "-sS",
        "--noproxy",
        "*",
        "-w",
        "\n%{time_total}",
        "-H",
        "Prefer: wait=3000",
        f"{api.url}/v1/jobs",
    ]
    answer = subprocess.run(
        [*command, "-F", f"file=@{file}", "--form-string", f"spec={json.dumps(spec)}"], capture_output=True, check=True
    )
    body, _, seconds = answer.stdout.rpartition(b"\n")
    job = json.loads(body)
    assert job["status"] == "succeeded", job
    api.http.delete(f"/v1/datasets/{job['dataset_id']}")
    return {"seconds": float(seconds), "result": job["result"]}


class PeakMemory:
    """The most that any worker, or assistant, holds from when this is made."""

    def __init__(self, server: Process, module: str = "worker.compute") -> None:
        self.folders = [Path(f"/proc/{sandbox.pid}") for sandbox in server.sandboxes(module)]
        for folder in self.folders:
            (folder / "clear_refs").write_text("5")
        self.megabytes = 0.0
        self.watching = True
        self.thread = Thread(target=self._watch)
        self.thread.start()

    def _watch(self) -> None:
        """A worker that has grown is replaced after its job, so its mark must be read while it lives."""
        while self.watching:
            time.sleep(0.05)
            for folder in self.folders:
                with suppress(OSError, IndexError):
                    self.megabytes = max(
                        self.megabytes, int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
                    )

    def stop(self) -> float:
        self.watching = False
        self.thread.join()
        return self.megabytes


def peer_asamd(file: Path, weights: list[float], estimand: str) -> float | None:
    """The peer's balance by our own measure."""
    spec = Spec(**QUESTION)
    study = read_study(pl.read_csv(file), spec, Limits())[0]
    cohort = make_cohort(study.columns, Plan.of(spec, Limits()).cohort, ONE_THREAD)
    differences = standardised_differences(cohort.sample, np.array(weights)[cohort.rows], POPULATIONS[estimand])
    return differences.asamd().overall.after


def run_race(race: Race, site: Site) -> list[object]:
    file, spec = data_file(site.folder, race.rows), QUESTION | race.options
    with Site() as own, peer(race.peer) if race.peer else nullcontext() as run_peer:
        if run_peer:
            run_peer(data_file(site.folder, 500))
        api = own.api().ready()
        settle(api)
        memory, ours, theirs = PeakMemory(api), [], []
        began = time.monotonic()
        # Turn about, as often as 20 seconds allow; ours, being short, at least three times.
        while len(ours) < 15 and (len(ours) < 3 or time.monotonic() < began + 20):
            if run_peer and (not theirs or time.monotonic() < began + 20):
                theirs.append(run_peer(file))
            ours.append(through_http(api, file, spec))
            settle(api)
        megabytes = memory.stop()
    result, seconds = ours[0]["result"], statistics.median(run["seconds"] for run in ours)
    row = [race.name, f"{race.rows:,}", f"{seconds:.3g}"]
    figures = [
        f"{megabytes:,.0f}",
        f"{result['effect']['estimate']:.3f}",
        f"{result['balance']['asamd']['overall']['after']:.3f}",
    ]
    if not theirs:
        return [*row, "", "", "", *figures]
    their_seconds, last = statistics.median(run["seconds"] for run in theirs), theirs[-1]
    asamd = last.get("weights") and peer_asamd(file, last["weights"], spec.get("estimand", "ate"))
    their_figures = [f"{last['megabytes']:,.0f}", f"{last['estimate']:.3f}", f"{asamd:.3f}" if asamd else "none"]
    ratio = f"**{their_seconds / seconds:.{1 if their_seconds < 100 * seconds else 0}f}**"
    return [
        *row,
        PEER_NAMES.get(race.peer, "MatchIt"),
        f"{their_seconds:.3g}",
        ratio,
        *map(" / ".join, zip(figures, their_figures, strict=True)),
    ]


def settle(api: Api) -> None:
    """Wait until the server's processes are idle, as they are once warm."""
    while True:
        family = api.family()
        with suppress(psutil.Error):
            before = sum(sum(member.cpu_times()[:2]) for member in family)
            time.sleep(0.15)
            if sum(sum(member.cpu_times()[:2]) for member in family) - before < 0.03:
                return


if __name__ == "__main__":
    heads = ["Work", "Rows", "Ours, s", "Peer", "Its s", "Ratio", "Peak MB", "Estimate", "ASAMD"]
    rows = []
    with Site() as shared:
        for each in RACES:
            if not sys.argv[1:] or any(word in f"{each.name} {each.rows} {each.peer}" for word in sys.argv[1:]):
                rows.append(run_race(each, shared))
                print(*rows[-1], sep=" | ", flush=True)
    if not sys.argv[1:]:
        publish("benchmarks.md", "speed", f"{table(heads, rows)}\n\nMeasured on {hardware()}.")

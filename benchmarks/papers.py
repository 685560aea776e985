"""The two papers' simulation studies: python -m benchmarks.papers"""

import multiprocessing
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import sem

from api_schemas.methods import TUNABLE
from api_schemas.simulation import Keller
from api_schemas.spec import Spec
from benchmarks.pages import DOCS, publish, table
from equipoise.numerics.arrays import Floats
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.analysis import analyse
from equipoise.studies.simulation.designs import draw
from tests.support.servers import Api, Site

KELLER_DRAWS = 200
GODFREY_DRAWS = {100: 50, 10_000: 15}
# Table 1 of Keller, Kim and Steiner (2013): absolute percent bias, and MSE times 100.
PUBLISHED = {
    "logistic": ((0.1, 0.63), (1.5, 1.26), (12.8, 0.63), (145.3, 34.57)),
    "neural_net": ((2.4, 0.77), (3.8, 1.27), (3.1, 0.75), (5.6, 1.16)),
    "svm": ((6.6, 0.89), (7.4, 1.52), (6.8, 0.98), (28.2, 2.53)),
}
GODFREY_METHODS = ("logistic", "cart", "random_forest", "gbm", "neural_net")
STUDIES = {
    "1, n = 100": ("godfrey_1", 100, "effect", [1, 5]),
    "1, n = 10,000": ("godfrey_1", 10_000, "effect", [1, 5]),
    "2": ("godfrey_2", 100, "strength", [0.05, 5, 10]),
    "3a": ("godfrey_3a", 100, "interaction", [0, 1, 2, 5]),
    "3b": ("godfrey_3b", 100, "confounding", [0.05, 2, 5]),
}


def simulate(api: Api, **spec: Any) -> dict[str, Any]:
    job = api.submit(spec, route="simulations", wait=0).raise_for_status().json()
    while job["status"] in ("queued", "running"):
        job = api.job(job["id"], wait=600)
    return job


def keller_draw(selection: str, method: str, tuning: str | None, number: int) -> list[float]:
    """The error under each outcome, and the three ASAMDs. The design never sees the outcome, so one serves both."""
    designs = [Keller(name="keller", scenario=selection + outcome) for outcome in "AB"]
    frames = [draw(design, 2_000, np.random.default_rng([0, number])) for design in designs]
    spec = Spec(
        treatment="z", covariates=designs[0].covariate_names(), method=method, tuning=tuning, adjustment="full_matching"
    )
    analysis = analyse(frames[0], spec, SERIAL)
    weights, z = analysis.tables["rows"]["weight"].to_numpy(), frames[0]["z"].to_numpy()
    contrast = weights * (z / (weights @ z) - (1 - z) / (weights @ (1 - z)))
    asamd = analysis.result.balance.asamd
    errors = [contrast @ frame["y"].to_numpy() - designs[0].effect for frame in frames]
    return [*errors, asamd.main.after, asamd.squares.after, asamd.interactions.after]


def keller(pool: Any) -> None:
    def run(selection: str, method: str, tuning: str | None = None) -> Floats:
        return np.array(pool.map(partial(keller_draw, selection, method, tuning), range(KELLER_DRAWS), 1)).T

    def cell(errors: Floats) -> str:
        bias, mse = 100 * errors / abs(Keller(name="keller").effect), 100 * errors**2
        return f"{abs(bias.mean()):.1f} ± {sem(bias):.1f}, {mse.mean():.2f} ± {sem(mse):.2f}"

    rows, tuning_rows = [], []
    for method, figures in PUBLISHED.items():
        linear, curved = run("A", method), run("B", method)
        rows += [
            [f"`{method}`", *map(cell, (*linear[:2], *curved[:2]))],
            ["*the paper*", *(f"*{b}, {m}*" for b, m in figures)],
        ]
        others = ("prediction", "none") if method in TUNABLE else ()
        for how, found in (
            {"balance" if others else "": curved} | {how: run("B", method, how) for how in others}
        ).items():
            tuning_rows.append([f"`{method}`", how, cell(found[1]), *(f"{asamd.mean():.3f}" for asamd in found[2:])])
    heading = "Absolute bias %, MSE x 100"
    publish("papers.md", "keller", table([heading, "AA", "AB", "BA", "BB"], rows))
    publish(
        "papers.md", "tuning", table(["Method", "Tuning", heading, "ASAMD: main", "Squares", "Products"], tuning_rows)
    )


def godfrey(api: Api) -> None:
    analyses = [{"label": method, "method": method, "strata": 5, "tuning": "none"} for method in GODFREY_METHODS]
    rows = []
    for study, (name, n, parameter, values) in STUDIES.items():
        vary = {"parameter": parameter, "values": values}
        job = simulate(api, design={"name": name}, n=n, replications=GODFREY_DRAWS[n], analyses=analyses, vary=vary)
        (DOCS / "images" / f"{name}_{n}.svg").write_bytes(api.http.get(f"/v1/jobs/{job['id']}/plots/bias.svg").content)
        last = job["result"]["performance"][-len(analyses) :]
        rows.append(
            [
                study,
                f"{parameter} = {values[-1]}",
                *(f"{one['bias']['value']:.2f} ± {one['bias']['mc_error']:.2f}" for one in last),
            ]
        )
    publish("papers.md", "godfrey", table(["Study", "Bias at", *(f"`{method}`" for method in GODFREY_METHODS)], rows))


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as workers:
        keller(workers)
    with Site() as site:
        godfrey(site.api(threads=1).ready())

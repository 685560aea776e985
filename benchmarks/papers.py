"""The two papers' simulation studies, as jobs of a local service: python -m benchmarks.papers"""

from typing import Any

from benchmarks.pages import DOCS, publish, table
from tests.support.servers import Api, Site

KELLER_DRAWS, GODFREY_DRAWS = 200, 50
SCENARIOS = ("AA", "AB", "BA", "BB")
# Table 1 of Keller, Kim and Steiner (2013): absolute percent bias, and MSE times 100.
PUBLISHED = {
    "logistic": ((0.1, 0.63), (1.5, 1.26), (12.8, 0.63), (145.3, 34.57)),
    "neural_net": ((2.4, 0.77), (3.8, 1.27), (3.1, 0.75), (5.6, 1.16)),
    "svm": ((6.6, 0.89), (7.4, 1.52), (6.8, 0.98), (28.2, 2.53)),
}
GODFREY_METHODS = ("logistic", "cart", "random_forest", "gbm", "neural_net")
STUDIES = {
    "1, n = 100": ("godfrey_1", 100, "effect", [1, 3, 5]),
    "1, n = 10,000": ("godfrey_1", 10_000, "effect", [1, 5]),
    "2": ("godfrey_2", 100, "strength", [0.05, 2, 5, 10]),
    "3a": ("godfrey_3a", 100, "interaction", [0, 0.5, 1, 2, 5]),
    "3b": ("godfrey_3b", 100, "confounding", [0.05, 1, 3, 5]),
}


def simulate(api: Api, **spec: Any) -> dict[str, Any]:
    job = api.submit(spec, route="simulations", wait=0).raise_for_status().json()
    while job["status"] in ("queued", "running"):
        job = api.job(job["id"], wait=600)
    return job


def keller(api: Api) -> None:
    def run(scenario: str, method: str, **more: str) -> dict[str, Any]:
        analysis = {"method": method, "adjustment": "full_matching", **more}
        job = simulate(
            api, design={"name": "keller", "scenario": scenario}, replications=KELLER_DRAWS, analyses=[analysis]
        )
        return job["result"]["performance"][0]

    def cell(found: dict[str, Any]) -> str:
        bias, mse = found["percent_bias"], found["mse"]
        return (
            f"{abs(bias['value']):.1f} ± {bias['mc_error']:.1f}, {100 * mse['value']:.2f} ± {100 * mse['mc_error']:.2f}"
        )

    rows, tuning_rows = [], []
    for method, figures in PUBLISHED.items():
        found = {scenario: run(scenario, method) for scenario in SCENARIOS[::-1]}
        rows += [
            [f"`{method}`", *(cell(found[scenario]) for scenario in SCENARIOS)],
            ["*the paper*", *(f"*{b}, {m}*" for b, m in figures)],
        ]
        variants = (
            {"": found["BB"]}
            if method == "logistic"
            else {"balance": found["BB"]} | {how: run("BB", method, tuning=how) for how in ("prediction", "none")}
        )
        for how, one in variants.items():
            tuning_rows.append(
                [
                    f"`{method}`",
                    how,
                    cell(one),
                    *(f"{one[f'asamd_{kind}']['value']:.3f}" for kind in ("main", "squares", "interactions")),
                ]
            )
    publish("papers.md", "keller", table(["Absolute bias %, MSE x 100", *SCENARIOS], rows))
    publish(
        "papers.md",
        "tuning",
        table(["Method", "Tuning", "Absolute bias %, MSE x 100", "ASAMD: main", "Squares", "Products"], tuning_rows),
    )


def godfrey(api: Api) -> None:
    analyses = [{"label": method, "method": method, "strata": 5, "tuning": "none"} for method in GODFREY_METHODS]
    rows = []
    for study, (name, n, parameter, values) in STUDIES.items():
        vary = {"parameter": parameter, "values": values}
        job = simulate(api, design={"name": name}, n=n, replications=GODFREY_DRAWS, analyses=analyses, vary=vary)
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
    with Site() as site:
        server = site.api(threads=1).ready()
        keller(server)
        godfrey(server)

"""How often each estimator's 95% interval holds the truth, by simulation jobs: python -m benchmarks.coverage"""

from benchmarks.pages import publish, table
from tests.support.servers import Site

ROWS, DRAWS = 2_000, 500
NEAREST = {"adjustment": "nearest_matching"}
ESTIMATORS = {
    "Stratification": {},
    "Stratification, linear outcome model": {"outcome_model": "linear"},
    "Weighting": {"adjustment": "weighting"},
    "Weighting, ATT, probit": {"adjustment": "weighting", "estimand": "att", "method": "probit"},
    "Overlap weights": {"adjustment": "weighting", "estimand": "ato"},
    "AIPW": {"adjustment": "weighting", "outcome_model": "linear"},
    "Entropy balancing": {"adjustment": "entropy_balancing"},
    "Full matching": {"adjustment": "full_matching"},
    "Matching with replacement": NEAREST,
    "2:1 with replacement, ATT": NEAREST | {"estimand": "att", "ratio": 2},
    "Without replacement, ATT, caliper 0.1": NEAREST | {"estimand": "att", "replace": False, "caliper": 0.1},
}
SETTINGS = {
    "Independent rows": ({}, {}),
    "Clusters of 20": ({"cluster_size": 20}, {"cluster": "cluster"}),
    "Survey weights": ({"survey": True}, {"sample_weight": "weight"}),
}
# Far slower, so with fewer draws.
SLOW = {
    "`auto`": ({"method": "auto"}, 100),
    "Weighting, 50 bootstrap draws": ({"adjustment": "weighting", "bootstrap": 50}, 100),
}


def applies(options: dict[str, object]) -> bool:
    return not (
        "cluster" in options and options.get("adjustment") == "nearest_matching" and options.get("replace", True)
    )


if __name__ == "__main__":
    rows = []
    with Site() as site:
        api = site.api(threads=1).ready()
        for label, (estimator, draws) in (
            {name: (options, DRAWS) for name, options in ESTIMATORS.items()} | SLOW
        ).items():
            cells = []
            for design, extra in SETTINGS.values():
                options = {"method": "logistic"} | estimator | extra
                if not applies(options):
                    cells.append("refused")
                    continue
                spec = {"design": {"name": "linear"} | design, "n": ROWS, "replications": draws, "analyses": [options]}
                (found,) = api.result(spec, route="simulations")["performance"]
                assert not found["failures"], found
                cells.append(
                    f"{found['coverage']['value']:.1%} ({found['reported_se']['value'] / found['se']['value']:.2f})"
                )
            rows.append([label, draws, *cells])
            print(*rows[-1], sep=" | ", flush=True)
    publish("accuracy.md", "coverage", table(["Estimator", "Draws", *SETTINGS], rows))

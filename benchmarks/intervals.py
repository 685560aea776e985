"""How often an interval lies wholly below or above the truth: python -m benchmarks.intervals"""

import multiprocessing

import numpy as np

from benchmarks.pages import publish, table
from equipoise import EquipoiseError
from tests.support.tails import TAILS, misses

LOGISTIC = {"method": "logistic"}
AIPW = "AIPW"
# Each with its draws.
METHODS = {
    AIPW: (LOGISTIC | {"adjustment": "weighting", "outcome_model": "linear"}, 1_000),
    "Strata": (LOGISTIC, 400),
    "Matching": (LOGISTIC | {"adjustment": "nearest_matching"}, 400),
    "`auto`": ({}, 200),
}


def answered(name: str, draw: int, method: str) -> list[tuple[bool, bool, float]] | None:
    try:
        return misses(name, draw, METHODS[method][0])
    except EquipoiseError:
        return None


def sides(shares: np.ndarray) -> str:
    return "none" if np.isnan(shares[0]) else f"{100 * shares[0]:.1f} / {100 * shares[1]:.1f}"


if __name__ == "__main__":
    rows = []
    with multiprocessing.get_context("spawn").Pool() as pool:
        for name in TAILS:
            found = {
                method: np.mean(
                    list(filter(None, pool.starmap(answered, [(name, n, method) for n in range(draws)]))), axis=0
                )
                for method, (_, draws) in METHODS.items()
            }
            ours, ratio, wald = found.pop(AIPW)
            others = (sides(each[0]) for each in found.values())
            rows.append([name, sides(wald), sides(ours), sides(ratio), f"{ours[2] / wald[2]:.2f}", *others])
            print(*rows[-1], sep=" | ", flush=True)
    heads = ["Outcome", "AIPW, Wald", "AIPW", "AIPW, ratio", "Width over Wald's", *list(METHODS)[1:]]
    publish("accuracy.md", "intervals", table(heads, rows))

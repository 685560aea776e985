"""The default method beside DoubleML and grf on the same draws: python -m benchmarks.accuracy"""

import multiprocessing
from collections import Counter
from typing import Any

import numpy as np

from api_schemas.errors import EquipoiseError
from api_schemas.spec import Spec
from benchmarks.designs import CASES, FURTHER, HELD_OUT, PUBLISHED
from benchmarks.pages import publish, table
from benchmarks.peer_accuracy import PEERS, peer_estimates
from equipoise.numerics.arrays import Floats
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.analysis import analyse

SEED_DRAWS = 20


def answer(case: str, number: int, options: dict[str, Any], randomised: bool = False) -> dict[str, Any]:
    frame, truth = CASES[case].data(number)
    if randomised:
        frame = frame.with_columns(z=np.random.default_rng(number).integers(2, size=len(frame)))
    spec = Spec(treatment="z", outcome="y", covariates=[name for name in frame.columns if name not in "zy"], **options)
    try:
        result = analyse(frame, spec, SERIAL).result
    except EquipoiseError:
        return {"estimate": None, "se": None, "truth": truth, "verdict": "refused"}
    return {
        "estimate": result.effect.estimate,
        "se": result.effect.se,
        "ci": result.effect.ci,
        "truth": truth,
        "verdict": result.verdict.level,
    }


def answered(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [one for one in answers if np.isfinite(np.array(one["estimate"], float))]


def ends(one: dict[str, Any]) -> Floats:
    """Of the 95% interval, less the truth. A peer's is Wald's."""
    return np.array(one.get("ci") or one["estimate"] + np.array([-1.96, 1.96]) * one["se"]) - one["truth"]


def rmse(answers: list[dict[str, Any]]) -> float:
    errors = [one["estimate"] - one["truth"] for one in answered(answers)]
    return float(np.sqrt(np.mean(np.square(errors)))) if errors else np.inf


def cell(answers: list[dict[str, Any]]) -> str:
    """RMSE, coverage, mean width."""
    if not (given := answered(answers)):
        return "no answer" if answers else "not run"
    low, high = np.array(list(map(ends, given))).T
    unanswered = f" ({len(answers) - len(given)} unanswered)" * (len(given) < len(answers))
    return f"{rmse(answers):#.3g}, {np.mean((low < 0) & (high > 0)):.1%}, {np.mean(high - low):#.3g}{unanswered}"


def accuracy_table(cases: dict[str, Any], pool: Any) -> str:
    rows, ratios = [], []
    for case, about in cases.items():
        ours = pool.starmap(answer, [(case, number, {}) for number in range(about.draws)], 1)
        reseeded = pool.starmap(
            answer, [(case, number, {"seed": 1}) for number in range(min(SEED_DRAWS, about.peer_draws or 4))], 1
        )
        moves = [
            abs(a["estimate"] - b["estimate"]) / a["se"]
            for a, b in zip(ours, reseeded, strict=False)
            if a["se"] and b["se"]
        ]
        peers = [peer_estimates(work, case) for work in PEERS]
        same = ours[: about.peer_draws]
        if same:
            ratios.append(rmse(same) / min(map(rmse, peers)))
        ratio = f"**{ratios[-1]:.2f}**" if same else ""
        rows.append(
            [
                case,
                f"{about.draws} / {about.peer_draws}",
                cell(ours),
                cell(same),
                *map(cell, peers),
                ratio,
                f"{np.mean(moves):.2f}, {max(moves):.2f}",
            ]
        )
        print(*rows[-1], sep=" | ", flush=True)
    heads = ["Design", "Draws: all / shared", "Ours, all", "Ours, shared", *PEERS.values(), "Ratio", "Seed: mean, most"]
    return f"{table(heads, rows)}\n\nGeometric mean of the ratios: **{np.exp(np.mean(np.log(ratios))):.2f}**."


def verdict_table(pool: Any) -> str:
    checks = [
        ("Keller BB", "logistic", False, 200),
        *(
            (case, method, True, 100)
            for case in ("Godfrey 1, n = 100", "Categories")
            for method in ("logistic", "auto")
        ),
        ("Counts, n = 100,000", "logistic", True, 100),
    ]
    rows = []
    for case, method, randomised, draws in checks:
        answers = pool.starmap(answer, [(case, number, {"method": method}, randomised) for number in range(draws)])
        counts = Counter(one["verdict"] for one in answers)
        shares = [f"{counts[level] / draws:.0%}" for level in ("ok", "caution", "unreliable", "refused")]
        rows.append([case + ", with a coin for the treatment" * randomised, f"`{method}`", draws, *shares])
    return table(["Design", "Method", "Draws", "ok", "caution", "unreliable", "Refused"], rows)


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as workers:
        for name, group in (("published", PUBLISHED), ("further", FURTHER), ("held out", HELD_OUT)):
            publish("accuracy.md", name, accuracy_table(group, workers))
        publish("accuracy.md", "verdicts", verdict_table(workers))

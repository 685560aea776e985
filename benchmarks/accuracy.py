"""The default method beside BART, DoubleML and grf on the same draws: python -m benchmarks.accuracy"""

import multiprocessing
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from api_schemas.errors import EquipoiseError
from api_schemas.spec import Spec
from benchmarks.designs import CASES, DEVELOPMENT, HELD_OUT, PUBLISHED
from benchmarks.designs.case import Case
from benchmarks.pages import publish, table
from benchmarks.peer_accuracy import PEERS, peer_estimates
from equipoise.numerics.arrays import Floats
from equipoise.runtime.allowance import SERIAL
from equipoise.studies.analysis import analyse

SEED_DRAWS = 10


def answer(frame: pl.DataFrame, truth: float, options: dict[str, Any]) -> dict[str, Any]:
    spec = Spec(treatment="z", outcome="y", covariates=frame.drop("z", "y").columns, **options)
    try:
        result = analyse(frame, spec, SERIAL).result
    except EquipoiseError:
        return {"estimate": None, "se": None, "truth": truth, "verdict": "refused"}
    return result.effect.model_dump(include={"estimate", "se", "ci"}) | {
        "truth": truth,
        "verdict": result.verdict.level,
    }


def answer_draw(case: str, number: int, options: dict[str, Any], randomised: bool = False) -> dict[str, Any]:
    frame, truth = CASES[case].data(number)
    if randomised:
        frame = frame.with_columns(z=np.random.default_rng(number).integers(2, size=len(frame)))
    return answer(frame, truth, options)


def answered(answers: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [one for one in answers if np.isfinite(np.array(one["estimate"], float))]


def ends(answers: list[dict[str, Any]]) -> Floats:
    """(2, answers): of the 95% intervals, less the truth. A peer's is Wald's."""
    return np.array(
        [
            np.array(one.get("ci") or one["estimate"] + np.array([-1.96, 1.96]) * one["se"]) - one["truth"]
            for one in answered(answers)
        ]
    ).T


def coverage(answers: list[dict[str, Any]]) -> float:
    low, high = ends(answers)
    return float(np.mean((low < 0) & (high > 0)))


def rmse(answers: list[dict[str, Any]]) -> float:
    errors = [one["estimate"] - one["truth"] for one in answered(answers)]
    return float(np.sqrt(np.mean(np.square(errors)))) if errors else np.inf


def cell(answers: list[dict[str, Any]]) -> str:
    """RMSE, coverage, mean width."""
    if not (given := answered(answers)):
        return "no answer"
    unanswered = f" ({len(answers) - len(given)} unanswered)" * (len(given) < len(answers))
    return f"{rmse(given):#.3g}, {coverage(given):.0%}, {np.ptp(ends(given), axis=0).mean():#.3g}{unanswered}"


def our_answers(name: str, case: Case, pool: Any) -> tuple[list[dict[str, Any]], str]:
    """On all draws; and how far another seed moves the first few, in standard errors."""
    ours = pool.starmap(answer_draw, [(name, number, {}) for number in range(case.draws)], 1)
    reseeded = pool.starmap(answer_draw, [(name, number, {"seed": 1}) for number in range(SEED_DRAWS)], 1)
    moves = [
        abs(a["estimate"] - b["estimate"]) / a["se"]
        for a, b in zip(ours, reseeded, strict=False)
        if a["se"] and b["se"]
    ]
    print(name, cell(ours), flush=True)
    return ours, f"{np.mean(moves):.2f}"


def table_with_peers(cases: dict[str, Case], shared_draws: int, pool: Any) -> str:
    rows, ratios = [], []
    for name, case in cases.items():
        (ours, seed), shared = our_answers(name, case, pool), [case.data(number) for number in range(shared_draws)]
        same, peers = ours[: len(shared)], [peer_estimates(work, shared) for work in PEERS]
        ratios.append(rmse(same) / min(map(rmse, peers)))
        rows.append([name, *map(cell, (ours, same, *peers)), f"**{ratios[-1]:.2f}**", seed])
    heads = ["Design", "Ours, all", "Ours, shared", *PEERS.values(), "Ratio", "Seed"]
    return f"{table(heads, rows)}\n\nGeometric mean of the ratios: **{np.exp(np.mean(np.log(ratios))):.2f}**."


def table_of_ours(cases: dict[str, Case], pool: Any) -> str:
    found = {name: our_answers(name, case, pool) for name, case in cases.items()}
    rows = [[name, len(ours), cell(ours), seed] for name, (ours, seed) in found.items()]
    return table(["Design", "Draws", "Ours", "Seed"], rows)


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
        answers = pool.starmap(answer_draw, [(case, number, {"method": method}, randomised) for number in range(draws)])
        counts = Counter(one["verdict"] for one in answers)
        shares = [f"{counts[level] / draws:.0%}" for level in ("ok", "caution", "unreliable", "refused")]
        rows.append([case + ", with a coin for the treatment" * randomised, f"`{method}`", draws, *shares])
    return table(["Design", "Method", "Draws", "ok", "caution", "unreliable", "Refused"], rows)


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as workers:
        publish("accuracy.md", "held out", table_with_peers(HELD_OUT, 30, workers))
        publish("accuracy.md", "development", table_of_ours(DEVELOPMENT, workers))
        publish("accuracy.md", "verdicts", verdict_table(workers))
        publish("accuracy.md", "published", table_with_peers(PUBLISHED, 20, workers))

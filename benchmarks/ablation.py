"""What each part of `auto` is worth: python -m benchmarks.ablation CONTESTS_FOLDER"""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.accuracy import answer, coverage, rmse
from benchmarks.designs import DEVELOPMENT, PUBLISHED
from benchmarks.designs.contests import ESTIMANDS, contest_sets
from benchmarks.pages import publish, table
from equipoise.ensemble import members
from equipoise.ensemble.fold import Fold, Member
from equipoise.ensemble.members import curved_effect, linear, network, oblique, on_trial, quadratic

DRAWS = 6


def without_member(member: Member) -> dict[str, Any]:
    """Nor those that are tried only after it."""
    return {
        "ensemble.stack.on_trial": lambda task: [
            list(takewhile(lambda other: other is not member, candidates)) for candidates in on_trial(task)
        ]
    }


# By the part that is taken away, the names in `equipoise` that get other values.
WITHOUT: dict[str, dict[str, Any]] = {
    "Nothing": {},
    "`adaptive`": {"ensemble.stack.USUAL": [linear]},
    "`curved_effect`": without_member(curved_effect),
    "`quadratic`": without_member(quadratic),
    "`network` and `oblique`": without_member(network),
    "`oblique`": without_member(oblique),
    "Splines of columns": {"ensemble.constants.SPLINE_COLUMNS": 0},
    "The score's terms in the outcome's model": {"ensemble.members._of_score": lambda fold: []},
    "The leading columns' products": {"ensemble.constants.LEADING_COLUMNS": 0},
    "Products with the treatment": {"ensemble.constants.MODIFIER_COLUMNS": 0},
    "The log link": {"outcomes.ensemble_model.is_heavy_tailed": lambda column: False},
    "Normal scores of skewed columns": {"ensemble.task.is_heavy_tailed": lambda column: False},
    "Clear lines' own penalties": {"ensemble.constants.CLEAR_T_SQUARED": np.inf},
    "The search's second look at its terms": {"ensemble.search.TermSearch._variants": lambda search: []},
    "Paired steps": {"ensemble.constants.PAIRED_STEPS": 0},
    "Dearer terms where noise is large": {"ensemble.constants.LOCAL_NOISE_SHARE": 0},
    "Averaging the folds' scores": {"propensity.auto.MAX_OPTIMISM": 1e-9},
    "Repeated splits": {"ensemble.constants.MAX_REPEATS": 1},
    "The cap on weights": {"outcomes.weight_cap.LEAST_CAP": 1e9},
}
# Only these change what a search finds from the same linear model.
SEARCH_SETTINGS = ("SPLINE_COLUMNS", "CLEAR_T_SQUARED", "_variants", "PAIRED_STEPS", "LOCAL_NOISE_SHARE")


@contextmanager
def remembering(name: str, kept: dict[Any, Any]) -> Iterator[None]:
    """Most variants repeat the slow steps of a fold, which its linear model identifies."""
    step: Callable[[Fold], Any] = getattr(members, name)

    def remembered(fold: Fold) -> Any:
        key = name, fold.linear.margin.tobytes()
        if key not in kept:
            kept[key] = step(fold)
        return kept[key]

    with patch.object(members, name, remembered):
        yield


def variants_of(frame: pl.DataFrame, truth: float, estimand: str) -> list[dict[str, Any]]:
    answers, kept = [], {}
    for changes in WITHOUT.values():
        with ExitStack() as stack:
            for name, value in changes.items():
                stack.enter_context(patch(f"equipoise.{name}", value))
            stack.enter_context(remembering("_learnt_hinges", kept))
            if not any(name.endswith(SEARCH_SETTINGS) for name in changes):
                stack.enter_context(remembering("_searched_terms", kept))
            answers.append(answer(frame, truth, {"estimand": estimand}))
    return answers


def ablation_table(answers: dict[str, list[list[dict[str, Any]]]]) -> str:
    """`answers` are by design, draw and variant."""
    errors = np.array([[rmse(list(variant)) for variant in zip(*draws, strict=True)] for draws in answers.values()])
    rows = []
    for number, (part, ratios) in enumerate(zip(WITHOUT, (errors / errors[:, :1]).T, strict=True)):
        covers = coverage([draw[number] for draws in answers.values() for draw in draws])
        worst = f"{ratios.max():.2f}, {list(answers)[ratios.argmax()]}" if number else ""
        rows.append([part, f"{np.exp(np.log(ratios).mean()):.3f}", worst, f"{covers:.1%}"])
    return table(["Without", "RMSE ratio", "Its highest", "Covers"], rows)


if __name__ == "__main__":
    designs = {
        name: [(*case.data(number), "ate") for number in range(DRAWS)]
        for name, case in (PUBLISHED | DEVELOPMENT).items()
        if "100,000" not in name
    }
    for year, estimand in ESTIMANDS.items():
        sets = list(contest_sets(Path(sys.argv[1]), year).values())
        designs[f"ACIC {year}"] = [(*one, estimand) for one in sets[:: len(sets) // DRAWS + 1]]
    with multiprocessing.get_context("spawn").Pool() as pool:
        found = {name: pool.starmap(variants_of, draws, 1) for name, draws in designs.items()}
    publish("accuracy.md", "ablation", ablation_table(found))

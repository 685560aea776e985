"""The default method on two contests' data: python -m benchmarks.contests CONTESTS_FOLDER"""

import multiprocessing
import sys
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.accuracy import answer, cell, rmse
from benchmarks.designs.contests import ESTIMANDS, contest_sets
from benchmarks.pages import publish, table
from benchmarks.peer_accuracy import PEERS, peer_estimates

SHOWN_ENTRIES = 3


def best_entries(folder: Path, truths: dict[str, float]) -> dict[str, list[dict[str, Any]]]:
    """The entrants' own answers, of those who answered every set."""
    entries = pl.read_parquet(folder / "acic2016_entries.parquet").drop_nulls("estimate")
    answers = {
        f"The entry `{method}`": [
            {"estimate": row["estimate"], "ci": (row["low"], row["high"]), "truth": truths[row["set"]]}
            for row in rows.iter_rows(named=True)
        ]
        for (method,), rows in entries.group_by("method")
        if len(rows) == len(truths)
    }
    return dict(sorted(answers.items(), key=lambda entry: rmse(entry[1]))[:SHOWN_ENTRIES])


def contest_rows(folder: Path, year: int, pool: Any) -> list[list[str]]:
    sets = contest_sets(folder, year)
    ours = pool.starmap(answer, [(*one, {"estimand": ESTIMANDS[year]}) for one in sets.values()], 1)
    if year == 2016:
        peers = best_entries(folder, {name: truth for name, (_, truth) in sets.items()})
    else:
        peers = {name: peer_estimates(work, sets.values()) for work, name in PEERS.items()}
    heading = f"ACIC {year}, {ESTIMANDS[year].upper()}, {len(sets)} sets"
    return [[heading, "**`auto`**", cell(ours)], *(["", name, cell(answers)] for name, answers in peers.items())]


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool() as workers:
        found = [row for year in ESTIMANDS for row in contest_rows(Path(sys.argv[1]), year, workers)]
    publish("accuracy.md", "contests", table(["Contest", "Method", "RMSE, coverage, width"], found))

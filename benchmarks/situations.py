"""How often `ok` misleads on data as people really have them: python -m benchmarks.situations [DRAWS [LABEL ...]]"""

import multiprocessing
import sys

import numpy as np

from benchmarks.pages import publish, table
from equipoise import EquipoiseError
from tests.support.situations import SITUATIONS

DRAWS = 200
HEADS = ["Situation", "Should be", "Covers", "`ok`", "Names the cause", "Misled"]


def judged(label: str, draw: int) -> tuple[bool, bool, bool]:
    """Whether the interval holds the truth, the verdict is `ok`, and it names the cause. A refusal is not `ok`."""
    situation = SITUATIONS[label]
    try:
        result, truth = situation.analyse(draw)
    except EquipoiseError as error:
        return False, False, f"'{situation.column}'" in str(error)
    low, high = result.effect.ci
    return low <= truth <= high, result.verdict.level == "ok", situation.is_named_by(result)


def row(label: str, answers: list[tuple[bool, bool, bool]]) -> list[str]:
    covers, ok, named = np.array(answers).T
    shares = [f"{share.mean():.1%}" for share in (covers, ok, named, ok & ~covers)]
    return [label, SITUATIONS[label].kind, *shares[:2], shares[2] if SITUATIONS[label].column else "", shares[3]]


if __name__ == "__main__":
    draws, words = int(sys.argv[1]) if sys.argv[1:] else DRAWS, sys.argv[2:]
    rows = []
    with multiprocessing.get_context("spawn").Pool() as pool:
        for label in (label for label in SITUATIONS if not words or any(word in label for word in words)):
            rows.append(row(label, pool.starmap(judged, [(label, draw) for draw in range(draws)], 5)))
            print(*rows[-1], sep=" | ", flush=True)
    if not sys.argv[1:]:
        publish("accuracy.md", "situations", table(HEADS, sorted(rows, key=lambda row: "crf".index(row[1][0]))))

"""The peers' estimates on the accuracy benchmark's draws.

They take hours, so `peers/estimates` keeps them by a hash of the draw. Delete a peer's file to run it again.
"""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.peers import HERE, peer

PEERS = {"bart": "BART", "doubleml": "DoubleML", "grf": "grf"}


def peer_estimates(work: str, draws: Iterable[tuple[pl.DataFrame, float]]) -> list[dict[str, Any]]:
    store = HERE / "estimates" / f"{work}.json"
    kept = json.loads(store.read_text()) if store.exists() else {}
    answers, run = [], None
    with ExitStack() as stack, tempfile.NamedTemporaryFile(suffix=".csv") as file:
        for frame, truth in draws:
            # Rounded, because processors differ in the last digits.
            key = hashlib.sha256(frame.write_csv(float_precision=4).encode()).hexdigest()[:12]
            if key not in kept:
                run = run or stack.enter_context(peer(work, threads=1))
                frame.write_csv(file.name)
                answer = run(Path(file.name))
                kept[key] = [answer["estimate"], answer["se"]]
                store.write_text(json.dumps(kept).replace("], ", "],\n") + "\n")
            answers.append({"estimate": kept[key][0], "se": kept[key][1], "truth": truth})
    return answers

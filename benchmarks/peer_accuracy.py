"""The peers' estimates on the accuracy benchmark's draws. They are slow, so they are kept on disk."""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.designs import CASES
from benchmarks.peers import CACHE, peer

PEERS = {"doubleml": "DoubleML", "grf": "grf"}


def peer_estimates(work: str, case: str) -> list[dict[str, Any]]:
    answers = []
    (CACHE / work).mkdir(parents=True, exist_ok=True)
    with peer(work, threads=1) as run, tempfile.TemporaryDirectory() as folder:
        for number in range(CASES[case].peer_draws):
            frame, truth = CASES[case].data(number)
            file = Path(folder, "draw.csv")
            frame.write_csv(file)
            kept = CACHE / work / hashlib.sha256(file.read_bytes()).hexdigest()
            if not kept.exists():
                kept.write_text(json.dumps(run(file)))
            answers.append(json.loads(kept.read_text()) | {"truth": truth})
    return answers

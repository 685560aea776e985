"""The peers, each in a warm process of its own environment, which `benchmarks/install-peers` makes."""

import json
import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
CACHE = HERE.parent / ".cache"
PYTHON_WORKS = {"dowhy", "doubleml", "exact_svm"}


@contextmanager
def peer(work: str, threads: int | None = None) -> Iterator[Callable[[Path], dict[str, Any]]]:
    """A function from a CSV file to the peer's estimate, time and peak memory."""
    if work in PYTHON_WORKS:
        command = [CACHE / "python/bin/python", HERE / "run.py"]
    else:
        command = [CACHE / "r/bin/Rscript", HERE / "run.R"]
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment) as process:

        def run(file: Path) -> dict[str, Any]:
            print(json.dumps({"work": work, "file": str(file)}), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield run

"""Benchmarks write their figures straight into the docs, between two marks."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

DOCS = Path(__file__).parent.parent / "docs"


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (heads, ["---"] * len(heads), *rows))


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{os.cpu_count()} virtual cores ({model[1] if model else 'unknown'}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, Linux"
    )


def publish(page: str, name: str, text: str) -> None:
    print(text, flush=True)
    path, start, end = DOCS / page, f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, rest = path.read_text().partition(start)
    assert end in rest, f"{page} has no place for {name}"
    path.write_text(f"{before}{start}\n{text}\n{end}{rest.partition(end)[2]}")

"""A learner, an adjustment or a family is one file and one line, as docs/architecture.md shows."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
USE = """
import equipoise, polars as pl
from tests.support.data import QUESTION, linear
frame = linear().with_columns(y=pl.col("y").clip(0, 2).round().replace_strict({0: "low", 1: "middle", 2: "high"}))
result = equipoise.estimate(frame, **QUESTION, method="lda", adjustment="matching_weights")
assert result.effect.significant and 1 < result.effect.mean_control < result.effect.mean_treated < 3
assert "discriminant analysis" in result.report() and "matching weights" in result.report()
"""


def test_the_examples_work(tmp_path):
    for package in ("api_schemas", "equipoise", "tests/support"):
        shutil.copytree(ROOT / package, tmp_path / package)
    (tmp_path / "tests/__init__.py").touch()
    page = (ROOT / "docs/architecture.md").read_text()
    for path, code in re.findall(r"```python\n# (\S+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / path).write_text(code)
    for path, registry, line in re.findall(r"```text\n# (\S+\.py), in (\w+)\n(.*?)```", page, re.DOTALL):
        source = tmp_path / path
        source.write_text(
            re.sub(rf"(?m)^{registry} = .\n", lambda found, line=line: found[0] + line, source.read_text())
        )
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, check=True)

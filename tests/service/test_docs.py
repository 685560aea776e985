"""The README's and the tutorial's commands run, and print what the pages say."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from storage.settings import Settings

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def run(embedded, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / ".venv").symlink_to(sys.prefix)

    def output_of(page):
        # Setting up and serving is what the test run and the fixture have done.
        script = "".join(block for block in blocks(page, "sh") if "scripts/" not in block)
        programs = [["bash", "-ec", script], [sys.executable, "-c", "".join(blocks(page, "python"))]]
        local = [
            [*command[:2], command[2].replace("localhost:8000", embedded.url.removeprefix("http://"))]
            for command in programs
        ]
        return "".join(subprocess.check_output(command, cwd=tmp_path, text=True, env=os.environ) for command in local)

    return output_of


def test_the_readme(run, tmp_path):
    job, _ = json.JSONDecoder().raw_decode(run("README.md"))
    shown = json.loads(blocks("README.md", "json")[0])
    assert job["status"] == shown["status"]
    for name, value in shown["result"]["effect"].items():
        assert job["result"]["effect"][name] == (value if name == "estimand" else pytest.approx(value, rel=0.01))
    assert job["result"]["verdict"] == shown["result"]["verdict"]
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_the_tutorial(run):
    printed = run("docs/tutorial.md")
    for shown in blocks("docs/tutorial.md", "text"):
        assert shown in printed


def test_every_setting_is_documented():
    page = (ROOT / "docs/deployment.md").read_text()
    assert [name for name in Settings.model_fields if f"`EQUIPOISE_{name.upper()}`" not in page] == []

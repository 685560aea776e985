"""The command line."""

import json
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

from equipoise import estimate
from service.cli import app
from tests.support.data import QUESTION, mixed

OPTIONS = ["--treatment", "z", "--outcome", "y", "--covariates", "x1, x2,x3,x4", "--method", "logistic"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mixed().write_csv("study.csv")
    return lambda *options: CliRunner().invoke(app, ["estimate", "study.csv", *options])


def test_the_summary_the_report_and_the_rows(run, tmp_path):
    done = run(*OPTIONS, "--strata", "4", "--trim", "0.1,0.9", "--report", "out.html", "--rows", "rows.csv")
    expected = estimate(mixed(), **QUESTION, method="logistic", strata=4, trim=[0.1, 0.9])
    assert (done.exit_code, done.stdout) == (0, f"{expected}\n")
    assert "<svg" in (tmp_path / "out.html").read_text()
    assert pl.read_csv("rows.csv")["weight"].equals(expected.table()["weight"])


def test_options_override_a_spec_file(run, tmp_path):
    spec = QUESTION | {"method": "probit", "adjustment": "nearest_matching", "estimand": "att"}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    printed = json.loads(run("--spec", "spec.json", "--no-replace", "--json").stdout)
    assert printed["effect"]["estimate"] == estimate(mixed(), **spec, replace=False).effect.estimate


def test_several_outcomes_with_ids_and_their_tables(run):
    frame = mixed().with_columns(
        who=pl.format("={}", pl.int_range(400)), before=pl.col("y") * 2, spend=pl.col("y").exp()
    )
    frame.write_csv("study.csv")
    outcomes = ["--negative-controls", "before", "--id-column", "who", "--data", "d.csv", "--effects", "e.csv"]
    done = run(*OPTIONS, *outcomes, "--fail-on", "caution")
    assert done.exit_code == 3 and "before (negative control)" in done.stdout
    assert pl.read_csv("e.csv").select("outcome", "negative_control").rows() == [("y", False), ("before", True)]
    assert pl.read_csv("d.csv")["id"].to_list() == [f"'={row}" for row in range(400)]
    printed = json.loads(run("--treatment=z", "--covariates=x1", "--outcomes=spend,y", "--json").stdout)
    assert [effect["outcome"] for effect in printed["effects"]] == ["spend", "y"]


def test_exit_codes(run):
    misspelt = run(*OPTIONS, "--cluster", "clustre", "--json")
    assert (misspelt.exit_code, json.loads(misspelt.stdout)["code"]) == (2, "unknown_column")
    assert "Did you mean 'cluster'" in misspelt.stderr
    assert run(*OPTIONS, "--rows", "study.csv").exit_code == run("--treatment", "z").exit_code == 2
    narrowed = [*OPTIONS, "--trim", "0.2,0.9"]
    assert [run(*narrowed, "--fail-on", level).exit_code for level in ("caution", "unreliable")] == [3, 0]


def test_help_loads_no_statistics():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, service.cli; print(*sys.modules)"], text=True)
    assert not {"numpy", "polars", "pydantic", "fastapi"} & set(loaded.split())

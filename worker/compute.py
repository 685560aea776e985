"""The sandbox that runs jobs."""

from importlib import import_module
from io import BytesIO
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from api_schemas.comparison import ComparisonSpec
from api_schemas.errors import Problem
from api_schemas.job import SPECS
from api_schemas.methods import TUNABLE
from api_schemas.result import Result
from api_schemas.simulation import Linear, SimulationSpec
from api_schemas.spec import Spec
from equipoise.analysis import analyse
from equipoise.comparison import compare
from equipoise.learners import LEARNERS
from equipoise.run import SERIAL, Run
from equipoise.simulation.designs import draw
from equipoise.simulation.plan import plan
from equipoise.simulation.study import Replications, run_part, summarise
from storage.files import dataset_key, table_key
from storage.queue import Claim
from worker.child import Context, serve


def compute(context: Context, claim: dict[str, Any]) -> str:
    job = Claim(**claim)
    spec = SPECS[job.kind].model_validate_json(job.spec)
    run = Run(context.settings.limits(), context.settings.threads, context.progress)
    return (_sum_up(spec, job) if job.answers else _work(context, spec, job, run)).model_dump_json()


def _work(context: Context, spec: Spec | ComparisonSpec | SimulationSpec, job: Claim, run: Run) -> BaseModel:
    if isinstance(spec, SimulationSpec):
        return run_part(spec, plan(spec)[job.part or 0], run)
    data = context.files.scan(dataset_key(job.dataset_id or ""))
    if isinstance(spec, ComparisonSpec):
        return analyse(data, spec.members()[job.part or 0], run, job.sha256).result
    analysis = analyse(data, spec, run, job.sha256)
    for name, table in analysis.tables.items():
        context.files.write(table_key(job.id, job.attempt, name), table)
    return analysis.result


def _sum_up(spec: Spec | ComparisonSpec | SimulationSpec, job: Claim) -> BaseModel:
    model = Result if isinstance(spec, ComparisonSpec) else Replications
    answers: list[Any] = [
        model.model_validate_json(result) if result else Problem.model_validate_json(error or "")
        for result, error in job.answers
    ]
    assert not isinstance(spec, Spec)
    return compare(spec, answers) if isinstance(spec, ComparisonSpec) else summarise(spec, answers)


def warm_up() -> None:
    """Load every library and compiled loop, so that no job waits for one."""
    for module in LEARNERS.values():
        import_module(f"equipoise.learners.{module}")
    design = Linear(name="linear")
    stored = BytesIO()
    draw(design, 200, np.random.default_rng(0)).with_columns(half=np.arange(200) % 2).write_parquet(stored)
    question = {"treatment": "z", "outcome": "y", "covariates": design.covariate_names(), "estimand": "att"}
    variants: list[dict[str, Any]] = [
        {"method": "auto"},
        *({"method": method, "tuning": "none"} for method in sorted(TUNABLE)),
        {"adjustment": "full_matching", "subgroups": ["half"]},
        {"adjustment": "nearest_matching"},
        {"adjustment": "nearest_matching", "replace": False},
    ]
    for variant in variants:
        analyse(
            pl.scan_parquet(stored.getvalue()), Spec.model_validate(question | {"method": "logistic"} | variant), SERIAL
        )


if __name__ == "__main__":
    serve([compute], warm_up)

"""The sandbox that runs jobs."""

import time
from collections import defaultdict
from io import BytesIO
from typing import Any, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from api_schemas.comparison import ComparisonSpec
from api_schemas.dataset import FileNote
from api_schemas.errors import EquipoiseError, Problem
from api_schemas.job import SPECS
from api_schemas.methods import TUNABLE
from api_schemas.result import Result
from api_schemas.simulation import Linear, SimulationSpec
from api_schemas.spec import Spec
from equipoise.data.origin import Origin
from equipoise.inference.bootstrap import Draws
from equipoise.runtime.allowance import SERIAL, Allowance
from equipoise.studies.analysis import Drawn, analyse, draw_bootstrap
from equipoise.studies.comparison import compare
from equipoise.studies.simulation.designs import draw
from equipoise.studies.simulation.parts import split_into_parts
from equipoise.studies.simulation.performance import Replications, run_part, summarise_simulation
from equipoise.studies.workload import part_draws
from storage.files import dataset_key, table_key
from storage.queue import Claim
from worker.child import Context, serve

Answer = TypeVar("Answer", bound=BaseModel)


class BootstrapPart(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    drawn: Drawn
    seconds: float


def compute(context: Context, claim: dict[str, Any]) -> str:
    """A job, one of its parts, or the sum of them, as JSON."""
    job = Claim(**claim)
    spec = SPECS[job.kind].model_validate_json(job.spec)
    allowance = Allowance(context.settings.limits(), context.settings.threads, context.progress)
    if isinstance(spec, SimulationSpec):
        if job.part is None:
            return summarise_simulation(spec, _answers(job, Replications)).model_dump_json()
        return run_part(spec, split_into_parts(spec)[job.part], allowance).model_dump_json()
    if isinstance(spec, ComparisonSpec):
        if job.part is None:
            return compare(spec, _answers(job, Result)).model_dump_json()
        return analyse(_data(context, job), spec.members()[job.part], allowance, _origin(job)).result.model_dump_json()
    if job.part is None:
        return _analysis(context, spec, job, allowance).model_dump_json()
    began = time.perf_counter()
    drawn = draw_bootstrap(_data(context, job), spec, part_draws(spec.bootstrap or 0, job.part, job.parts), allowance)
    return BootstrapPart(drawn=drawn, seconds=time.perf_counter() - began).model_dump_json()


def _analysis(context: Context, spec: Spec, job: Claim, allowance: Allowance) -> Result:
    drawn: Drawn = defaultdict(lambda: defaultdict(Draws))
    seconds = 0.0
    for part in _answers(job, BootstrapPart):
        if isinstance(part, Problem):
            raise EquipoiseError.of(part)
        seconds += part.seconds
        for subgroup, by_outcome in part.drawn.items():
            for outcome, draws in by_outcome.items():
                drawn[subgroup][outcome] += draws
    output = analyse(_data(context, job), spec, allowance, _origin(job), drawn)
    output.result.provenance.seconds["estimate"] += round(seconds, 4)
    for name, table in output.tables.items():
        context.files.write(table_key(job.id, job.attempt, name), table)
    return output.result


def _data(context: Context, job: Claim) -> pl.LazyFrame:
    return context.files.scan(dataset_key(job.dataset_id or ""))


def _origin(job: Claim) -> Origin:
    return Origin(job.sha256, [FileNote(**note) for note in job.file_notes])


def _answers(job: Claim, model: type[Answer]) -> list[Answer | Problem]:
    return [
        model.model_validate_json(result) if result else Problem.model_validate_json(error or "")
        for result, error in job.answers
    ]


def warm_up() -> None:
    """Load every library and compiled loop, so that no job waits for one."""
    design = Linear(name="linear")
    stored = BytesIO()
    draw(design, 200, np.random.default_rng(0)).with_columns(
        half=np.arange(200) % 2,
        third=np.arange(200) % 3,
        e=0.5,
        gappy=np.where(np.arange(200) % 7, np.arange(200) % 11, np.nan),
    ).write_parquet(stored)
    question = {"treatment": "z", "outcome": "y", "covariates": design.covariate_names(), "estimand": "att"}
    variants: list[dict[str, Any]] = [
        {"method": "auto"},
        *({"method": method, "tuning": "none"} for method in sorted(TUNABLE)),
        {"adjustment": "full_matching", "subgroups": ["half", "third"]},
        {"method": "provided", "score_column": "e", "adjustment": "weighting", "outcome_model": "linear"},
        {"adjustment": "entropy_balancing"},
        {"covariates": ["x1", "gappy"], "missing": "impute", "imputations": 2},
        {"adjustment": "nearest_matching"},
        {"adjustment": "nearest_matching", "replace": False},
    ]
    for variant in variants:
        analyse(
            pl.scan_parquet(stored.getvalue()), Spec.model_validate(question | {"method": "logistic"} | variant), SERIAL
        )


if __name__ == "__main__":
    serve([compute], warm_up)

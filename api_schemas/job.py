"""Jobs, and the requests that make them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from api_schemas.base import Model, RequestModel
from api_schemas.comparison import ComparisonResult, ComparisonSpec
from api_schemas.dataset import Id, Paging
from api_schemas.errors import Problem
from api_schemas.result import Result
from api_schemas.simulation import SimulationResult, SimulationSpec
from api_schemas.spec import Spec

Kind = Literal["analysis", "comparison", "simulation"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
AnySpec = Spec | ComparisonSpec | SimulationSpec
AnyResult = Result | ComparisonResult | SimulationResult
SPECS: dict[Kind, type[AnySpec]] = {"analysis": Spec, "comparison": ComparisonSpec, "simulation": SimulationSpec}
RESULTS: dict[Kind, type[AnyResult]] = {
    "analysis": Result,
    "comparison": ComparisonResult,
    "simulation": SimulationResult,
}


class DataSource(RequestModel):
    """Give one of the two."""

    dataset_id: Id | None = None
    records: Annotated[list[dict[str, Any]], Field(min_length=1)] | None = None
    """The rows themselves, each an object."""


class AnalysisRequest(DataSource, Spec):
    pass


class ComparisonRequest(DataSource, ComparisonSpec):
    pass


class Progress(Model):
    stage: str
    fraction: float


class JobSummary(Model):
    id: Id
    kind: Kind
    status: Status
    progress: Progress
    dataset_id: Id | None
    spec: AnySpec
    error: Problem | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class Job(JobSummary):
    result: AnyResult | None


class JobPage(Model):
    items: list[JobSummary]
    next: Id | None
    """Pass this as `after` for the next page."""


class Health(Model):
    status: Literal["ok", "unavailable"]
    checks: dict[str, bool] = {}


class JobFilter(Paging):
    dataset_id: Id | None = None
    kind: Kind | None = None

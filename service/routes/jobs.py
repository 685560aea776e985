"""Submitting, following, cancelling and deleting jobs."""

from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Query, Request, Response

from api_schemas.dataset import Id, ReadOptions
from api_schemas.job import UNFINISHED, AnalysisRequest, ComparisonRequest, Job, JobFilter, JobPage, Kind
from api_schemas.simulation import SimulationSpec
from service.bodies import job_body
from service.resources import Owner, Shared
from service.submission import InQuery, Submission, Submit
from service.views import job_json, json_response, page_response
from service.waiting import preferred_wait
from storage.tables import jobs

router = APIRouter(prefix="/v1", tags=["jobs"])
SUBMITS: dict[str, Any] = {
    "status_code": 202,
    "response_model": Job,
    "response_description": "The job, which has not ended yet.",
    "responses": {200: {"model": Job, "description": "The job, which ended within `Prefer: wait`."}},
}


async def _wait(
    request: Request,
    prefer: Annotated[
        str | None, Header(description="`wait=N` holds the answer up to N seconds, until the job ends.")
    ] = None,
) -> int:
    """`prefer` documents the header, but holds only its first line."""
    return preferred_wait(",".join(request.headers.getlist("prefer")))


Wait = Annotated[int, Depends(_wait)]


async def _submitted(submit: Submission, kind: Kind, options: ReadOptions, wait: int) -> Response:
    job_id = await submit.job(kind, options)
    row = await submit.resources.waiting.job(submit.owner, job_id, wait)
    headers = {"Location": f"/v1/jobs/{job_id}"} | ({"Preference-Applied": f"wait={wait}"} if wait else {})
    status = 200 if wait and row.status not in UNFINISHED else 202
    return json_response(await job_json(row, submit.resources.catalogue), status, headers)


@router.post("/jobs", **SUBMITS, openapi_extra=job_body(AnalysisRequest))
async def submit_analysis(submit: Submit, options: InQuery, wait: Wait) -> Response:
    """One analysis: a form with `file` and `spec`, or the spec as JSON with `dataset_id` or `records`."""
    return await _submitted(submit, "analysis", options, wait)


@router.post("/comparisons", **SUBMITS, openapi_extra=job_body(ComparisonRequest))
async def submit_comparison(submit: Submit, options: InQuery, wait: Wait) -> Response:
    """Several analyses of one data set, ranked by balance."""
    return await _submitted(submit, "comparison", options, wait)


@router.post("/simulations", **SUBMITS, openapi_extra=job_body(SimulationSpec))
async def submit_simulation(submit: Submit, wait: Wait) -> Response:
    """Analyses of many draws from a design whose effect is known."""
    return await _submitted(submit, "simulation", ReadOptions(), wait)


@router.get("/jobs", response_model=JobPage)
async def list_jobs(resources: Shared, owner: Owner, query: Annotated[JobFilter, Query()]) -> Response:
    """Newest first, without results."""
    find = partial(resources.catalogue.page, dataset_id=query.dataset_id, kind=query.kind)
    page = await to_thread.run_sync(find, jobs, owner, query.after, query.limit)
    return page_response([await job_json(row, resources.catalogue) for row in page.rows], page.next)


@router.get("/jobs/{job_id}", response_model=Job)
async def get_job(resources: Shared, owner: Owner, job_id: Id, wait: Wait) -> Response:
    return json_response(await job_json(await resources.waiting.job(owner, job_id, wait), resources.catalogue))


@router.post("/jobs/{job_id}/cancel", response_model=Job)
async def cancel_job(resources: Shared, owner: Owner, job_id: Id) -> Response:
    """A job that has already ended stays as it is."""
    await to_thread.run_sync(resources.catalogue.cancel, owner, job_id)
    resources.waiting.changed(job_id)
    return await get_job(resources, owner, job_id, 0)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(resources: Shared, owner: Owner, job_id: Id) -> None:
    """Stops it if it is running. Its data set stays."""
    resources.catalogue.delete(jobs, owner, job_id)
    resources.waiting.changed(job_id)

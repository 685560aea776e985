"""What a finished job gives beside its JSON: tables, plots and the report."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from api_schemas.base import RequestModel
from api_schemas.dataset import Id
from api_schemas.errors import EquipoiseError
from service.resources import Owner, Shared
from service.stored_data import holds_large_data, unless_deleted
from storage.catalogue import Record
from storage.tables import jobs

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["outputs"])
MEDIA_TYPES = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
TABLES = {
    "rows": "A line for each input row, in input order: row, id, treated, score, set, weight, excluded.",
    "data": "The analysed rows, with their uploaded columns and then their fields of `rows`.",
    "effects": "A line for each effect.",
    "pairs": "For matching with replacement, a line for each row and match: row, match, id, match_id, share, distance.",
    "strata": "The whole table of strata.",
    "balance": "The whole balance table.",
    "stratum_tests": "Every test of a covariate within a stratum.",
    "coefficients": "Every coefficient of a logistic or probit score.",
}


class TableQuery(RequestModel):
    format: Literal["csv", "parquet"] | None = None
    """Default: CSV, unless the Accept header asks for Parquet."""


class PlotQuery(RequestModel):
    covariate: str | None = None
    """For `distribution`. Default: the least balanced."""


def _gives(*media_types: str) -> dict[str, Any]:
    return {"response_class": Response, "responses": {200: {"content": {media_type: {} for media_type in media_types}}}}


async def _succeeded(resources: Shared, owner: Owner, job_id: Id) -> Record:
    job = await to_thread.run_sync(resources.catalogue.get, jobs, owner, job_id)
    if job.status != "succeeded":
        raise EquipoiseError("no_result", f"The job's status is '{job.status}', so it has no result.", status=409)
    return job


Succeeded = Annotated[Record, Depends(_succeeded)]


@router.get("/report", **_gives("text/html"))
async def get_report(request: Request, resources: Shared, job: Succeeded) -> Response:
    """One self-contained page."""
    return HTMLResponse(
        await resources.request_pool.run(request, "report", kind=job.kind, spec=job.spec, result=job.result)
    )


@router.get("/plots/{name}.svg", **_gives("image/svg+xml"))
async def get_plot(
    request: Request,
    resources: Shared,
    job: Succeeded,
    name: Literal["love", "overlap", "strata", "distribution", "tuning", "forest", "subgroups", "bias"],
    query: Annotated[PlotQuery, Query()],
) -> Response:
    if query.covariate is not None and name != "distribution":
        raise EquipoiseError(
            "option_does_not_apply", "`covariate` applies only to the plot `distribution`.", "covariate"
        )
    svg = await resources.request_pool.run(
        request, "draw_plot", kind=job.kind, result=job.result, name=name, covariate=query.covariate
    )
    return Response(svg, media_type="image/svg+xml")


async def _transfer(resources: Shared, owner: Owner) -> AsyncIterator[ExitStack]:
    """Lasts until the answer has been sent or dropped, and then closes what it was given."""
    with resources.transfers.one_more(owner), ExitStack() as held:
        yield held


def _add_download(name: str, description: str) -> None:
    @router.get(
        f"/{name}",
        name=f"get_{name}",
        description=description,
        **_gives(*MEDIA_TYPES.values()),
    )
    async def download(
        request: Request,
        resources: Shared,
        job: Succeeded,
        query: Annotated[TableQuery, Query()],
        transfer: Annotated[ExitStack, Depends(_transfer)],
        accept: Annotated[str, Header(include_in_schema=False)] = "",
    ) -> Response:
        if job.kind != "analysis":
            raise EquipoiseError("no_such_table", f"A {job.kind} has no table of {name}; an analysis has.", status=404)
        extension = query.format or ("parquet" if "parquet" in accept else "csv")
        is_large = await holds_large_data(resources.catalogue, job.owner, job.dataset_id)
        with tempfile.NamedTemporaryFile(dir=resources.spool) as target:
            arguments = {
                "job_id": job.id,
                "attempt": job.attempt,
                "dataset_id": job.dataset_id,
                "result": job.result,
                "name": name,
                "path": target.name,
            }
            async with unless_deleted(resources.catalogue, jobs, job.owner, job.id):
                await resources.request_pool.run(request, "export", is_large, as_csv=extension == "csv", **arguments)
            # Its name goes now, and its bytes with the transfer.
            file = transfer.enter_context(Path(target.name).open("rb"))  # noqa: SIM115
        headers = {
            "Content-Disposition": f'attachment; filename="{name}.{extension}"',
            "Content-Length": str(file.seek(0, 2)),
        }
        return StreamingResponse(_chunks(file), media_type=MEDIA_TYPES[extension], headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    yield from iter(lambda: file.read(2**20), b"")


for table_name, table_description in TABLES.items():
    _add_download(table_name, table_description)

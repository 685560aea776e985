"""Uploading, listing and deleting data sets."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Response

from api_schemas.dataset import Dataset, DatasetPage, Id, Paging
from service.bodies import dataset_body
from service.resources import Owner, Shared
from service.submission import InQuery, Submit
from service.views import dataset_json, json_response, page_response
from storage.tables import datasets

router = APIRouter(prefix="/v1/datasets", tags=["data sets"])


@router.post("", status_code=201, response_model=Dataset, openapi_extra=dataset_body())
async def upload_dataset(submit: Submit, options: InQuery) -> Response:
    """CSV, TSV, Parquet, JSON, Excel, Stata, SPSS or SAS, gzipped or not: as a form's `file`, or as the body."""
    dataset_id = await submit.dataset(options)
    row = await to_thread.run_sync(submit.resources.catalogue.get, datasets, submit.owner, dataset_id)
    return json_response(dataset_json(row), 201, {"Location": f"/v1/datasets/{dataset_id}"})


@router.get("", response_model=DatasetPage)
def list_datasets(resources: Shared, owner: Owner, paging: Annotated[Paging, Query()]) -> Response:
    """Newest first."""
    page = resources.catalogue.page(datasets, owner, paging.after, paging.limit)
    return page_response([dataset_json(row) for row in page.rows], page.next)


@router.get("/{dataset_id}", response_model=Dataset)
def get_dataset(resources: Shared, owner: Owner, dataset_id: Id) -> Response:
    return json_response(dataset_json(resources.catalogue.get(datasets, owner, dataset_id)))


@router.delete("/{dataset_id}", status_code=204)
def delete_dataset(resources: Shared, owner: Owner, dataset_id: Id) -> None:
    """Deletes its jobs too, with their results and downloads."""
    resources.catalogue.delete(datasets, owner, dataset_id)

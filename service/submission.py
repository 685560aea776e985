"""Accepting a data set or a job: check it, store its file, commit its row, and only then answer."""

import hashlib
import json
from dataclasses import dataclass
from typing import Annotated

from anyio import to_thread
from fastapi import Depends, Header, Query, Request

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError
from api_schemas.job import Kind
from service.resources import Owner, Resources, Shared
from service.uploads import Upload, receive
from storage.catalogue import NewDataset, NewJob, Retry
from storage.database import new_id
from storage.tables import datasets, jobs
from worker.logs import log

SLOW_ROWS = 100_000


@dataclass(frozen=True)
class Submission:
    request: Request
    resources: Resources
    owner: str
    key: str | None

    async def dataset(self, in_query: ReadOptions) -> str:
        async with receive(self.request, self.resources.spool, self.resources.settings.max_upload_bytes) as upload:
            if not upload.has_file:
                raise EquipoiseError(
                    "no_data", "The form has no part called `file`. With curl: -F file=@study.csv", "file"
                )
            options = upload.read_options(in_query)
            retry = self._retry(upload, options)
            if earlier := await to_thread.run_sync(self.resources.catalogue.earlier, datasets, self.owner, retry):
                return earlier
            dataset = await self._ingest(upload, options)
        return await to_thread.run_sync(self.resources.catalogue.add, self.owner, retry, dataset, None)

    async def job(self, kind: Kind, in_query: ReadOptions) -> str:
        catalogue, assistants, settings = (self.resources.catalogue, self.resources.assistants, self.resources.settings)
        if await to_thread.run_sync(catalogue.backlog, self.owner) >= settings.max_queued_jobs:
            detail = (
                f"You have {settings.max_queued_jobs:,} jobs waiting, which is the limit. "
                f"Submit again once some have run."
            )
            raise EquipoiseError("queue_full", detail, status=429)
        async with receive(self.request, self.resources.spool, settings.max_upload_bytes) as upload:
            text = upload.take_one("spec")
            if upload.is_form and text is None:
                raise EquipoiseError(
                    "invalid_form", "The form has no `spec`. With curl: -F 'spec={\"treatment\": ...}'", "spec"
                )
            slow = upload.is_slow and not upload.is_form
            request = json.loads(await assistants.call("parse_request", slow, kind=kind, text=text, path=upload.path))
            spec, dataset_id, options = request["spec"], request["dataset_id"], upload.read_options(in_query)
            has_data = request["has_records"] or (upload.is_form and upload.has_file)
            _require_one_source(kind, has_data, dataset_id, options)
            retry = self._retry(upload, options, kind, spec, dataset_id)
            if retry.idempotency_key and (
                earlier := await to_thread.run_sync(catalogue.earlier, jobs, self.owner, retry)
            ):
                return earlier
            dataset = await self._ingest(upload, options, kind, spec) if has_data else None
        if dataset_id:
            stored = await to_thread.run_sync(catalogue.get, datasets, self.owner, dataset_id)
            await assistants.call("check_stored", stored.rows > SLOW_ROWS, dataset_id=dataset_id, kind=kind, spec=spec)
        job = NewJob(kind, spec, dataset.id if dataset else dataset_id, request["parts"])
        job_id = await to_thread.run_sync(catalogue.add, self.owner, retry, dataset, job)
        self.resources.dispatcher.wake()
        log.info("job_accepted", job_id=job_id, kind=kind)
        return job_id

    async def _ingest(
        self, upload: Upload, options: ReadOptions, kind: Kind = "analysis", spec: str | None = None
    ) -> NewDataset:
        dataset_id = new_id()
        arguments = {
            "path": upload.path,
            "options": options.model_dump(),
            "dataset_id": dataset_id,
            "kind": kind,
            "spec": spec,
        }
        try:
            stored = await self.resources.assistants.call("ingest", upload.is_slow, **arguments)
        except EquipoiseError:
            await to_thread.run_sync(self.resources.catalogue.files.remove, "datasets", dataset_id)
            raise
        return NewDataset(id=dataset_id, sha256=upload.digest.hexdigest(), **json.loads(stored))

    def _retry(self, upload: Upload, options: ReadOptions, *more: str | None) -> Retry:
        """Not of the body's bytes, as a form's boundary changes from try to try."""
        content = json.dumps([upload.digest.hexdigest(), options.model_dump(), *more])
        return Retry(self.key, hashlib.sha256(content.encode()).hexdigest()) if self.key else Retry()


def _require_one_source(kind: Kind, has_data: bool, dataset_id: str | None, options: ReadOptions) -> None:
    if has_data + bool(dataset_id) != (kind != "simulation"):
        detail = (
            "A simulation makes its own data."
            if kind == "simulation"
            else "Give exactly one of: a `file`, a `dataset_id`, or `records`."
        )
        raise EquipoiseError("invalid_data_source", detail, "file")
    for option in () if has_data else options.model_dump(exclude_defaults=True):
        raise EquipoiseError("option_does_not_apply", f"`{option}` applies only where data are uploaded.", option)


async def _submission(
    request: Request,
    resources: Shared,
    owner: Owner,
    idempotency_key: Annotated[
        str | None, Header(pattern=r"^[ -~]{1,255}$", description="Makes a retry return the first answer.")
    ] = None,
) -> Submission:
    limit = resources.settings.max_submissions_per_minute
    if resources.submissions.add(owner) > limit:
        raise EquipoiseError("rate_limited", f"The limit is {limit:,} submissions a minute.", status=429)
    return Submission(request, resources, owner, idempotency_key)


Submit = Annotated[Submission, Depends(_submission)]
InQuery = Annotated[ReadOptions, Query()]

"""Accepting a data set or a job: check it, store its file, commit its row, and only then answer."""

import hashlib
import json
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Header, Query, Request
from starlette.requests import ClientDisconnect

from api_schemas.dataset import ReadOptions
from api_schemas.errors import EquipoiseError
from api_schemas.job import Kind
from service.resources import Owner, Resources, Shared
from service.stored_data import holds_large_data, unless_deleted
from service.uploads import Upload, receive
from storage.catalogue import NewDataset, NewJob, Retry
from storage.database import new_id
from storage.tables import datasets, jobs
from worker.logs import log


@dataclass(frozen=True)
class Submission:
    request: Request
    resources: Resources
    owner: str
    key: str | None

    async def dataset(self, in_query: ReadOptions) -> str:
        async with self._receive() as upload:
            if not upload.has_file:
                raise EquipoiseError(
                    "no_data", "The form has no part called `file`. With curl: -F file=@study.csv", "file"
                )
            options = upload.read_options(in_query)
            retry = self._retry(upload, options)
            if earlier := await to_thread.run_sync(self.resources.catalogue.earlier, datasets, self.owner, retry):
                return earlier
            dataset, _ = await self._ingest(upload, options)
        return await to_thread.run_sync(self.resources.catalogue.add, self.owner, retry, dataset, None)

    async def job(self, kind: Kind, in_query: ReadOptions) -> str:
        catalogue, dataset = self.resources.catalogue, None
        # A retry is answered even if its own first try has filled the queue.
        if not self.key:
            await self._require_room()
        async with self._receive() as upload:
            parsed, options = await self._parse(upload, kind), upload.read_options(in_query)
            spec, dataset_id, parts = parsed["spec"], parsed["dataset_id"], parsed["parts"]
            has_data = parsed["has_records"] or (upload.is_form and upload.has_file)
            _require_one_source(kind, has_data, dataset_id, options)
            retry = self._retry(upload, options, kind, parsed["identity"], dataset_id)
            if self.key:
                if earlier := await to_thread.run_sync(catalogue.earlier, jobs, self.owner, retry):
                    return earlier
                await self._require_room()
            if has_data:
                dataset, parts = await self._ingest(upload, options, kind, spec)
        if dataset_id:
            parts = await self._check_stored(dataset_id, kind, spec)
        job = NewJob(kind, spec, dataset.id if dataset else dataset_id, parts)
        job_id = await to_thread.run_sync(catalogue.add, self.owner, retry, dataset, job)
        self.resources.dispatcher.wake()
        log.info("job_accepted", job_id=job_id, kind=kind)
        return job_id

    def _receive(self) -> AbstractAsyncContextManager[Upload]:
        return receive(self.request, self.resources.spool, self.resources.transfers, self.resources.settings)

    async def _run(self, operation: str, is_large: bool, **arguments: Any) -> Any:
        return json.loads(await self.resources.request_pool.run(self.request, operation, is_large, **arguments))

    async def _require_room(self) -> None:
        limit = self.resources.settings.max_queued_jobs
        if await to_thread.run_sync(self.resources.catalogue.backlog, self.owner) >= limit:
            detail = (
                f"You have {limit:,} jobs or parts of jobs waiting, which is the limit. "
                "Submit again once some have run."
            )
            raise EquipoiseError("queue_full", detail, status=429)

    async def _parse(self, upload: Upload, kind: Kind) -> Any:
        text = upload.take_one("spec")
        if upload.is_form and text is None:
            raise EquipoiseError(
                "invalid_form", "The form has no `spec`. With curl: -F 'spec={\"treatment\": ...}'", "spec"
            )
        return await self._run(
            "parse_request", upload.is_large and not upload.is_form, kind=kind, text=text, path=upload.path
        )

    async def _ingest(
        self, upload: Upload, options: ReadOptions, kind: Kind = "analysis", spec: str | None = None
    ) -> tuple[NewDataset, int]:
        """The data set, and the number of the job's parts."""
        dataset_id = new_id()
        arguments = {
            "path": upload.path,
            "is_request": bool(spec) and not upload.is_form,
            "options": options.model_dump(),
            "dataset_id": dataset_id,
            "kind": kind,
            "spec": spec,
        }
        try:
            stored = await self._run("ingest", upload.is_large, **arguments)
        except (EquipoiseError, ClientDisconnect):
            await to_thread.run_sync(self.resources.catalogue.discard_upload, dataset_id)
            raise
        return NewDataset(dataset_id, upload.digest.hexdigest(), stored["rows"], stored["profile"]), stored["parts"]

    async def _check_stored(self, dataset_id: str, kind: Kind, spec: str) -> int:
        """The number of the job's parts."""
        catalogue = self.resources.catalogue
        is_large = await holds_large_data(catalogue, self.owner, dataset_id)
        async with unless_deleted(catalogue, datasets, self.owner, dataset_id):
            return int(await self._run("check_stored", is_large, dataset_id=dataset_id, kind=kind, spec=spec))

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

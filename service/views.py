"""Rows as the JSON that the contract describes. Stored JSON is passed on as it is, not parsed again."""

import json
from datetime import UTC, datetime
from typing import Any

from anyio import to_thread
from fastapi import Response

from storage.catalogue import Catalogue, Record


def json_response(body: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, headers, "application/json")


def dataset_json(row: Record) -> str:
    head = {"id": row.id, "sha256": row.sha256, "rows": row.rows, "created_at": _time(row.created_at)}
    return f"{json.dumps(head)[:-1]}, {row.profile[1:]}"


async def job_json(row: Record, catalogue: Catalogue) -> str:
    status, stage, fraction, started_at = row.status, row.stage, row.fraction, row.started_at
    if row.parts and status == "queued":
        done, started_at = await to_thread.run_sync(catalogue.parts_progress, row.id)
        if started_at:
            status, fraction = "running", round(done / row.parts, 4)
            stage = "bootstrap" if row.kind == "analysis" else "parts"
    elif row.parts and status == "running":
        stage, fraction = "summing up", 1
    head: dict[str, Any] = {
        "id": row.id,
        "kind": row.kind,
        "status": status,
        "progress": {"stage": stage, "fraction": fraction},
        "dataset_id": row.dataset_id,
        "created_at": _time(row.created_at),
        "started_at": _time(started_at),
        "finished_at": _time(row.finished_at),
    }
    stored = "".join(
        f', "{name}": {getattr(row, name) or "null"}' for name in ("spec", "error", "result") if name in row._fields
    )
    return f"{json.dumps(head)[:-1]}{stored}}}"


def page_response(items: list[str], after: str | None) -> Response:
    return json_response(f'{{"items": [{", ".join(items)}], "next": {json.dumps(after)}}}')


def _time(seconds: float | None) -> str | None:
    return (
        None
        if seconds is None
        else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    )

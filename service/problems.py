"""Every failure as an RFC 9457 answer."""

from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from obstore.exceptions import BaseError as StoreError
from sqlalchemy.exc import DBAPIError, TimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from api_schemas.errors import EquipoiseError, disk_full, is_disk_full
from worker.logs import log

MEDIA_TYPE = "application/problem+json"
HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "2"}}
MEANINGS = {
    "4XX": "The request is at fault; `detail` says how.",
    "5XX": "Storage is full or out of reach; nothing was kept.",
}
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}}
    for status, meaning in MEANINGS.items()
}


def problem_response(error: Exception) -> Response:
    problem = _explained(error).problem
    headers = error.headers if isinstance(error, HTTPException) else HEADERS.get(problem.status)
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    return problem_response(error)


def _explained(error: Exception) -> EquipoiseError:
    if isinstance(error, EquipoiseError):
        return error
    if isinstance(error, HTTPException):
        return EquipoiseError(
            HTTPStatus(error.status_code).name.lower(),
            f"{error.detail}. /docs lists the routes.",
            status=error.status_code,
        )
    if isinstance(error, RequestValidationError):
        finding = error.errors()[0]
        field = str(finding["loc"][min(1, len(finding["loc"]) - 1)])
        if finding["loc"][0] == "path":
            return EquipoiseError("not_found", f"There is nothing at this path: {field}: {finding['msg']}.", status=404)
        return EquipoiseError("invalid_request", f"{field}: {finding['msg']}.", field)
    if isinstance(error, ClientDisconnect):
        return EquipoiseError("upload_cut_off", "The connection closed before the body was whole.", status=400)
    log.error("request_failed", exc_info=error)
    if is_disk_full(error):
        return disk_full()
    if isinstance(error, DBAPIError | TimeoutError | StoreError | OSError):
        return EquipoiseError("unavailable", "The service cannot reach its storage. Try again shortly.", status=503)
    return EquipoiseError(
        "internal_error", "Equipoise met a fault of its own. The operator's log has its place.", status=500
    )

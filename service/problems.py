"""Every failure as an RFC 9457 answer."""

from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import DBAPIError, TimeoutError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from api_schemas.errors import EquipoiseError, disk_full, is_disk_full
from storage.files import StorageOutage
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
    headers = dict(error.headers or {} if isinstance(error, HTTPException) else HEADERS.get(problem.status, {}))
    # The rest of such a body may never come.
    if problem.code in ("upload_stalled", "too_many_transfers"):
        headers["Connection"] = "close"
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


async def handle(request: Request, error: Exception) -> Response:
    response = problem_response(error)
    # Starlette names the methods of only the first route that has this path.
    if response.status_code == 405:
        documented = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None), ())
        response.headers["Allow"] = ", ".join(sorted(documented)).upper() or response.headers.get("Allow", "GET, HEAD")
    return response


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
        return EquipoiseError("upload_cut_off", "The connection closed before the request was answered.", status=400)
    log.error("request_failed", exc_info=error)
    if is_disk_full(error):
        return disk_full()
    if isinstance(error, DBAPIError | TimeoutError | StorageOutage | OSError):
        return EquipoiseError("unavailable", "The service cannot reach its storage. Try again shortly.", status=503)
    return EquipoiseError(
        "internal_error", "Equipoise met a fault of its own. The operator's log has its place.", status=500
    )

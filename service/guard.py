"""What happens around every request: who may ask, safe headers, and a line in the log."""

import hashlib
import ipaddress
import re
import time
import uuid
from urllib.parse import urlsplit

import structlog
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api_schemas.errors import EquipoiseError
from service.problems import problem_response
from storage.settings import Settings
from worker.logs import log

# Owns everything while no keys are set. A key for this owner reaches it later.
LOCAL_OWNER = "local"
REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
CONTENT_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; base-uri 'none'; "
    "frame-ancestors 'none'"
)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _digest(key: str) -> bytes:
    """Keys are looked up by digest, so that timing tells nothing of them."""
    return hashlib.sha256(key.encode()).digest()


class Guard:
    """ASGI middleware, and so it runs before any of the body is read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.owners = {_digest(key.get_secret_value()): owner for owner, key in settings.api_keys}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, began, status = Headers(scope=scope), time.perf_counter(), 0
        offered = headers.get("x-request-id", "")
        request_id = offered if REQUEST_ID.fullmatch(offered) else uuid.uuid4().hex
        structlog.contextvars.clear_contextvars()
        structlog.contextvars.bind_contextvars(request_id=request_id)

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, outgoing = message["status"], MutableHeaders(scope=message)
                outgoing.update(
                    {"X-Request-Id": request_id, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
                )
                # Swagger UI starts from an inline script.
                if scope["path"] != "/docs":
                    outgoing["Content-Security-Policy"] = CONTENT_POLICY
            await send(message)

        try:
            scope["state"]["owner"] = self._owner(scope["path"], headers)
            await self.app(scope, receive, send_with_headers)
        except Exception as error:
            if status:
                raise
            await problem_response(error)(scope, receive, send_with_headers)
        # The route, not the path or the query, which a caller could fill with anything.
        route = getattr(scope.get("route"), "path", None)
        ids = {
            name: value for name, value in scope.get("path_params", {}).items() if name.endswith("_id") and status < 400
        }
        log.info(
            "request",
            method=scope["method"],
            route=route,
            status=status,
            seconds=round(time.perf_counter() - began, 4),
            **ids,
        )
        return None

    def _owner(self, path: str, headers: Headers) -> str | None:
        if not self.owners:
            _require_local(headers)
            return LOCAL_OWNER
        if not path.startswith("/v1/") or path == "/v1/methods":
            return None
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or _digest(key.strip()) not in self.owners:
            raise EquipoiseError(
                "unauthorized", "Send a valid API key, as 'Authorization: Bearer KEY'.", "key", status=401
            )
        return self.owners[_digest(key.strip())]


def _require_local(headers: Headers) -> None:
    """With no keys, a page on another site must not reach this one through the user's browser."""
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        is_local = is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        is_local = False
    if not is_local or origin not in (None, f"http://{host}"):
        detail = (
            "With no API keys set, the service answers only to localhost and its own pages. "
            "Set EQUIPOISE_API_KEYS to share it."
        )
        raise EquipoiseError("foreign_origin" if is_local else "foreign_host", detail, status=403)

"""The FastAPI application, and serving it."""

import gc
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException

from service import bodies, problems
from service.connections import allow_all_descriptors, protocol_with_deadline
from service.guard import Guard
from service.resources import open_resources
from service.routes import datasets, jobs, operation, outputs
from storage.settings import Settings
from worker.logs import configure_logs, log

STATIC = Path(__file__).parent / "static"


def create_app(settings: Settings, is_stopping: Callable[[], bool]) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with open_resources(settings, is_stopping) as resources:
            # Or each full collection would pass over all that the libraries hold, in the middle of a request.
            gc.freeze()
            yield {"resources": resources}

    app: FastAPI = FastAPIOffline(
        title="Equipoise",
        summary="Causal effect estimation with propensity scores.",
        version=version("equipoise"),
        redoc_url=None,
        lifespan=lifespan,
        responses=problems.DOCUMENTED,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError), problems.handle),
        swagger_ui_parameters={"validatorUrl": None},
    )
    for routes in (jobs, outputs, datasets, operation):
        app.include_router(routes.router)
    app.add_api_route("/", lambda: FileResponse(STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.add_middleware(Guard, settings=settings)

    document = app.openapi()
    document["components"]["schemas"] |= bodies.schemas()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    return app


def serve(settings: Settings, host: str, port: int) -> None:
    configure_logs()
    allow_all_descriptors()
    config = uvicorn.Config(
        create_app(settings, lambda: server.should_exit),
        host,
        port,
        lifespan="on",
        log_config=None,
        access_log=False,
        http=protocol_with_deadline(settings.idle_seconds),
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=int(settings.drain_seconds) + 1,
    )
    server: uvicorn.Server = uvicorn.Server(config)
    log.info("serving", url=f"http://{host}:{port}", mode="cluster" if settings.broker_url else "embedded")
    server.run()

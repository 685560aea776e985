"""Routes that need no key: the methods, health and metrics."""

import asyncio
from collections.abc import Callable
from typing import get_args

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from api_schemas.adjustments import ADJUSTMENTS
from api_schemas.job import Health
from api_schemas.methods import METHODS, WIRE_METHODS, MethodInfo, Methods
from api_schemas.spec import Estimand
from service.metrics import exposition
from service.resources import Shared

router = APIRouter(tags=["service"])
PROBE_SECONDS = 4


@router.get("/v1/methods")
def list_methods() -> Methods:
    methods = [
        MethodInfo(
            name=name,
            description=METHODS[name].description,
            tunable=METHODS[name].tunable,
            hyperparameters=METHODS[name].hyperparameters.model_json_schema()["properties"],
        )
        for name in WIRE_METHODS
    ]
    return Methods(methods=methods, adjustments=list(ADJUSTMENTS), estimands=list(get_args(Estimand)))


@router.get("/healthz")
async def is_alive() -> Health:
    return Health(status="ok")


@router.get("/readyz", responses={503: {"model": Health}})
async def is_ready(resources: Shared, response: Response) -> Health:
    """Whether the database, the files, and the broker or local workers all answer."""
    catalogue, dispatcher = resources.catalogue, resources.dispatcher
    probes: dict[str, Callable[[], object]] = {
        "database": lambda: catalogue.unfinished([""]),
        "files": catalogue.files.probe,
        "broker" if resources.settings.broker_url else "workers": dispatcher.probe,
    }
    checks = dict(zip(probes, await asyncio.gather(*map(_answers, probes.values())), strict=True))
    checks["assistants"] = resources.request_pool.are_warm()
    response.status_code = 200 if all(checks.values()) else 503
    return Health(status="ok" if all(checks.values()) else "unavailable", checks=checks)


async def _answers(probe: Callable[[], object]) -> bool:
    try:
        return await asyncio.wait_for(asyncio.to_thread(probe), PROBE_SECONDS) is not False
    except Exception:
        return False


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(resources: Shared) -> bytes:
    """For Prometheus. Job figures come from the database, so any API process gives those of all workers."""
    return exposition(resources.catalogue.engine)

"""Liveness, readiness and metrics."""

import contextlib
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from heatlink.api import metrics
from heatlink.api.access import Role
from heatlink.api.call import Call
from heatlink.api.problems import documented
from heatlink.api.routing import new_router
from heatlink.errors import Unavailable
from heatlink.schemas.common import Rights
from heatlink.schemas.jobs import UNFINISHED
from heatlink.store import jobs

public = APIRouter(tags=["Operation"], responses=documented([403]))
router = new_router("Operation", "")


@public.get("/healthz")
async def check_health() -> dict[str, str]:
    """200 while the process runs."""
    return {"status": "ok"}


@public.get("/readyz", responses=documented([503]))
async def check_readiness(request: Request) -> dict[str, str]:
    """200 once requests are served at full speed, and while the database can be followed."""
    service = request.state.service
    if reason := "Shutting down." if service.draining else service.registry.why_not_ready():
        raise Unavailable(reason)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def get_metrics(call: Call) -> Response:
    """Prometheus metrics."""
    metrics.measure(call.service)
    with contextlib.suppress(Unavailable):
        statuses = [job.status for job in await call.service.read(jobs.unfinished)]
        for status in UNFINISHED:
            metrics.JOBS.labels(status).set(statuses.count(status))
    return Response(
        await call.service.blocking.run(metrics.exposition), media_type=CONTENT_TYPE_LATEST
    )


@router.get("/v1/access", response_model=Rights)
async def get_access(call: Call) -> Any:
    """What the caller's key may do."""
    return {"can_write": call.caller.role is Role.ADMIN}

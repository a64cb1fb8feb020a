"""The ASGI application."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from heatlink.api import metrics
from heatlink.api.call import MAX_JSON_BYTES
from heatlink.api.console import DOCS_FILES, add_console
from heatlink.api.gateway import Gateway
from heatlink.api.openapi import complete_the_document
from heatlink.api.problems import handle_errors
from heatlink.api.routes import (
    datasets,
    health,
    items,
    jobs,
    links,
    placements,
    recommendations,
    submissions,
)
from heatlink.datasets.service import Service
from heatlink.lists.warmup import compile_first_kernels, compile_kernels
from heatlink.logs import configure_logging
from heatlink.settings import Settings
from heatlink.threads import end_with_parent

ROUTERS = [
    recommendations.router,
    recommendations.facts,
    links.adding,
    links.router,
    items.updating,
    items.router,
    placements.router,
    datasets.router,
    submissions.router,
    jobs.router,
    health.public,
    health.router,
]


def create_app() -> ASGIApp:
    settings = Settings()
    configure_logging(settings.log_level)
    # How long a thread that runs Python, such as a search, can keep the event loop waiting.
    sys.setswitchinterval(0.0005)
    routes = [route for router in ROUTERS for route in router.routes]
    app: ASGIApp = Gateway(create_api(settings), settings, routes)
    if settings.cors_origins:
        app = CORSMiddleware(
            app,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "Idempotency-Key", "X-Request-ID"],
            expose_headers=["Location", "Retry-After", "X-Request-ID"],
            max_age=3600,
        )
    return app


def create_api(settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        compile_first_kernels()
        service = Service(settings, prepare=compile_kernels)
        _drain_on_signals(service)
        end_with_parent()
        measuring = asyncio.create_task(_keep_measuring(service))
        yield {"service": service}
        measuring.cancel()
        service.stop()

    app = FastAPIOffline(
        title="Heatlink",
        version=version("heatlink"),
        summary="Live recommendations by biased heat conduction, and Boolean matrix factorization.",
        docs_url=None,
        static_url=f"/{DOCS_FILES}",
        redoc_url=None,
        servers=[{"url": "."}],  # wherever the document itself was found
        lifespan=lifespan,
        redirect_slashes=False,
        max_body_size=MAX_JSON_BYTES,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        # Spans would carry paths, and with them users' ids.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    handle_errors(app)
    for router in ROUTERS:
        app.include_router(router)
    add_console(app)
    complete_the_document(app)
    return app


def _drain_on_signals(service: Service) -> None:
    """Uvicorn finishes open requests. Long polls need telling, so that they end early."""
    for number in (signal.SIGTERM, signal.SIGINT):

        def drain(*arguments: Any, stop: Any = signal.getsignal(number)) -> None:  # noqa: B008
            service.draining = True
            stop(*arguments)

        signal.signal(number, drain)


async def _keep_measuring(service: Service) -> None:
    while True:
        metrics.measure(service)
        await asyncio.sleep(1)

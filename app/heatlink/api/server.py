"""`heatlink serve`: checks, first-start set-up, and the server processes."""

import contextlib
import os
import signal
import socket
import sys
import tempfile

import uvicorn

from heatlink.datasets import demo
from heatlink.errors import Invalid
from heatlink.hosts import is_loopback
from heatlink.jobs import scratch
from heatlink.jobs.supervisor import supervising
from heatlink.lists.warmup import compile_first_kernels
from heatlink.logs import configure_logging
from heatlink.settings import CONNECTIONS_PER_PROCESS, Settings
from heatlink.store.database import Database

UVICORN_OPTIONS = {
    "http": "heatlink.api.protocol:Protocol",
    "log_config": None,
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "ws": "none",
    "timeout_graceful_shutdown": 20,
    "timeout_worker_healthcheck": 60,
}


def serve(host: str, port: int, processes: int, workers: int, with_demo: bool) -> None:
    settings = Settings()
    configure_logging(settings.log_level)
    if settings.admin_key is None and not is_loopback(host):
        raise Invalid(
            f"Listening on {host} would open the service to the network with no key. Set "
            "HEATLINK_ADMIN_KEY, for example to the output of `openssl rand -hex 24`."
        )
    _check_port(host, port)
    _share_connections(settings, processes + workers)
    if workers:
        scratch.prepare(settings.scratch_dir)
    _find_temporary_folder(settings)
    with contextlib.closing(Database.of(settings)) as db:
        db.migrate()
        if with_demo:
            demo.create_demo(db)
    with contextlib.ExitStack() as stack:
        _say("Loading kernels. The first start compiles them, which takes about half a minute.")
        # Uvicorn raises the signal again once it has drained; exiting so stops the workers too.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        stack.enter_context(supervising(settings, workers))
        compile_first_kernels()
        _say(_welcome(settings, host, port, with_demo))
        if processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                tempfile.TemporaryDirectory()
            )
        options = {"host": host, "port": port, "workers": processes, **UVICORN_OPTIONS}
        uvicorn.run("heatlink.api.app:create_app", factory=True, **options)  # type: ignore[arg-type]


def _share_connections(settings: Settings, processes: int) -> None:
    """The limit is for the whole server. Each of its processes reads its own part of it."""
    if total := settings.database_connections:
        if total < (least := CONNECTIONS_PER_PROCESS * processes):
            raise Invalid(
                f"{processes} API and worker processes need {least} database connections. Raise "
                "HEATLINK_DATABASE_CONNECTIONS, or lower --processes or --workers."
            )
        os.environ["HEATLINK_DATABASE_CONNECTIONS"] = str(total // processes)


def _find_temporary_folder(settings: Settings) -> None:
    """Uploads and downloads pass through one. A read-only container may have only its data."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        scratch.prepare(settings.scratch_dir)
        os.environ["TMPDIR"] = str(settings.scratch_dir)


def _check_port(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise Invalid(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port."
        ) from None


def _welcome(settings: Settings, host: str, port: int, with_demo: bool) -> str:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    lines = [f"Heatlink is at {url}, and its API docs at {url}/docs"]
    if with_demo:
        key = ' -H "Authorization: Bearer $HEATLINK_ADMIN_KEY"' if settings.admin_key else ""
        path = f"/v1/datasets/{demo.NAME}/users/user-1/recommendations?limit=5&lambda=0.7"
        lines += ["The demo dataset is a synthetic bookshop. Try:", f"  curl{key} '{url}{path}'"]
    return "\n".join(lines)


def _say(text: str) -> None:
    print(text, file=sys.stdout, flush=True)

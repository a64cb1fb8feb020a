"""`heatlink serve`: checks, first-start set-up, and the server processes."""

import contextlib
import os
import signal
import socket
import sys
import tempfile

import uvicorn

from heatlink.api.access import is_loopback
from heatlink.datasets import demo
from heatlink.diffusion.warmup import compile_kernels
from heatlink.errors import Invalid
from heatlink.jobs.supervisor import supervising
from heatlink.logs import configure_logging
from heatlink.settings import Settings
from heatlink.store.database import Database

UVICORN_OPTIONS = {
    "http": "heatlink.api.protocol:Protocol",
    "log_config": None,
    "access_log": False,
    "proxy_headers": False,
    "server_header": False,
    "ws": "none",
    "timeout_keep_alive": 75,  # longer than load balancers keep an idle connection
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
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(contextlib.closing(Database(settings.url)))
        db.migrate()
        if with_demo:
            demo.create_demo(db)
        _say("Loading kernels. The first start compiles them, which takes about half a minute.")
        # Uvicorn raises the signal again once it has drained; exiting so stops the workers too.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        stack.enter_context(supervising(db, workers))
        compile_kernels()
        _say(_welcome(settings, host, port, with_demo))
        if processes > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                tempfile.TemporaryDirectory()
            )
        options = {"host": host, "port": port, "workers": processes, **UVICORN_OPTIONS}
        uvicorn.run("heatlink.api.app:create_app", factory=True, **options)  # type: ignore[arg-type]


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

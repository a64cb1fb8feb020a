"""Real Heatlink processes on loopback."""

import contextlib
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from harness.postgres import free_port
from heatlink import Client

HEATLINK = [sys.executable, "-m", "heatlink"]


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("HEATLINK_")}
    return inherited | {f"HEATLINK_{name.upper()}": str(value) for name, value in settings.items()}


def eventually(check, seconds=60, pause=0.02):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(pause)
    return value


class Process:
    """A `heatlink` command in a process group of its own."""

    def __init__(self, url, *arguments, command=HEATLINK, **settings):
        self._folder = tempfile.TemporaryDirectory(prefix="heatlink-")
        self.folder = Path(self._folder.name)
        self.command = [*command, *map(str, arguments)]
        self.env = environment(database_url=url, data_dir=self.folder, **settings)

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.kill()
        self._folder.cleanup()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()


class Server(Process):
    def __init__(self, url, *arguments, workers=0, **settings):
        port = free_port()
        super().__init__(url, "serve", "--port", port, "--workers", workers, *arguments, **settings)
        self.url, key = f"http://127.0.0.1:{port}", settings.get("admin_key")
        self.http = self.client(key)

    def client(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def start(self):
        super().start()
        eventually(self.is_ready, 900, 0.05)
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def api(self, name=None):
        """The Python client on a new dataset, which does not tune itself."""
        client = Client(self.url, self.env.get("HEATLINK_ADMIN_KEY"), self.dataset(name).name)
        client.configure(auto_tune=False)
        return client

    def dataset(self, name=None):
        name = name or f"test-{secrets.token_hex(4)}"
        self.http.put(f"/v1/datasets/{name}").raise_for_status()
        return DatasetCalls(self.http, name)


class DatasetCalls:
    """Plain HTTP calls under one dataset's path."""

    def __init__(self, http, name):
        self.http, self.name, self.path = http, name, f"/v1/datasets/{name}"

    def request(self, method, path="", **options):
        return self.http.request(method, self.path + path, **options)

    def ok(self, method, path="", **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path="", **params):
        return self.ok("GET", path, params={name.rstrip("_"): v for name, v in params.items()})

    def post(self, path, **body):
        return self.ok("POST", path, json={name.rstrip("_"): v for name, v in body.items()})

    def add(self, links):
        fields = ("user", "item", "timestamp")
        return self.post("/links", links=[dict(zip(fields, link, strict=False)) for link in links])

    def ids(self, user, **options):
        return [
            item["id"] for item in self.get(f"/users/{user}/recommendations", **options)["items"]
        ]

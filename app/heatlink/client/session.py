"""What all calls share: the connection, the dataset, the versions seen, and running a job."""

import copy
import json
import os
import secrets
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic import BaseModel

from heatlink.client import data
from heatlink.client.flows import ApiError, Flow, send
from heatlink.hosts import is_loopback
from heatlink.schemas.jobs import UNFINISHED, Job, Kind

OnProgress = Callable[[Job], object] | None
DEFAULT_URL = "http://127.0.0.1:8000"


def encoded(id_: Any) -> str:
    text = str(data.plain(id_))
    if text in ("", ".", ".."):  # the URL would name something else
        raise ValueError(f"{text!r} is not an id.")
    return quote(text, safe="")


class Session:
    connection: Any

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        dataset: str = "default",
        *,
        retries: int = 3,
        timeout: float | None = 120,
        transport: httpx.BaseTransport | httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """`url` and `key` default to HEATLINK_URL and HEATLINK_KEY."""
        key = key or os.environ.get("HEATLINK_KEY")
        url = url or os.environ.get("HEATLINK_URL") or DEFAULT_URL
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # A proxy from the environment would reach its own loopback, and would see the key.
        address = httpx.URL(url)
        direct = {f"all://{address.netloc.decode()}": None} if is_loopback(address.host) else None
        self.http = self.connection(
            base_url=url, headers=headers, timeout=timeout, transport=transport, mounts=direct
        )
        self.name, self._retries = dataset, retries
        self._versions: dict[str, int] = {}

    def dataset(self, name: str) -> Self:
        """A client for another dataset, on the same connection."""
        other = copy.copy(self)
        other.name = name
        return other

    def _send(
        self, method: str, path: str, repeatable: bool = False, **parts: Any
    ) -> Flow[httpx.Response]:
        """A path that starts with ~ lies under the dataset."""
        path = f"/v1/datasets/{encoded(self.name)}{path[1:]}" if path[0] == "~" else path
        for name in parts.keys() & {"params", "json", "data"}:
            parts[name] = {
                key.rstrip("_"): value for key, value in parts[name].items() if value is not None
            }
        request = self.http.build_request(method, path, **parts)
        return (yield from send(request, repeatable or method in ("GET", "PUT"), self._retries))

    def _ask[Model: BaseModel](
        self, model: type[Model], method: str, path: str, repeatable: bool = False, **parts: Any
    ) -> Flow[Model]:
        """Each version seen is remembered, so that no later read, on any replica, is older."""
        answer = model.model_validate_json(
            (yield from self._send(method, path, repeatable, **parts)).content
        )
        dataset = answer.dataset if isinstance(answer, Job) else path[0] == "~" and self.name
        if dataset:
            self._saw(dataset, getattr(answer, "version", None) or 0)
        return answer

    def _saw(self, dataset: str, version: int) -> None:
        self._versions[dataset] = max(self._versions.get(dataset, 0), version)

    def _fresh(self, **options: Any) -> dict[str, Any]:
        least = max(self._versions.get(self.name, 0), options.get("min_version") or 0)
        return dict(data.plain(options), min_version=least or None)

    def _pages(
        self, model: type[BaseModel], path: str, field: str, most: int | None, **params: Any
    ) -> Flow[list[Any]]:
        found: list[Any] = []
        while most is None or len(found) < most:
            params["limit"] = 1000 if most is None else min(most - len(found), 1000)
            page: Any = yield from self._ask(model, "GET", path, params=params)
            found += getattr(page, field)
            if page.next is None:
                break
            params["cursor"] = page.next
        return found

    def _submit(self, kind: Kind, source: Any, options: dict[str, Any]) -> Flow[Job]:
        path = f"~/{kind.replace('_', '-')}s"
        if kind == "factorization" and source is not None:
            path = "/v1/factorizations"
        headers, options = {"Idempotency-Key": secrets.token_hex(16)}, data.plain(options)
        opened = (
            nullcontext(None) if source is None else data.upload(source, kind == "factorization")
        )
        with opened as upload:
            parts: dict[str, Any] = {"json": options}
            if upload:
                fields = {name: _joined(value) for name, value in options.items()}
                parts = {"files": {"file": upload[0]}, "data": upload[1] | fields}
            return (yield from self._ask(Job, "POST", path, True, headers=headers, **parts))

    def _wait(self, id_: str, progress: OnProgress) -> Flow[Job]:
        while True:
            params = {"wait": 0.25 if progress else min((self.http.timeout.read or 60) / 2, 30)}
            job = yield from self._ask(Job, "GET", f"/v1/jobs/{encoded(id_)}", params=params)
            if progress:
                progress(job)
            if job.error:
                raise ApiError(job.error.status, job.error.detail)
            if job.status not in UNFINISHED:
                return job

    def _run[Model: BaseModel](
        self,
        model: type[Model],
        kind: Kind,
        source: Any,
        progress: OnProgress,
        options: dict[str, Any],
    ) -> Flow[tuple[Job, Model]]:
        job = yield from self._submit(kind, source, options)
        job = yield from self._wait(job.id, progress)
        path = f"/v1/jobs/{job.id}/result"
        return job, (yield from self._ask(model, "GET", path, params={"format": "json"}))


def _joined(value: Any) -> Any:
    if isinstance(value, list) and any(isinstance(member, list) for member in value):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list) else value


def batches(rows: list[Any], size: int) -> Iterable[list[Any]]:
    """At least one, so that an empty call still learns the version."""
    return (rows[start : start + size] for start in range(0, len(rows) or 1, size))

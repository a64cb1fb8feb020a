"""Answering with a file that is written first, off the event loop."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi.responses import Response, StreamingResponse

from heatlink.api.routing import Call

MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "npz": "application/octet-stream",
    "png": "image/png",
}
BINARY: dict[str, Any] = {media_type: {} for media_type in MEDIA_TYPES.values()}
_CHUNK = 1 << 20


async def file_response(call: Call, name: str, write: Callable[[Path], str]) -> Response:
    """`write` fills a path, and returns the format."""

    def prepare() -> Response:
        with tempfile.TemporaryDirectory(prefix="heatlink-") as folder:
            form = write(path := Path(folder, "download"))
            # Open, it outlives its folder; nothing is left behind however the download ends.
            file, size = path.open("rb"), path.stat().st_size
        headers = {"Content-Length": str(size)}
        if form != "json":
            headers["Content-Disposition"] = f'attachment; filename="{name}.{form}"'
        media_type = MEDIA_TYPES.get(form, "application/json")
        if size <= _CHUNK:
            with file:
                return Response(file.read(), headers=headers, media_type=media_type)
        return StreamingResponse(
            iter(lambda: file.read(_CHUNK), b""), headers=headers, media_type=media_type
        )

    return await call.service.downloading.run(prepare)

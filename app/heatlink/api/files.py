"""Answering with a file that is written first, off the event loop."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from fastapi.responses import Response, StreamingResponse

from heatlink.api.call import Call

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
            file = path.open("rb")
        saving = {"Content-Disposition": f'attachment; filename="{name}.{form}"'}
        return chunked_response(file, form, {} if form == "json" else saving)

    return await call.service.downloading.run(prepare)


def chunked_response(file: IO[bytes], form: str, headers: dict[str, str]) -> Response:
    """The whole of `file`, in pieces small enough to hold up no other answer."""
    size, media_type = file.seek(0, os.SEEK_END), MEDIA_TYPES.get(form, "application/json")
    file.seek(0)
    headers = headers | {"Content-Length": str(size)}
    if size <= _CHUNK:
        with file:
            return Response(file.read(), headers=headers, media_type=media_type)
    chunks = iter(lambda: file.read(_CHUNK), b"")
    return StreamingResponse(chunks, headers=headers, media_type=media_type)

"""A tiny shop on its own origin. Its backend holds the admin key; its page holds a user token.

Run it with `python shop.py [PORT]`, and HEATLINK_URL and HEATLINK_KEY set. See README.md.
"""

import secrets
import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import Cookie, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse

from heatlink import ApiError, Client, Unreachable

heatlink = Client(dataset="demo")
app = FastAPI(openapi_url=None)


@app.get("/")
def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("index.html"))


@app.post("/session")
def session(response: Response, visitor: Annotated[str | None, Cookie()] = None) -> dict[str, str]:
    """A real shop takes the user from its own sign-in. The prefix keeps visitors apart from
    them."""
    visitor = visitor or secrets.token_hex(16)
    response.set_cookie("visitor", visitor, httponly=True, samesite="strict")
    user = f"visitor-{visitor}"
    dataset = heatlink.http.base_url.join(f"/v1/datasets/{heatlink.name}")
    try:
        return {"dataset": str(dataset), "user": user, "token": heatlink.token(user).token}
    except (ApiError, Unreachable) as error:
        raise HTTPException(503, str(error)) from None


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 8080)

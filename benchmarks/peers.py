"""What a Python team would otherwise build. `python -m benchmarks.peers APP PORT ARGUMENT`."""

import sys
import time

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from heatlink.api.server import UVICORN_OPTIONS

app = FastAPI()


class Item(BaseModel):
    id: str
    score: float


class Items(BaseModel):
    items: list[Item]


class Link(BaseModel):
    user: str | int
    item: str | int


class Links(BaseModel):
    links: list[Link]


def als(name):
    """`implicit` ALS with 64 factors, behind an async route with a response model."""
    from implicit.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    from benchmarks import data

    links = csr_matrix(data.matrix_of(*data.load(name)))
    model = AlternatingLeastSquares(64, num_threads=1)
    began = time.perf_counter()
    model.fit(links, show_progress=False)
    print(f"trained in {time.perf_counter() - began}", flush=True)

    @app.get("/v1/datasets/default/users/{user}/recommendations", response_model=Items)
    async def recommend(user: int, limit: int = 10):
        ids, scores = model.recommend(user, links[user], N=limit)
        return {
            "items": [
                {"id": str(i), "score": s}
                for i, s in zip(ids.tolist(), scores.tolist(), strict=True)
            ]
        }


def store(url):
    """SQLAlchemy, with one durable commit a request. The faster route counts."""
    from sqlalchemy import create_engine, event, text

    is_sqlite = url.startswith("sqlite")
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"), pool_size=32)
    if is_sqlite:
        event.listen(
            engine,
            "connect",
            lambda db, _: db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL"),
        )
    with engine.begin() as conn:
        conn.exec_driver_sql("CREATE TABLE plain (u text, i text, at bigint, PRIMARY KEY (u, i))")
    insert = text(
        "INSERT INTO plain VALUES (:u, :i, :at) ON CONFLICT (u, i) DO UPDATE SET at = :at"
    )

    def add(body: Links):
        with engine.begin() as conn:
            conn.execute(
                insert,
                [
                    {"u": str(link.user), "i": str(link.item), "at": time.time_ns()}
                    for link in body.links
                ],
            )
        return {"added": len(body.links)}

    async def add_inline(body: Links):
        return add(body)

    app.post("/threaded/links")(add)
    app.post("/inline/links")(add_inline)


if __name__ == "__main__":
    {"als": als, "store": store}[sys.argv[1]](sys.argv[3])
    app.get("/readyz")(lambda: {})
    uvicorn.run(app, port=int(sys.argv[2]), **UVICORN_OPTIONS)

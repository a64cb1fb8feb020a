import asyncio
import subprocess
import sys
from datetime import datetime

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from harness.postgres import free_port
from harness.server import Server
from heatlink import ApiError, AsyncClient, Client, Unreachable
from heatlink.client.data import link_records

PAIRS = [(0, 1), (0, 2), (1, 1)]
CELLS = np.array([[1, 1, 0], [1, 1, 1], [0, 1, 1]])


@pytest.mark.parametrize(
    "links",
    [
        PAIRS,
        np.array(PAIRS),
        [{"user": user, "item": item, "timestamp": datetime(2024, 1, 1)} for user, item in PAIRS],
        pd.DataFrame(PAIRS, columns=["who", "what"], dtype=float),
        pd.DataFrame(
            {
                "timestamp": pd.to_datetime(["2024-01-01", None, None]),
                "item": [1, 2, 1],
                "user": [0, 0, 1],
            }
        ),
        pl.DataFrame(PAIRS, ["user", "item"], orient="row"),
        scipy.sparse.csr_array([[0, 1, 1], [0, 1, 0]]),
    ],
    ids=["tuples", "array", "dicts", "pandas floats", "pandas times", "polars", "scipy"],
)
def test_links_come_in_every_usual_form(api, links):
    assert api.add_links(links).added == 3
    assert [item.id for item in api.recommend(1).items] == ["2"]


@pytest.mark.parametrize(
    "form",
    [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, scipy.sparse.coo_array],
    ids=lambda f: f.__qualname__,
)
def test_matrices_come_in_every_usual_form_and_factors_return_as_arrays(api, form):
    found = api.factorize(form(CELLS), rank=2)
    assert (found.row_factors @ found.column_factors == CELLS).all()


def test_every_call_reaches_its_route(api):
    assert (
        api.import_file(pl.DataFrame({"user": ["a/b", "c", "c"], "item": ["x", "x", "y"]})).added
        == 3
    )
    api.update_items(
        pd.DataFrame({"id": ["x", "y"], "title": ["X", None], "categories": [[], ["tea"]]})
    )
    assert api.item("x").title == "X"
    assert (
        api.recommend("a/b", category="tea", lambda_=1).items[0].id
        == api.similar("x").items[0].id
        == "y"
    )
    assert api.popular(recent=False).items[0].id == "x"
    assert len(api.recommend_many(["c"] * 1001).results) == 1001
    api.merge("a/b", "d")
    assert [user.id for user in api.users()] == ["c", "d"]
    assert (
        api.delete_links([("c", "y")]).removed
        == api.delete_user("d").removed
        == api.delete_item("x").removed
        == 1
    )
    assert api.token("c").token
    assert api.name in [dataset.name for dataset in api.datasets()]
    [job] = api.jobs(dataset=api.name)
    api.delete_job(job.id)
    with pytest.raises(ApiError, match="no job"):
        api.job(job.id)
    with pytest.raises(ValueError, match="not an id"):
        api.delete_user("..")


def test_the_async_client_has_the_same_calls(api, server):
    async def use():
        async with AsyncClient(server.url, dataset=api.name) as client:
            await asyncio.gather(*(client.add_links([pair]) for pair in PAIRS))
            with pytest.raises(ApiError, match="Did you mean 'lambda'") as failure:
                await client.recommend(1, lamda=1)
            return (
                await client.recommend(1),
                (await client.factorize(CELLS, rank=2)).error,
                failure.value.status,
            )

    assert asyncio.run(use()) == (api.recommend(1), 0, 422)


@pytest.mark.parametrize(
    ("fault", "tries"),
    [
        (429, (2, 2, 2)),
        (503, (2, 1, 2)),
        (httpx.ReadTimeout, (2, 1, 2)),
        (httpx.ConnectError, (2, 2, 2)),
        (500, (1, 1, 1)),
    ],
)
def test_a_call_is_retried_only_where_that_is_safe(fault, tries):
    requests = []

    def fail(request):
        requests.append(request)
        if isinstance(fault, int):
            return httpx.Response(fault)
        raise fault("no luck")

    client, counts = Client(transport=httpx.MockTransport(fail), retries=1), []
    for call in (
        lambda: client.recommend("a"),
        lambda: client.add_links(PAIRS),
        lambda: client.factorize(CELLS),
    ):
        requests.clear()
        with pytest.raises((ApiError, Unreachable)):
            call()
        counts.append(len(requests))
    assert tuple(counts) == tries
    assert len({request.headers["idempotency-key"] for request in requests}) == 1


def test_a_client_reads_its_writes_on_any_replica(postgres):
    url, versions = postgres.new_database(), []
    with Server(url) as first, Server(url) as second, first.api() as client:
        client.http.event_hooks["request"] = [
            lambda request: versions.append(request.url.params.get("min_version"))
        ]
        for step in range(20):
            client.http.base_url = first.url
            version = client.add_links([("a", step)]).version
            client.http.base_url = second.url
            assert (client.recommend("a").version, versions[-1]) == (version, str(version))


@pytest.mark.parametrize(
    "code", ["from heatlink import Client", "from heatlink.cli.main import app"]
)
def test_neither_the_client_nor_the_command_line_loads_numba_or_the_server(code):
    check = (
        f"{code}; import sys; print({{'numba', 'sqlalchemy', 'fastapi', 'pandas'}} &"
        " set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "links",
    [
        pd.DataFrame({"item_id": [1], "user_id": [0]}),
        pl.DataFrame({"product_name": [1], "who": [0]}),
        list(pd.DataFrame({"movieId": [1], "userId": [0]}).itertuples(index=False)),
        scipy.sparse.coo_array(([2, np.nan, -1, 1, -1], ([0, 0, 1, 1, 1], [1, 0, 0, 1, 1]))),
    ],
    ids=["pandas", "polars", "named tuples", "scipy"],
)
def test_columns_go_by_their_names_and_only_positive_cells_are_links(links):
    assert link_records(links) == [{"user": 0, "item": 1}]


@pytest.mark.parametrize("names", [["sku", "isbn"], ["user", "rating"], ["date", "sku"]], ids=str)
def test_two_columns_that_are_not_a_user_and_an_item_are_refused(names):
    with pytest.raises(ValueError, match="Name two"):
        link_records(pd.DataFrame(PAIRS, columns=names))


@pytest.mark.parametrize("form", [pd.DataFrame, lambda cells: pl.DataFrame(cells).fill_nan(None)])
def test_a_frame_of_ones_and_nan_must_say_what_nan_means(api, form):
    frame = form(np.where(np.eye(3), 1, np.nan))
    with pytest.raises(ApiError, match="Set blank"):
        api.factorize(frame, lossless=True)
    assert api.factorize(frame, lossless=True, blank="zero").rank == 3


def test_another_datasets_job_leaves_this_ones_reads_alone(api, server):
    other = server.api()
    for step in range(5):
        other.add_links([("a", step)])
    other.import_file(b"user,item\na,x\n")
    [job] = other.jobs(dataset=other.name)
    assert api.job(job.id) == api.wait(job.id) == api.cancel(job.id)
    assert api.recommend("a").version == 1


def test_loopback_calls_pass_by_a_proxy_and_need_no_timeout(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert Client(server.url, timeout=None).factorize(CELLS, rank=2).error == 0

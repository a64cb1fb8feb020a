import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from harness.postgres import Postgres, find_binaries
from harness.server import Server
from heatlink.evaluation import static
from heatlink.factorization import solver
from heatlink.lists import warmup
from heatlink.scoring.rowcache import cache
from heatlink.store.database import Database

settings.register_profile(
    "heatlink",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("heatlink")


def need(part, present, advice):
    """Skip where an optional part is missing, unless HEATLINK_TEST_REQUIRE names it."""
    if not present:
        required = part in os.environ.get("HEATLINK_TEST_REQUIRE", "").split(",")
        (pytest.fail if required else pytest.skip)(f"{part} is missing: {advice}")


def pytest_sessionstart(session):
    """Compile once, here, so that no test's time limit is spent on it."""
    if not hasattr(session.config, "workerinput"):
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            modules = (warmup, solver, static)
            for done in [pool.submit(module.compile_kernels) for module in modules]:
                done.result()


def always_use_rows(patch):
    """On a graph as small as a test's, a walk is otherwise found cheaper than any row."""
    patch.setattr(cache, "query_cost", lambda size: -(10**9))
    patch.setattr(cache, "BOUND_ROW_COST", 0)
    patch.setattr(cache, "EXACT_ROW_COST", 0)


@pytest.fixture(scope="session")
def data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HEATLINK_TEST_DATA", default))
    need(
        "data",
        folder.is_dir(),
        "set HEATLINK_TEST_DATA to a folder laid out as docs/development.md says",
    )
    return folder


@pytest.fixture(scope="session")
def postgres():
    need("postgres", find_binaries(), "install its server binaries")
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_url(request, tmp_path_factory):
    """Makes empty databases of one kind."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres").new_database
    return lambda: f"sqlite:///{tmp_path_factory.mktemp('sqlite')}/heatlink.db"


@pytest.fixture
def url(new_url):
    return new_url()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/heatlink.db"


@pytest.fixture
def db(url):
    with closing(Database(url)) as database:
        database.migrate()
        yield database


@pytest.fixture(scope="session")
def server(new_url):
    with Server(new_url(), workers=1) as running:
        yield running
        assert '"level":"error"' not in running.log, running.log


@pytest.fixture
def dataset(server):
    calls = server.dataset()
    calls.ok("PATCH", json={"auto_tune": False})
    yield calls
    calls.request("DELETE")


@pytest.fixture
def api(server):
    with server.api() as client:
        yield client
        client.delete()

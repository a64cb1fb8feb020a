import gzip
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

from heatlink import Client
from tests.support.server import HEATLINK, Server, environment


def heatlink(url, *arguments):
    return subprocess.run(
        [*HEATLINK, *arguments], env=environment(database_url=url), capture_output=True, text=True
    )


def test_a_backup_made_while_serving_restores_into_postgres(url, postgres, tmp_path):
    file, target, done = tmp_path / "backup.db", postgres.new_database(), threading.Event()
    with Server(url, "--demo", workers=1) as server, server.api("busy") as busy:
        demo = busy.dataset("demo")
        demo.configure({"lambda": 0.7, "trend": 1})
        job = busy.factorize(np.eye(3), rank=2).job
        before = (
            demo.recommend("user-1", explain=True),
            demo.export(),
            demo.export("items"),
            busy.result(job),
        )

        def write_in_pairs():
            while not done.is_set():
                step = busy.info().links
                busy.add_links([(step, "x"), (step, "y")])

        (writer := threading.Thread(target=write_in_pairs)).start()
        backed_up = heatlink(url, "backup", file)
        done.set()
        writer.join()
    assert backed_up.returncode == heatlink(target, "restore", file).returncode == 0
    assert "already holds data" in heatlink(target, "restore", file).stderr
    assert "exists" in heatlink(url, "backup", file).stderr
    with Server(target) as server, Client(server.url, dataset="demo") as demo:
        assert (
            demo.recommend("user-1", explain=True),
            demo.export(),
            demo.export("items"),
            demo.result(job),
        ) == before
        info = demo.dataset("busy").info()
        assert info.links == 2 * info.users == 2 * (info.version - 1) > 0
        assert server.api("new").add_links([("a", "x")]).added == 1


@pytest.mark.parametrize(
    "fixture",
    sorted(Path(__file__).parents[1].glob("fixtures/schema-*.db.gz")),
    ids=lambda p: p.name,
)
def test_a_database_of_every_schema_opens_whole(fixture, url, tmp_path):
    (file := tmp_path / "old.db").write_bytes(gzip.decompress(fixture.read_bytes()))
    if url.startswith("sqlite"):
        url = f"sqlite:///{file}"
    else:
        assert heatlink(url, "restore", file).returncode == 0
    with Server(url, job_retention_days=1e5) as server, Client(server.url, dataset="shop") as shop:
        assert (shop.info().links, shop.info().defaults.lambda_) == (4, 1)
        assert [(item.id, item.title, item.score) for item in shop.recommend("ann").items] == [
            ("jam", "Jam", 0.25)
        ]
        assert (shop.item("tea").attributes, shop.links("ann")[0].first_at.year) == (
            {"price": 3},
            2024,
        )
        [job] = shop.jobs(kind="factorization")
        assert shop.result(job.id, "csv", "errors").count(b"false_negative") == 1

import subprocess
import threading

import numpy as np
import pytest

from harness.server import HEATLINK, Server, environment, eventually
from heatlink import Client
from heatlink.datasets.registry import Registry
from heatlink.errors import NotFound
from heatlink.settings import Settings
from heatlink.store.backup import back_up
from heatlink.store.log import editing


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


def test_a_restore_is_refused_while_a_server_uses_the_database(db, new_url, tmp_path):
    back_up(db, file := tmp_path / "backup.db")
    with Server(target := new_url()):
        refused = heatlink(target, "restore", file)
    assert (refused.returncode, "Stop it first" in refused.stderr) == (1, True)
    eventually(lambda: heatlink(target, "restore", file).returncode == 0)


def test_a_key_that_passes_to_another_dataset_never_serves_it_under_the_old_name(db):
    """As when the database itself is put back to an earlier moment."""
    registry = Registry(db, Settings())
    registry.create("old")
    old = registry.find("old")
    with db.writing() as conn:
        conn.exec_driver_sql("UPDATE datasets SET name = 'new', id = 'other', version = 5")
    with pytest.raises(NotFound):
        old.current()
    with pytest.raises(NotFound), editing(db, old.key, old.id):
        pass
    assert (registry.find("new").id, list(registry.by_name)) == ("other", ["new"])

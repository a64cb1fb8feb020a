"""Where people run it: behind a prefix, in containers, in odd folders, and on Windows."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin

import polars as pl
import pytest

from harness.server import Server, environment
from heatlink.scoring.algorithms import ALGORITHMS
from heatlink.settings import Settings

ROOT = Path(__file__).parents[2]
FILE = {"file": b"1,0\n0,1\n"}


def test_compose_passes_on_every_setting():
    passed = set(
        re.findall(r"HEATLINK_(\w+): \$\{HEATLINK_\1", (ROOT / "docker-compose.yml").read_text())
    )
    assert {name.upper() for name in Settings.model_fields} - passed == {"DATA_DIR"}  # the volume


def test_the_docs_link_only_relatively_and_a_location_keeps_a_proxys_prefix(server):
    links = re.findall(r"(?:src=|href=|url: )[\"']([^\"']+)", server.http.get("/docs").text)
    links.append(server.http.get("/openapi.json").json()["servers"][0]["url"])
    assert [urljoin("http://shop/recs/docs", link)[:17] for link in links] == [
        "http://shop/recs/"
    ] * 5
    for prefix, start in (("/recs/", "/recs/v1/jobs/"), ("//other.example", "/v1/jobs/")):
        headers = {"X-Forwarded-Prefix": prefix}
        answer = server.http.post("/v1/factorizations", files=FILE, headers=headers)
        assert answer.headers["location"].startswith(start)


def test_a_stated_prefix_may_be_left_on_and_never_skips_the_key(sqlite_url):
    with Server(sqlite_url, root_path="/recs", admin_key="k" * 20) as server:
        for prefix in ("", "/recs"):
            answer = server.http.post(f"{prefix}/v1/factorizations", files=FILE)
            assert server.http.get(answer.headers["location"]).json()["status"] == "queued"
            assert answer.headers["location"].startswith("/recs/v1/jobs/")
            assert server.client().get(f"{prefix}/v1/datasets").status_code == 401
            assert server.client().get(f"{prefix}/console/main.js").status_code == 200


def test_any_name_will_do_for_the_data_folder(tmp_path):
    folder = tmp_path / "50%41 off?" / "a*[b]" / "user=ann"
    (decoy := tmp_path / "50%41 offs" / "ab" / "user=ann").mkdir(parents=True)
    server = Server("", workers=1)
    server.env |= {"HEATLINK_DATA_DIR": str(folder), "TMPDIR": str(folder)}
    frame = pl.DataFrame({"user": ["bob"], "item": ["x"]})
    frame.write_parquet(parquet := io.BytesIO())
    with server, server.api() as api:
        for file in (frame, parquet.getvalue(), frame.write_ndjson().encode()):
            assert api.import_file(file).preview[0]["user"] == "bob"
        assert api.export().splitlines()[1] == b"bob,x,,"
    assert {path.parent for path in tmp_path.rglob("heatlink.db*")} == {folder}
    assert list(decoy.iterdir()) == []


def test_it_serves_from_a_read_only_file_system(tmp_path):
    script = (
        f'mount -t tmpfs tmpfs {tmp_path} && mount -o remount,bind,ro / && cd / && exec "$0" "$@"'
    )
    confined = ["unshare", "--mount", "sh", "-c", script]
    if subprocess.run([*confined, "test", "!", "-w", ROOT], capture_output=True).returncode:
        pytest.skip("a read-only view of the file system needs Linux and root")
    server = Server("", workers=1, command=[*confined, sys.executable, "-m", "heatlink"])
    server.env["HEATLINK_DATA_DIR"] = str(tmp_path / "data")
    with server, server.api() as api:
        assert api.import_file(b"user,item\n" + b"a,x\nb,x\nb,y\n" * 100_000).added == 3
        assert (api.recommend("a").items[0].id, len(api.export().splitlines())) == ("y", 4)


def test_a_containers_quota_limits_the_cores(tmp_path):
    (tmp_path / "cpu.max").write_text("100000 100000\n")
    script = f'mount --bind {tmp_path} /sys/fs/cgroup && exec "$0" "$@"'
    confined = ["unshare", "--mount", "sh", "-c", script]
    if os.cpu_count() < 2 or subprocess.run([*confined, "true"], capture_output=True).returncode:
        pytest.skip("showing a process a quota needs Linux, root and two cores")
    code = "from heatlink.arrays import cores; print(cores())"
    assert subprocess.check_output([*confined, sys.executable, "-c", code]) == b"1\n"


LIKE_WINDOWS = """
import os, sys
sys.modules.update(fcntl=None, resource=None, termios=None)
del os.symlink, os.sched_getaffinity, os.sched_setscheduler
from heatlink.cli.main import app
app()
"""


def test_without_posix_the_service_refuses_in_one_line_and_factorize_works(tmp_path):
    def run(*arguments):
        env = environment() | {"PYTHONIOENCODING": "cp437"}
        command = [sys.executable, "-c", LIKE_WINDOWS, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="cp437")

    for arguments in (["serve"], ["worker"], ["backup", "file"]):
        done = run(*arguments)
        assert (done.returncode, done.stderr.count("\n"), "Windows" in done.stderr) == (2, 1, True)
    (tmp_path / "m.csv").write_text(",чай,jam\nann,1,0\nbob,1,1\n")
    assert "error 0" in run("factorize", "m.csv", "--rank", "2").stdout


def test_a_server_that_is_ready_has_every_kernel_that_a_request_can_need(sqlite_url):
    """One that it had to compile later would hold up every caller."""
    server = Server(sqlite_url, "--demo")
    server.env |= {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    with server:
        loaded, demo = server.log.count("[cache]"), server.dataset("demo")
        demo.post("/items", items=[{"id": "new", "title": "A synthetic book"}])
        demo.post("/links", links=[{"user": "user-1", "item": "item-2", "weight": 3}] * 2)
        demo.post("/links/delete", links=[{"user": "user-1", "item": "item-2"}])
        for name in ALGORITHMS:
            demo.ids("user-1", algorithm=name, explain=True, explore=1)
        for path in ("similar", "together", "audience"):
            demo.get(f"/items/new/{path}")
        demo.ids("stranger")
        assert server.log.count("[cache]") == loaded > 0, server.log.split("[cache]")[loaded + 1]

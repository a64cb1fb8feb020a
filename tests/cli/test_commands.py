import json
import subprocess

import pytest

from harness.postgres import free_port
from harness.server import HEATLINK, environment


@pytest.fixture
def heatlink(tmp_path):
    def run(*arguments, code=0, **settings):
        env = environment(**{"url": f"http://127.0.0.1:{free_port()}", **settings})
        done = subprocess.run(
            [*HEATLINK, *map(str, arguments)], cwd=tmp_path, env=env, capture_output=True, text=True
        )
        assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
        return done.stderr if code else done.stdout

    return run


def test_from_a_file_to_lists_measures_and_exports(heatlink, server, api, tmp_path):
    def run(*arguments, **options):
        return heatlink(*arguments, "-d", api.name, url=server.url, **options)

    rows = "".join(
        f"u{user},i{(user + step * step) % 30}\n" for user in range(80) for step in range(6)
    )
    (tmp_path / "links.csv").write_text(f"user,item\n{rows},i1\n")
    assert "480 added" in run("import", "links.csv")
    api.update_items([{"id": api.recommend("u1").items[0].id, "title": "[red]\x1b[2JTea"}])
    assert "[red] [2JTea" in run("recommend", "u1", "--explain")
    assert (
        len(
            json.loads(run("recommend", "--item", "i1", "--lambda", 0.9, "--limit", 3, "--json"))[
                "items"
            ]
        )
        == 3
    )
    assert "bhc lambda=0.3" in run("evaluate", "--lambda", 0.3, "--algorithm", "mass")
    assert "now the default" in run("tune", "--adopt")
    assert len(run("export", "recommendations", "--limit", 2).splitlines()) == 161
    assert "at rank 2" in run("factorize", "--rank", 2, "--generations", 1)
    assert "factorization" in heatlink("jobs", url=server.url)
    assert api.name in heatlink("datasets", url=server.url)
    assert "lambda" in run("recommend", "u1", "--lambda", 9, code=2)


def test_with_no_server_an_error_says_how_to_start_one(heatlink):
    assert "heatlink serve" in heatlink("recommend", "u1", code=3)


def test_factorizing_a_file_needs_no_server(heatlink, tmp_path):
    (tmp_path / "m.csv").write_text("1,1,0\n1,1,1\n0,1,1\n")
    found = json.loads(
        heatlink("factorize", "m.csv", "--rank", 2, "--json", "-o", "m.png", "-o", "m.xlsx")
    )
    assert (found["error"], sorted(path.name for path in tmp_path.iterdir())) == (
        0,
        ["m.csv", "m.png", "m.xlsx"],
    )
    (tmp_path / "m.csv").write_text("1,1,0\n1,5,1\n0,1,1\n")
    assert "Row 2, column 2" in heatlink("factorize", "m.csv", code=2)

"""The package installs outside the checkout, and serves."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.server import Server
from tests.support.rounds import IS_THOROUGH

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_fresh_environment_serves_the_demo_with_the_printed_curl_line(
    source, tmp_path, sqlite_url
):
    uv = os.environ.get("UV") or shutil.which("uv") or ROOT / ".tools/bin/uv"
    if source == "wheel":
        run(uv, "build", "--wheel", "--out-dir", tmp_path, cwd=ROOT)
        [package] = tmp_path.glob("*.whl")
    else:
        package = f"git+{ROOT.as_uri()}"
    run(uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(uv, "pip", "install", "--python", "env", package, cwd=tmp_path)
    if source == "git" or not IS_THOROUGH:  # compiling everything takes a minute or two
        [packages] = tmp_path.glob("env/lib/*/site-packages")
        for compiled in (ROOT / "app").rglob("*.nb[ci]"):
            (folder := packages / compiled.parent.relative_to(ROOT / "app")).mkdir(exist_ok=True)
            shutil.copy(compiled, folder)
    with Server(sqlite_url, "--demo", command=[tmp_path / "env/bin/heatlink"]) as server:
        line = re.search(r"curl .*", server.log)[0]
        assert run("sh", "-c", line, cwd=tmp_path).count("(synthetic)") == 5
        assert server.http.get("/docs").status_code == 200

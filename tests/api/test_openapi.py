import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.server import Server
from tests.conftest import need
from tests.support.rounds import rounds

EXAMPLES = os.environ.get("HEATLINK_TEST_SCHEMA_EXAMPLES", str(rounds(4, 15)))
CHECKS = "not_a_server_error,status_code_conformance,"
CHECKS += "content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(url, tmp_path):
    with Server(url, "--demo", max_queued_jobs=100_000) as server:
        job = server.http.post("/v1/datasets/demo/evaluations").json()["id"]
        server.http.post(f"/v1/jobs/{job}/cancel")
        # A version that never comes is a 503 by contract, and waiting is not under test.
        fixed = (
            f'[parameters]\ndataset = "demo"\nid = "{job}"\nmin_version = 0\n"body.min_version"'
            " = 0\nwait = 0\n"
        )
        (tmp_path / "schemathesis.toml").write_text(fixed)
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
        ]
        command += [
            "--checks",
            CHECKS,
            "--max-examples",
            EXAMPLES,
            "--seed",
            "0",
            "--phases",
            "examples,fuzzing",
        ]
        command += [
            "--exclude-operation-id",
            "delete_dataset",
            "--suppress-health-check",
            "all",
        ]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
        assert '"level":"error"' not in server.log


def test_a_generated_typescript_client_compiles_and_makes_real_calls(sqlite_url, tmp_path):
    need("npm", shutil.which("npm"), "install Node.js")
    folder = shutil.copytree(Path(__file__).parents[2] / "examples/typescript", tmp_path / "client")
    with Server(sqlite_url, "--demo") as server:
        for command in (["npm", "install", "--no-audit", "--no-fund"], ["npm", "start"]):
            done = subprocess.run(
                command,
                cwd=folder,
                env=os.environ | {"HEATLINK_URL": server.url},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("(synthetic)") == 3

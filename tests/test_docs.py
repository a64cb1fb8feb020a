"""The manual's examples run, and it leaves nothing out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness.server import Server
from heatlink.api.app import create_api
from heatlink.cli.main import app
from heatlink.client.calls import Calls
from heatlink.schemas.evaluations import EvaluationOptions, TuningOptions
from heatlink.schemas.factorizations import FileFactorization
from heatlink.schemas.imports import ImportOptions
from heatlink.schemas.recommendations import Options
from heatlink.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())


def run_examples(page, server, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env, output = server.env | {"HEATLINK_URL": server.url, "PATH": path}, ""
    for language, command in (
        ("sh", ["bash", "-eo", "pipefail", "-c"]),
        ("python", [sys.executable, "-c"]),
    ):
        script = "\n".join(re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.S))
        script = script.replace("http://127.0.0.1:8000", server.url)
        done = subprocess.run(
            [*command, script], cwd=folder, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, (page, done.stdout[-500:], done.stderr)
        output += done.stdout
    return output


def test_every_example_runs(sqlite_url, tmp_path):
    with Server(sqlite_url, "--demo", workers=1) as server:
        for page, text in PAGES.items():
            if page != "tutorial.md" and re.search("```(sh|python)", text):
                assert run_examples(page, server, tmp_path)


def test_the_tutorial_gives_what_it_says(data, sqlite_url, tmp_path):
    (tmp_path / "all.csv.gz").symlink_to(data / "links/online-retail/all.csv.gz")
    with Server(sqlite_url, workers=1) as server:
        output = run_examples("tutorial.md", server, tmp_path)
    promised = re.findall(r'`("[^`]+)`', PAGES["tutorial.md"])
    assert len(promised) == 4
    assert [text for text in promised if text not in output] == []


def test_every_setting_option_command_call_and_route_is_documented():
    names = [f"`HEATLINK_{name.upper()}`" for name in Settings.model_fields]
    for model in (Options, ImportOptions, FileFactorization, EvaluationOptions, TuningOptions):
        names += [f"`{field.alias or name}" for name, field in model.model_fields.items()]
    names += [
        f"`heatlink {command.name or command.callback.__name__}"
        for command in app.registered_commands
    ]
    names += [f"`{name}`" for name in vars(Calls) if not name.startswith("_")]
    names += [
        f"{path.replace('/v1/datasets/{dataset}', '~')}`"
        for path in create_api(Settings()).openapi()["paths"]
    ]
    assert [name for name in names if name not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_between_pages_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    targets = re.findall(r"\]\((?!http)([^)#]+)", PAGES[page])
    assert [target for target in targets if not (folder / target).exists()] == []

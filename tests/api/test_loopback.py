import subprocess

import pytest

from harness.server import HEATLINK, environment
from heatlink.api.access import Access
from heatlink.errors import Forbidden
from heatlink.settings import Settings


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "shop.example"},
        {"Host": "127.0.0.1.shop.example:8000"},
        {"Origin": "https://shop.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
    ids=str,
)
@pytest.mark.parametrize("path", ["/v1/datasets", "/v1/datasets/default/users/a/recommendations"])
def test_with_no_key_a_foreign_host_origin_or_proxy_is_refused(server, path, headers):
    response = server.http.get(path, headers=headers)
    assert response.status_code == 403
    assert "HEATLINK_ADMIN_KEY" in response.json()["detail"]


def test_with_no_key_the_services_own_pages_are_served(server):
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert server.http.get("/v1/datasets", headers=headers).status_code == 200


def test_with_no_key_another_machine_is_refused_however_the_app_was_started():
    with pytest.raises(Forbidden):
        Access(Settings()).check_locality({b"host": b"localhost"}, ("192.0.2.1", 5))


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (["--host", "0.0.0.0"], {}, "HEATLINK_ADMIN_KEY"),
        ([], {"admin_key": "hunter2"}, "at least 16"),
        ([], {"read_key": "r" * 20}, "need HEATLINK_ADMIN_KEY"),
    ],
)
def test_an_unsafe_start_is_refused(tmp_path, arguments, settings, cause):
    command = [*HEATLINK, "serve", *arguments]
    done = subprocess.run(
        command,
        env=environment(**settings),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert "hunter2" not in done.stderr

"""The API's own docs, and the example storefront."""

import sys
from pathlib import Path

import httpx
from playwright.sync_api import expect

from harness.server import Process, Server, eventually
from heatlink import Client
from tests.console.conftest import KEY, button

LINKS = "user,item\n" + "".join(f"u{n % 20},i{n * n % 37}\n" for n in range(300))
FILES = {"import_file": LINKS, "factorize_file": "1,0\n0,1\n1,1\n"}
CALLS = *FILES, "update_dataset", "evaluate", "factorize_dataset", "export_recommendations"


def test_calls_succeed_as_the_docs_fill_them_in(page, sqlite_url):
    with Server(sqlite_url, workers=1) as server:
        page.goto(f"{server.url}/docs")
        for name in CALLS:
            call = page.locator(f".opblock[id$='-{name}']")
            call.locator(".opblock-summary-control").click()
            button(call, "Try it out").click()
            if name in FILES:
                file = {"name": "f.csv", "mimeType": "text/csv", "buffer": FILES[name].encode()}
                call.locator("input[type=file]").set_input_files(file)
            with page.expect_response("**/v1/**") as answer:
                button(call, "Execute").click()
            assert answer.value.ok, answer.value.text()
            if answer.value.status == 202:
                assert Client(server.url).wait(answer.value.json()["id"]).status == "succeeded"


def test_the_storefront_buys_once_renews_its_token_and_outlasts_an_outage(
    page, service, shop_port, demo
):
    script, url = (
        Path(__file__).parents[2] / "examples/storefront/shop.py",
        f"http://127.0.0.1:{shop_port}",
    )

    def is_open():
        try:
            return httpx.get(url, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def with_a_void_token(route):
        route.fulfill(json=route.fetch().json() | {"token": demo.token("nobody", 1).token + "x"})

    shop = Process("", script, shop_port, command=[sys.executable], key=KEY)
    shop.env["HEATLINK_URL"] = service.url
    with shop:
        eventually(is_open)
        page.route("**/session", with_a_void_token, times=1)
        page.route("**/v1/**", lambda route: route.abort())
        page.goto(url)
        expect(page.get_by_role("status")).to_contain_text("unavailable")
        page.unroute("**/v1/**")
        button(page, "Popular now").dblclick(delay=100)
        expect(page.get_by_role("button").first).to_contain_text("Because you bought")
        assert [user.degree for user in demo.users("visitor-")] == [1]
        page.get_by_role("link", name="Undo").click()
        expect(page.get_by_role("button").first).to_contain_text("Popular now")

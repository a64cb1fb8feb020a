import os
import shutil
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from harness.postgres import free_port
from harness.server import Process, Server, eventually
from heatlink import Client
from tests.conftest import need

KEY = "console-key-0123456789"
HOSTILE = "<img src=x onerror=alert(1)>"
SHOP_PORT = free_port()
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('console')}/heatlink.db"
    with Server(
        url, "--demo", workers=1, admin_key=KEY, cors_origins=f"http://127.0.0.1:{SHOP_PORT}"
    ) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("HEATLINK_TEST_CHROMIUM") or shutil.which("chromium")
    need("chromium", path, "install it, or set HEATLINK_TEST_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """No page may throw, open a dialog, or load anything from another host."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on(
        "console",
        lambda message: "Content Security" in message.text and faults.append(message.text),
    )
    page.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def console(page, service):
    page.goto(service.url)
    expect(page.get_by_label("Admin key")).to_be_focused()
    page.keyboard.type(KEY + "\n")
    expect(page.get_by_role("navigation")).to_be_visible()
    return lambda route: (page.goto(f"{service.url}/#/{route}"), page)[1]


def drop(page, text):
    page.locator("input[type=file]").set_input_files(
        {"name": "f.csv", "mimeType": "text/csv", "buffer": text.encode()}
    )


def test_a_new_dataset_says_what_to_do_and_takes_a_file_whose_columns_need_correcting(console):
    page = console("datasets/demo")
    page.get_by_label("New dataset's name").fill("fresh")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This dataset has no links yet")).to_be_visible()
    drop(page, f"kunde,item\n1,{HOSTILE}\n2,tea\n")
    expect(page.get_by_role("alert")).to_contain_text("'kunde', 'item'")
    page.get_by_label("User column").fill("kunde")
    page.keyboard.press("Tab")
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    page.get_by_role("button", name="Import into fresh").click()
    expect(page.get_by_role("status")).to_contain_text("Added 2 links")
    expect(page.get_by_role("img", name="against Degree")).to_be_visible()


def test_the_list_follows_lambda_and_a_new_link_by_keyboard(console, service):
    api = Client(service.url, KEY, "demo")
    api.configure({"algorithm": "ordered"})
    [niche] = api.recommend("user-2", algorithm="ordered", lambda_=1.2, limit=1).items
    api.update_items([{"id": niche.id, "title": HOSTILE}])
    page = console("explore/demo")
    page.get_by_label("Find a user").fill("user-2")
    page.keyboard.press("Enter")
    history = page.get_by_role("region", name="History of user-2")
    first = page.locator(".ranked button").first
    expect(history).to_be_visible()
    expect(first).to_contain_text("Because of")
    page.get_by_role("slider").press("End")
    expect(first).to_contain_text(HOSTILE)
    first.press("Enter")
    expect(history).to_contain_text(HOSTILE)
    expect(first.locator("span")).not_to_have_text(HOSTILE)
    page.get_by_role("button", name=f"Remove {HOSTILE}").click()
    expect(history).not_to_contain_text(HOSTILE)


def test_an_evaluation_draws_curves_and_one_click_adopts(console, service):
    page = console("evaluate/demo")
    page.get_by_role("button", name="Evaluate").click()
    expect(page.locator("canvas")).to_have_count(3)
    page.get_by_role("button", name="Adopt mass").click()
    expect(page.get_by_role("row", name="mass")).to_contain_text("Default")
    assert Client(service.url, KEY, "demo").info().defaults.algorithm == "mass"


def test_a_matrix_is_factorized_shown_and_downloaded(console):
    page = console("factorize/demo")
    drop(page, f",a,b,c\n{HOSTILE},1,1,0\nr,1,1,0\ns,0,0,1\n")
    page.get_by_label("Rank").fill("1")
    page.get_by_role("button", name="Factorize the file").click()
    expect(page.get_by_role("region", name="Factors")).to_contain_text(HOSTILE)
    expect(page.get_by_role("region", name="Exceptions")).to_contain_text("miss a one")
    expect(page.get_by_alt_text("ordered by factor")).to_have_js_property("complete", True)
    with page.expect_download() as download:
        page.get_by_role("button", name="W as CSV").click()
    assert HOSTILE in download.value.path().read_text()


def test_a_running_job_can_be_cancelled(console, service):
    Client(service.url, KEY, "demo").submit("factorization", rank=5, time_limit=600)
    row = console("jobs/demo").get_by_role("row", name="factorization").first
    row.get_by_role("button", name="Cancel").click()
    expect(row).to_contain_text("cancelled")


def test_every_page_fits_a_phone_in_both_themes(console, page):
    page.set_viewport_size({"width": 375, "height": 700})
    backgrounds = set()
    for name in ("datasets", "explore", "evaluate", "factorize", "jobs"):
        expect(console(f"{name}/demo").locator(".card").first).to_be_visible()
        page.get_by_role("button", name="Switch theme").click()
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert len(backgrounds) == 2


def test_the_api_docs_render_offline(page, service):
    page.goto(f"{service.url}/docs")
    expect(page.get_by_text("Recommend For Basket")).to_be_visible()


def test_the_storefront_buys_with_a_user_token_from_another_origin(page, service):
    script = Path(__file__).parents[2] / "examples/storefront/shop.py"

    def is_open():
        try:
            return httpx.get(f"http://127.0.0.1:{SHOP_PORT}", trust_env=False).is_success
        except httpx.TransportError:
            return False

    shop = Process("", script, SHOP_PORT, command=[sys.executable], key=KEY)
    shop.env["HEATLINK_URL"] = service.url
    with shop:
        eventually(is_open)
        page.goto(f"http://127.0.0.1:{SHOP_PORT}")
        page.get_by_role("button", name="Popular now").first.click()
        expect(page.get_by_role("button").first).to_contain_text("Because you bought")

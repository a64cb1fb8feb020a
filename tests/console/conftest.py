import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.postgres import free_port
from harness.server import Server
from heatlink import Client
from tests.conftest import need

KEY, READ_KEY = "console-key-0123456789", "reading-key-0123456789"
HOSTILE = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=45_000)


@pytest.fixture(scope="session")
def shop_port():
    return free_port()


@pytest.fixture(scope="session")
def service(tmp_path_factory, shop_port):
    url = f"sqlite:///{tmp_path_factory.mktemp('console')}/heatlink.db"
    access = {
        "admin_key": KEY,
        "read_key": READ_KEY,
        "cors_origins": f"http://127.0.0.1:{shop_port}",
    }
    with Server(url, "--demo", workers=1, **access) as server:
        yield server


@pytest.fixture
def demo(service):
    return Client(service.url, KEY, "demo")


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
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    page.on("request", lambda request: "://127.0.0.1:" in request.url or faults.append(request.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def console(page, service):
    """Opens a route, with a key."""

    def open_(route, key=KEY):
        if page.url == "about:blank":
            page.goto(service.url)
            expect(page.get_by_label("Admin key")).to_be_focused()
            page.keyboard.type(key + "\n")
            expect(page.get_by_role("navigation", name="Pages")).to_be_visible()
        page.goto(f"{service.url}/#/{route}")
        return page

    return open_


def drop(page, text, name="f.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("input[type=file]").first.set_input_files(file)


def button(page, name):
    return page.get_by_role("button", name=name).first


def region(page, name):
    return page.get_by_role("region", name=name)

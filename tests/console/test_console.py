"""The console as people use it: slowly, with double clicks, and on a network that fails."""

import itertools
import re

import pytest
from playwright.sync_api import expect

from harness.server import Process, Server, eventually
from heatlink import ApiError, Client
from tests.console.conftest import HOSTILE, KEY, READ_KEY, button, drop, region

ORDERS = f"kunde,item,menge\n1,{HOSTILE},2\n2,tea,1\n2,jam,-1\n"
PAGES = "datasets", "explore", "items", "placements", "evaluate", "factorize", "jobs"


def test_a_file_with_unknown_columns_is_imported_with_what_was_typed(console, service):
    page = console("datasets/demo")
    page.get_by_label("New dataset's name").fill("fresh")
    page.keyboard.press("Enter")
    expect(page.get_by_text("This dataset has no links yet")).to_be_visible()
    drop(page, ORDERS, "orders.csv")
    expect(page.get_by_role("alert")).to_contain_text("Set “User column” and “Item column”")
    page.get_by_label("User column").select_option("kunde")
    page.get_by_label("Rating column").select_option("menge")
    expect(page.get_by_role("columnheader", name="weight").first).to_be_visible()
    page.get_by_label("Least rating").press_sequentially("0.", delay=200)
    page.wait_for_timeout(3500)  # longer than the page's polling
    page.keyboard.type("5")
    expect(page.get_by_text("1 skipped for a low rating")).to_be_visible()
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    button(page, "Import into fresh").dblclick()
    expect(page.get_by_role("status")).to_contain_text("orders.csv: Added 2 links")
    drop(page, "id,title\ntea,Green tea\n", "titles.csv")
    page.get_by_label("The file holds").select_option("items")
    expect(page.get_by_role("cell", name="Green tea")).to_be_visible()
    button(page, "Import into fresh").click()
    expect(page.get_by_role("status")).to_contain_text("Added 0 items, updated 1")

    console("jobs/fresh")
    expect(page.get_by_role("row", name="Import of links orders.csv")).to_have_count(1)
    expect(page.get_by_role("row", name="Preview of items").first).to_contain_text(
        "Nothing was stored"
    )
    button(console("datasets/fresh"), "Delete fresh").click()
    expect(button(page, "Delete for good")).to_be_disabled()
    page.get_by_label("Type fresh to confirm").press_sequentially("fresh\n")
    eventually(lambda: "fresh" not in [each.name for each in Client(service.url, KEY).datasets()])


def test_an_import_on_two_replicas_stays_in_view_through_a_reload_and_an_outage(page, postgres):
    url = postgres.new_database()
    with Server(url) as first, Server(url) as second:
        replicas, is_down = itertools.cycle([first.url, second.url]), []

        def balance(route):
            """Reads take turns. A keyless server refuses a write that names another origin."""
            if is_down:
                route.abort()
            elif route.request.method == "GET":
                route.continue_(url=route.request.url.replace(first.url, next(replicas)))
            else:
                route.continue_()

        page.route("**/v1/**", balance)
        page.goto(f"{first.url}/#/datasets/default")
        with Process(url, "worker"):
            drop(page, "user,item\nann,tea\nbob,tea\nbob,jam\n")
            expect(page.get_by_text("Nothing has been stored yet")).to_be_visible()
        button(page, "Import into default").click()
        expect(page.get_by_role("status")).to_contain_text("Waiting for a worker")
        expect(page.get_by_label("Least rating")).to_be_disabled()
        page.reload()
        expect(button(page, "Cancel")).to_be_visible()
        is_down.append(True)
        button(page, "Cancel").click()
        expect(page.get_by_text("may not have been done")).to_be_visible()
        is_down.clear()
        with Process(url, "worker"):
            expect(page.get_by_role("status")).to_contain_text("Added 3 links")
        expect(page.get_by_role("alert")).to_have_count(0)
        page.get_by_role("link", name="explore", exact=True).click()
        expect(region(page, "Recommendations")).to_contain_text("jam")


def test_trying_stores_nothing_and_a_double_click_is_one_change_that_can_be_undone(console, demo):
    demo.configure({"algorithm": "ordered", "trend": 0.3})
    [niche] = demo.recommend("user-2", placement="default", lambda_=1.2, limit=1).items
    demo.update_items([{"id": niche.id, "title": HOSTILE}])
    page, links = console("explore/demo"), demo.links("user-2")
    page.get_by_label("Find a user").press_sequentially("user-2\n", delay=50)
    history, first = region(page, "History of user-2"), page.locator(".ranked li").first
    expect(history.get_by_role("listitem")).to_have_count(len(links))
    page.get_by_role("slider").press("End")
    expect(first).to_contain_text(HOSTILE)
    expect(region(page, "Recommendations")).to_contain_text("ordered · λ 1.2 · trend 0.3")
    button(first, "Try").dblclick()
    expect(page.get_by_text("Only tried, and not stored")).to_have_count(1)
    expect(page.locator(".ranked").get_by_role("link", name=HOSTILE)).to_have_count(0)
    assert demo.links("user-2") == links
    button(history, "Remove").dblclick(delay=60)
    expect(page.get_by_role("status")).to_contain_text("Removed")
    assert len(demo.links("user-2")) == len(links) - 1
    button(page, "Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert demo.links("user-2") == links


def test_a_long_history_is_whole_and_a_slip_in_a_name_or_an_address_is_harmless(console, service):
    service.api("long").add_links([("ann", item) for item in range(636)])
    page = console("explore/long/ann")
    expect(region(page, "History of ann").get_by_role("listitem")).to_have_count(636)
    expect(console("explore/long/100%").get_by_text("There is no user 100%")).to_be_visible()


def test_an_item_has_a_page_and_can_be_hidden(console, demo):
    page = console("items/demo")
    page.get_by_label("Find an item").press_sequentially("Mastering Opera", delay=30)
    page.get_by_role("link", name="Mastering Opera").click()
    expect(region(page, "Similar").get_by_role("listitem")).to_have_count(8)
    expect(region(page, "Audience").get_by_role("link")).to_have_count(10)
    button(page, "Hide from lists").dblclick()
    expect(button(page, "Show in lists")).to_be_visible()
    assert demo.items("Mastering Opera")[0].hidden


def test_a_placement_is_built_beside_its_preview_and_then_shows_conversions(console, demo):
    page = console("placements/demo/offers")
    button(page, "Add a filter").click()
    page.get_by_label("Only if").press_sequentially("price", delay=30)
    page.get_by_label("Test").select_option("<")
    page.get_by_label("Value").press_sequentially("10", delay=30)
    expect(region(page, "Preview").get_by_text(re.compile(r"price \d\.5"))).to_have_count(10)
    button(page, "Add a variant").click()
    page.get_by_label("λ").press_sequentially("0.9", delay=100)
    button(page, "Save").click()
    expect(page.get_by_text("No list has been served yet")).to_be_visible()
    saved = demo.placement("offers")
    assert (saved.options, saved.variants["b"].options) == (
        {"where": ["price<10"]},
        {"lambda": 0.9},
    )
    for each in demo.recommend_many(
        [f"user-{n}" for n in range(100, 140)], placement="offers"
    ).results[:9]:
        demo.add_links([(each.user, each.items[0].id)], via=each.list_id)
    page.reload()
    expect(region(page, "Conversions")).to_contain_text(re.compile(r"% to .*control|difference"))


def test_an_evaluation_stays_and_any_point_of_its_curve_can_be_adopted(console, demo):
    page = console("evaluate/demo")
    button(page, "Evaluate").click()
    expect(region(page, "In short")).to_contain_text("the trending list")
    expect(console("jobs/demo").get_by_role("link", name="Evaluation")).to_be_visible()
    expect(console("evaluate/demo").locator("canvas")).to_have_count(3)
    page.get_by_role("slider").press("End")
    button(region(page, "The chosen point"), "Adopt").click()
    expect(region(page, "The chosen point")).to_contain_text("Default")
    assert demo.info().defaults.lambda_ == 1


def test_one_link_with_a_time_is_no_basis_for_a_split_by_time(service):
    shop = service.api()
    shop.import_file(b"user,item\n" + b"".join(b"%d,%d\n" % (n % 9, n) for n in range(40)))
    shop.add_links([(1, 2)])
    with pytest.raises(ApiError, match="Only 1 of the 41 links have times"):
        shop.evaluate(split="time")


def test_a_factorization_keeps_its_form_and_shows_its_factors(console, demo):
    page, rows = console("factorize/demo"), "".join(f"7,r{n},1,1,0\n" for n in range(14))
    drop(page, f"age,who,a,b,c\n{rows}9,{HOSTILE},?,0,1\n", "staff.csv")
    page.get_by_label("Goal", exact=True).select_option("exact")
    before = len(demo.jobs(kind="factorization"))
    button(page, "Factorize the file").dblclick()
    expect(page.get_by_role("alert")).to_contain_text("“Column of names”")
    assert len(demo.jobs(kind="factorization")) == before + 1
    page.go_back()
    expect(page.get_by_label("Goal", exact=True)).to_have_value("exact")
    page.get_by_label("Column of names").press_sequentially("who")
    page.get_by_label("Columns to ignore").press_sequentially("age\n")
    expect(page.get_by_role("heading", name="staff.csv")).to_be_visible()
    expect(page.get_by_role("main")).to_contain_text(
        re.compile("fewest factors.*1 cell is unknown", re.S)
    )
    button(page, "and 2 more").click()
    expect(region(page, "Factors").first).to_contain_text(
        re.compile(f"r13.*{re.escape(HOSTILE)}", re.S)
    )
    page.get_by_label("Its columns").fill("a, b")
    button(page, "Assign").click()
    expect(page.get_by_role("status")).to_contain_text("Factors: 1")
    with page.expect_download() as download:
        button(page, "W as CSV").click()
    assert HOSTILE in download.value.path().read_text()


def test_a_running_job_can_be_reopened_and_cancelled(console, demo):
    demo.submit("factorization", time_limit=600)
    page = console("jobs/demo")
    page.get_by_role("link", name="Factorization").first.click()
    expect(page.locator("canvas")).to_be_visible()
    button(page, "Cancel").click()
    expect(region(page, "Choosing the rank")).to_be_visible()
    expect(region(page, "Factors").first).to_contain_text("(synthetic)")


def test_every_page_fits_a_phone_in_both_themes_and_says_that_the_read_key_only_reads(
    console, page
):
    page.set_viewport_size({"width": 375, "height": 700})
    backgrounds = set()
    for name in PAGES:
        expect(console(f"{name}/demo", READ_KEY).locator(".card").first).to_be_visible()
        expect(page.get_by_text("This is the read key")).to_be_visible()
        button(page, "Switch theme").click()
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        rights = page.locator("button").evaluate_all(
            "all => all.map(b => b.getBoundingClientRect().right)"
        )
        assert max(page.evaluate("document.documentElement.scrollWidth"), *rights) <= 375
    assert len(backgrounds) == 2

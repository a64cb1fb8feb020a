import random
from datetime import UTC, datetime, timedelta

import pytest

from heatlink.scoring.algorithms import ALGORITHMS
from tests.support.formula import assert_is_top, dense_scores

rng = random.Random(0)
LINKS = sorted({(f"u{rng.randrange(40)}", f"i{int(60 * rng.random() ** 2)}") for _ in range(350)})
OWN = {item for user, item in LINKS if user == "u1"}
LIST = "/users/u1/recommendations"


@pytest.fixture
def shop(dataset):
    dataset.add(LINKS)
    return dataset


@pytest.mark.parametrize(
    ("options", "exponents"),
    [
        ({}, {"a": 0.5}),
        ({"lambda": 0.84}, {"a": 0.84}),
        ({"algorithm": "heat"}, {"a": 1}),
        ({"algorithm": "mass"}, {"a": 0, "c": 1}),
        ({"algorithm": "hybrid", "lambda": 0.2}, {"a": 0.8, "c": 0.2}),
        ({"algorithm": "heter_nbi"}, {"a": 0, "c": 1.8}),
        ({"algorithm": "whc"}, {"a": 0.85, "b": 0.7, "c": -0.15}),
        ({"algorithm": "ho_cf"}, {"a": 0, "c": 1, "h": -0.75}),
        ({"algorithm": "diffusion", "user_exponent": 0.5, "sharpness": 2}, {"b": 0.5, "q": 2}),
    ],
    ids=str,
)
def test_every_call_serves_every_algorithms_formula(shop, options, exponents):
    listed = shop.get(LIST, **options)
    assert_is_top(listed["items"], dense_scores(LINKS, OWN, **exponents), 10, OWN)
    assert listed.items() >= options.items()
    assert shop.post("/recommendations", user="u1", **options) == listed
    batch = shop.post("/recommendations/batch", users=["u2", "u1"], **options)
    assert batch["results"][1] == {"user": "u1", "items": listed["items"]}
    similar = shop.get("/items/i3/similar", **options or {"algorithm": "bhc"})["items"]
    assert_is_top(similar, dense_scores(LINKS, {"i3"}, **exponents), 10, {"i3"})


def test_items_already_seen_never_come_back(shop):
    assert set(shop.ids("u1", limit=1000)) == {item for _, item in LINKS} - OWN
    assert set(shop.ids("u1", limit=1000, include_linked=True)) >= OWN


def test_page_two_never_repeats_page_one_even_across_the_fill(shop):
    shop.add([("loner", f"far{n}") for n in range(9)])
    pages = [shop.ids("u1", limit=7, offset=offset, lambda_=1) for offset in range(0, 77, 7)]
    assert [id_ for page in pages for id_ in page] == shop.ids("u1", limit=1000, lambda_=1)


def test_a_new_user_and_a_new_item_count_at_once_for_everybody(shop):
    assert "fresh" not in shop.ids("u1", limit=1000)
    shop.add([("newcomer", item) for item in [*OWN, "fresh"]])
    assert "fresh" in shop.ids("u1", limit=1000, fill=False)
    assert shop.get("/users/newcomer/recommendations")["items"][0]["source"] == "diffusion"


def test_a_hidden_item_conducts_heat_but_is_never_listed(dataset):
    dataset.add([("a", "postage"), ("b", "postage"), ("b", "x"), ("c", "x")])
    assert dataset.ids("c") == ["postage"]
    dataset.post("/items", items=[{"id": "postage", "hidden": True}])
    assert dataset.ids("c") == dataset.ids("c", only="postage") == []
    assert dataset.ids("a", fill=False) == dataset.ids("stranger") == ["x"]
    dataset.post("/items", items=[{"id": "postage", "hidden": False}])
    assert dataset.ids("c") == ["postage"]


def test_an_old_category_never_lingers(shop):
    first, second = shop.ids("u1", limit=2)
    shop.post(
        "/items",
        items=[{"id": first, "categories": ["sale"]}, {"id": second, "categories": ["new"]}],
    )
    assert shop.ids("u1", category=["sale", "new"]) == [first, second]
    shop.post("/items", items=[{"id": first, "categories": ["new"]}])
    assert (shop.ids("u1", category="sale"), shop.ids("u1", category="new")) == (
        [],
        [first, second],
    )


def test_filters_apply_before_the_cut(shop):
    full = shop.ids("u1", limit=1000)
    degree = {item["id"]: item["degree"] for item in shop.get("/items", limit=1000)["items"]}
    assert shop.ids("u1", exclude=[*full[:5], "unknown"]) == full[5:15]
    assert shop.ids("u1", only=[*full[-12:], "unknown"]) == full[-12:-2]
    assert shop.ids("u1", only=full[:3]) == full[:3]
    assert shop.ids("u1", min_degree=6) == [item for item in full if degree[item] >= 6][:10]
    assert shop.post("/recommendations", user="u1", only=[])["items"] == []


def test_a_basket_is_the_source_and_the_users_links_are_only_left_out(shop):
    version = shop.ok("PATCH", json={"similar_defaults": {"lambda": 0.25}})["version"]
    answer = shop.post("/recommendations", user="u1", items=["i7", "i9", "i7", "unknown"])
    assert_is_top(answer["items"], dense_scores(LINKS, {"i7", "i9"}, 0.25), 10, OWN | {"i7", "i9"})
    assert (answer["lambda"], shop.get()["version"]) == (0.25, version)


def test_strangers_get_recently_popular_items_and_unlinked_ones_come_last(dataset):
    dataset.post("/items", items=[{"id": "unsold", "title": "Unsold"}])
    dataset.add([(user, "classic", f"2020-01-{1 + user % 30:02}") for user in range(6000)])
    dataset.add([(user, "hit", "2020-03-01") for user in range(1500)])
    assert dataset.ids("stranger") == ["hit", "classic", "unsold"]
    assert dataset.ids("stranger", fill=False) == []
    assert dataset.get("/popular")["items"][2] == {
        "id": "unsold",
        "score": 0,
        "source": "popular",
        "title": "Unsold",
    }
    assert dataset.get("/popular", recent=False)["items"][0]["id"] == "classic"
    dataset.ok("PATCH", json={"recent_days": 90})
    assert dataset.get("/popular")["items"][0]["id"] == "classic"


def test_trend_multiplies_the_score_by_the_share_of_recent_links(dataset):
    dataset.add([("a", "x", "2020-01-01"), ("b", "x", "2020-01-01"), ("b", "y", "2020-01-01")])
    dataset.add([("c", "y", "2020-03-01")])
    dataset.add([(user, "other", "2020-02-01") for user in range(2000)])
    dataset.ok("PATCH", json={"recent_days": 0.1})
    [plain], [trending] = (
        dataset.get("/users/a/recommendations", trend=t, limit=1)["items"] for t in (0, 2)
    )
    assert trending["score"] == pytest.approx(plain["score"] * (1.1 / 7) ** 2)


def test_explanations_and_attributes(dataset):
    dataset.add([("a", "x"), ("a", "y"), ("b", "x"), ("b", "z"), *(("c", item) for item in "xyzw")])
    dataset.post(
        "/items", items=[{"id": "x", "title": "X"}, {"id": "z", "attributes": {"price": 2}}]
    )
    best = dataset.get("/users/a/recommendations", explain=True, with_attributes=True)["items"][0]
    assert best["because"] == [
        {"id": "x", "title": "X", "share": 0.75},
        {"id": "y", "title": None, "share": 0.25},
    ]
    assert (best["id"], best["attributes"], best["categories"]) == ("z", {"price": 2}, [])


@pytest.mark.parametrize("path", [LIST, "/degrees", "/users/u1/links"])
def test_a_version_that_never_comes_is_a_503(shop, path):
    version = shop.get()["version"]
    assert shop.get(LIST, min_version=version)["version"] == version
    assert shop.get(path, min_version=version) == shop.get(path)
    response = shop.request("GET", path, params={"min_version": version + 1})
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")


def test_an_export_of_a_version_that_never_comes_is_a_503(shop):
    wanted = {"min_version": shop.get()["version"] + 1}
    assert shop.request("POST", "/recommendation-exports", json=wanted).status_code == 503


def test_a_large_batch_comes_whole_and_one_past_the_limit_is_refused(shop):
    shop.post(
        "/items", items=[{"id": f"i{n}", "attributes": {"a": "x" * 15_000}} for n in range(60)]
    )
    results = shop.post("/recommendations/batch", users=["u1"] * 20, with_attributes=True)[
        "results"
    ]
    assert results == [{"user": "u1", "items": shop.get(LIST, with_attributes=True)["items"]}] * 20
    assert shop.post("/recommendations/batch", users=[])["results"] == []
    too_many = {"users": ["u1"] * 1000, "with_attributes": True}
    response = shop.request("POST", "/recommendations/batch", json=too_many)
    assert (response.status_code, "Split the batch" in response.text) == (413, True)


def test_movielens_posted_link_by_link_is_served_exactly(dataset, data):
    lines = (data / "links/ml-100k/u.data").read_text().splitlines()
    links = [tuple(line.split("\t")[:2]) for line in lines]
    for start in range(0, len(links), 10_000):
        dataset.add(links[start : start + 10_000])
    assert [dataset.get()[count] for count in ("users", "items", "links")] == [943, 1682, 100_000]
    for user, lambda_ in (("1", 0.84), ("405", 0.5), ("943", 1.2)):
        own = {item for holder, item in links if holder == user}
        listed = dataset.get(f"/users/{user}/recommendations", lambda_=lambda_, limit=100)["items"]
        assert_is_top(listed, dense_scores(links, own, lambda_), 100, own)


def test_every_declared_algorithm_is_listed_and_serves_with_its_defaults(shop, server):
    declared = server.http.get("/v1/algorithms").json()["algorithms"]
    assert [each["name"] for each in declared] == list(ALGORITHMS)
    for each in declared:
        assert shop.get(LIST, algorithm=each["name"]).items() >= each["defaults"].items()


def test_items_that_nobody_else_has_do_not_use_up_the_ordered_walks_sources(shop):
    before = shop.ids("u1", algorithm="ordered", fill=False)
    later = datetime.now(UTC) + timedelta(minutes=1)
    shop.post(
        "/links",
        links=[{"user": "u1", "item": f"new{n}", "timestamp": str(later)} for n in range(12)],
    )
    assert len(shop.ids("u1", algorithm="ordered", fill=False)) == len(before) > 0

import time
from urllib.parse import quote

import pytest

ODD_IDS = [
    "a/b",
    "50%",
    "%2F",
    "what?",
    "two words",
    "007",
    "é#ü",
    "a+b",
    "...",
    "x" * 256,
    "'; --",
]


def test_a_duplicate_event_counts_once_and_keeps_its_first_and_latest_time(dataset):
    first = dataset.add(
        [("a", "x", "2024-02-01T12:00:00.5+02:00"), ("a", "x", "2024-03-01T00:00:00")]
    )
    second = dataset.add([("a", "x", "2024-02-10T00:00:00Z")])
    assert (first["added"], first["existing"]) == (1, 1)
    assert second == {"added": 0, "existing": 1, "version": first["version"] + 1}
    assert dataset.add([("a", "x", "2024-02-10T00:00:00Z")]) == second
    [link] = dataset.get("/users/a/links")["links"]
    assert link["count"] == 3
    assert (link["first_at"], link["last_at"]) == (
        "2024-02-01T10:00:00.500000Z",
        "2024-03-01T00:00:00Z",
    )
    assert dataset.get("/items/x")["degree"] == 1


@pytest.mark.parametrize("id_", ODD_IDS, ids=range(len(ODD_IDS)))
def test_every_id_works_in_a_path(dataset, id_):
    path = quote(id_, safe="")
    dataset.add([(id_, id_), ("other", id_), ("other", "next")])
    assert dataset.ids(path, fill=False) == ["next"]
    assert dataset.get(f"/items/{path}/similar")["items"][0]["id"] == "next"
    assert dataset.get(f"/users/{path}/links")["links"][0]["item"] == id_
    assert dataset.ok("DELETE", f"/users/{path}/links/{path}")["removed"] == 1


def test_an_integer_id_is_its_decimal_text_and_007_is_not_7(dataset):
    assert dataset.add([(7, 1), ("7", "1"), ("007", "1"), (10**30, 1)])["added"] == 3
    assert [user["id"] for user in dataset.get("/users")["users"]] == ["7", "007", str(10**30)]


@pytest.mark.parametrize(
    "bad", ["", ".", "..", "a\nb", "\x00", "x" * 257, 1.5, True, None], ids=range(9)
)
def test_one_bad_id_refuses_the_whole_request_and_is_named(dataset, bad):
    links = [{"user": "a", "item": "x"}, {"user": bad, "item": "x"}]
    response = dataset.request("POST", "/links", json={"links": links})
    assert response.status_code == 422
    assert "links[1].user" in response.json()["detail"]
    assert dataset.get()["links"] == 0


def test_pages_of_links_hold_each_link_once(dataset):
    dataset.add([("a", item) for item in range(7)])
    page = dataset.get("/users/a/links", limit=4)
    rest = dataset.get("/users/a/links", limit=3, cursor=page["next"])
    assert [link["item"] for link in page["links"] + rest["links"]] == list("0123456")
    assert rest["next"] is None
    assert dataset.get("/users/nobody/links") == {"links": [], "next": None}


def test_deletions_count_what_they_removed(dataset):
    dataset.add([(user, item) for user in "abc" for item in "xyz"])
    pairs = [{"user": "a", "item": "x"}] * 2 + [{"user": "a", "item": "unknown"}]
    assert dataset.post("/links/delete", links=pairs)["removed"] == 1
    paths = ["/users/b", "/items/y", "/users/c/links/z"]
    assert [dataset.ok("DELETE", path)["removed"] for path in paths * 2] == [3, 2, 1, 0, 0, 0]
    assert [dataset.get()[count] for count in ("users", "items", "links")] == [2, 2, 2]
    assert dataset.request("GET", "/items/y").status_code == 404


def test_old_links_go_by_their_latest_time(dataset):
    dataset.add([("a", "x", "2020-01-01"), ("a", "y", "2020-01-01"), ("b", "x", "2020-06-01")])
    dataset.add([("a", "y", "2021-01-01")])
    assert dataset.post("/links/delete", before="2021-01-01T00:00:00Z")["removed"] == 2
    assert dataset.get("/users")["users"] == [{"id": "a", "degree": 1}]


def test_a_visitor_merges_into_a_user(dataset):
    dataset.add([("visit", "x", "2020-01-01"), ("visit", "y"), ("ann", "x", "2021-01-01")])
    dataset.post("/users/visit/merge", into="ann")
    x, _ = dataset.get("/users/ann/links")["links"]
    assert (x["first_at"][:4], x["last_at"][:4]) == ("2020", "2021")
    assert dataset.get("/users")["users"] == [{"id": "ann", "degree": 2}]


@pytest.mark.parametrize("given", [1706702400, "1706702400", 1706702400000, "2024-01-31T12:00"])
def test_a_time_may_be_unix_seconds_or_milliseconds(dataset, given):
    dataset.add([("ann", "x", given)])
    assert dataset.get("/users/ann/links")["links"][0]["last_at"] == "2024-01-31T12:00:00Z"


@pytest.mark.parametrize("given", ["20240131", 20240131, 202401311200, 4.5, 0])
def test_a_compact_date_or_a_rating_never_passes_as_a_time(dataset, given):
    link = {"user": "ann", "item": "x", "timestamp": given}
    response = dataset.request("POST", "/links", json={"links": [link]})
    assert (response.status_code, "Unix time" in response.text) == (422, True)
    assert dataset.add([("ann", "x", "1975-01-31T00:00:00Z")])["added"] == 1


def test_a_time_well_in_the_future_is_refused_and_a_local_time_with_no_zone_is_not(dataset):
    links = [{"user": "a", "item": "x"}, {"user": "a", "item": "y", "timestamp": "2150-01-01"}]
    response = dataset.request("POST", "/links", json={"links": links})
    assert (response.status_code, "links[1].timestamp" in response.text) == (422, True)
    assert dataset.add([("a", "x", int(time.time()) + 14 * 3600)])["added"] == 1

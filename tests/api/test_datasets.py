import json
import re
import socket

import pytest

from heatlink import ApiError


def test_default_exists_and_any_other_is_created_explicitly(server):
    assert server.http.get("/v1/datasets/default").json()["defaults"] == {
        "algorithm": "bhc",
        "lambda": 0.5,
    }
    missing = server.http.post("/v1/datasets/absent/links", json={"links": []})
    assert (missing.status_code, missing.headers["content-type"]) == (
        404,
        "application/problem+json",
    )
    assert "PUT /v1/datasets/absent" in missing.json()["detail"]


def test_a_name_starts_empty_at_a_higher_version_after_deletion(dataset):
    version = dataset.add([("a", "x")])["version"]
    assert dataset.request("PUT").status_code == 200
    dataset.ok("DELETE")
    assert dataset.request("GET", "/users/a/recommendations").status_code == 404
    again = dataset.request("PUT")
    assert (again.status_code, again.json()["links"]) == (201, 0)
    assert again.json()["version"] > version


def test_datasets_are_paged_by_name(server, dataset):
    names, params = [], {"limit": 1}
    while params.get("cursor", True):
        page = server.http.get("/v1/datasets", params=params).json()
        names += [found["name"] for found in page["datasets"]]
        params["cursor"] = page["next"]
    assert names == sorted(set(names))
    assert {"default", dataset.name} <= set(names)


def test_defaults_set_by_hand_turn_auto_tuning_off(dataset):
    dataset.ok("PATCH", json={"auto_tune": True})
    changed = dataset.ok("PATCH", json={"defaults": {"algorithm": "whc"}})
    assert (changed["defaults"], changed["auto_tune"]) == (
        {"algorithm": "whc", "lambda": 0.15},
        False,
    )
    assert dataset.get("/users/a/recommendations")["algorithm"] == "whc"
    assert dataset.get("/users/a/recommendations", lambda_=0.3)["algorithm"] == "bhc"


def test_an_item_field_left_out_keeps_its_value(dataset):
    dataset.post(
        "/items", items=[{"id": "x", "title": "Élan", "attributes": {"price": 1}, "hidden": True}]
    )
    dataset.post("/items", items=[{"id": "x", "categories": ["tea"], "attributes": {"new": True}}])
    assert dataset.get("/items/x") == {
        "id": "x",
        "title": "Élan",
        "categories": ["tea"],
        "hidden": True,
        "attributes": {"price": 1, "new": True},
        "degree": 0,
    }


def test_search_puts_the_exact_id_first_and_ignores_case(dataset):
    dataset.post(
        "/items", items=[{"id": "15"}, {"id": "a", "title": "ÉLAN 5%"}, {"id": "5"}, {"id": "b"}]
    )
    assert [item["id"] for item in dataset.get("/items", q="élan 5%")["items"]] == ["a"]
    page = dataset.get("/items", q="5", limit=1)
    rest = dataset.get("/items", q="5", cursor=page["next"])
    assert [item["id"] for item in page["items"] + rest["items"]] == ["5", "15", "a"]


def test_degrees_are_counted_in_doubling_bins(dataset):
    dataset.add([("a", "x"), ("a", "y"), ("a", "z"), ("b", "x")])
    assert dataset.get("/degrees")["users"] == [
        {"degree": 1, "count": 1},
        {"degree": 2, "count": 1},
    ]


@pytest.mark.parametrize(
    ("method", "path", "content", "status", "cause"),
    [
        ("GET", "/users/a/recommendations?lamda=0.8", None, 422, "Did you mean 'lambda'"),
        ("GET", "/users/a/recommendations?lambda=3", None, 422, "lambda"),
        ("GET", "/users/a/recommendations?lambda=nan", None, 422, "lambda"),
        (
            "GET",
            "/users/a/recommendations?algorithm=mass&lambda=1",
            None,
            422,
            "mass takes no lambda",
        ),
        ("GET", "/users/%FF/recommendations", None, 422, "valid Unicode"),
        ("GET", "?verbose=1", None, 422, "verbose"),
        ("GET", "/users/a/links?cursor=x", None, 422, "cursor"),
        ("GET", "/users/a/b/recommendations", None, 404, "percent-encoded"),
        ("PUT", "/links", None, 405, "method"),
        ("POST", "/links", '{"links": [], "link": 1}', 422, "link: there is no such option"),
        ("POST", "/links", '{"links": [', 422, "not valid JSON"),
        (
            "POST",
            "/links",
            '{"links": [{"user": 1, "item": 1, "timestamp": "0001-01-01"}]}',
            422,
            "1900",
        ),
        pytest.param("POST", "/links", "[" * 100_000, 422, "recursion limit", id="deep"),
        pytest.param("POST", "/links", " " * (17 << 20), 413, "too large", id="large"),
        ("POST", "/items", '{"items": [{"id": 1, "title": "\\u0000"}]}', 422, "title"),
        ("POST", "/links/delete", "{}", 422, "either links or before"),
    ],
)
def test_bad_input_gets_a_problem_that_names_the_cause(
    dataset, method, path, content, status, cause
):
    response = dataset.request(method, path, content=content)
    assert (response.status_code, response.headers["content-type"]) == (
        status,
        "application/problem+json",
    )
    assert cause in response.json()["detail"]


def test_the_api_docs_load_nothing_from_other_hosts(server):
    page = server.http.get("/docs").text
    assert "//" not in "".join(assets := re.findall(r'(?:src|href)="([^"]+)"', page))
    assert [server.http.get(f"/{asset}").status_code for asset in assets] == [200] * 3


def test_what_is_not_http_is_a_problem_too(server):
    with socket.create_connection(("127.0.0.1", server.http.base_url.port)) as connection:
        connection.sendall(b"not http\r\n\r\n")
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert b"application/problem+json" in head
    assert json.loads(body)["status"] == 400


def test_attributes_merge_key_by_key_and_null_clears(api):
    def after(*updates):
        api.update_items([{"id": "x", "attributes": each} for each in updates])
        return api.item("x").attributes

    assert after({"price": 1, "stock": 2}, {"colour": "red"}) == {
        "price": 1,
        "stock": 2,
        "colour": "red",
    }
    assert after({"stock": 0, "colour": None}, {}) == {"price": 1, "stock": 0}
    api.import_file(b"id,size,stock\nx,L,\n", table="items", attribute_columns="size,stock")
    api.import_file(b"id,attributes\nx,\n", table="items")
    assert after() == {"price": 1, "size": "L"}
    assert after(None, {"text": "x" * 16_000}).keys() == {"text"}
    with pytest.raises(ApiError, match="16,384 bytes"):
        after({"more": "x" * 1000})
    large = api.import_file(b"id,more\nx," + b"x" * 1000, table="items", attribute_columns="more")
    assert (large.skipped, after().keys()) == ({"attributes_too_large": 1}, {"text"})

import re
import time

import jwt
import pytest

from harness.server import Server, eventually

ADMIN, READ, SHOP = "admin-key-0123456789", "read-key-0123456789", "https://shop.example"
PUBLIC = {"check_health", "check_readiness"}
READ_POSTS = {"recommend_for_basket", "recommend_batch", "assign_rows", "preview_placement"}
ANY_USERS = {"similar_items", "items_together", "popular_items"}
USERS = ANY_USERS | {"recommend", "recommend_for_basket", "items_again"}
USERS |= {"list_links", "add_links", "delete_link", "delete_links"}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('access')}/heatlink.db"
    with Server(
        url, admin_key=ADMIN, read_key=READ, cors_origins=SHOP, log_level="debug"
    ) as server:
        yield server
        assert not re.search(f"{ADMIN}|{READ}|eyJ", server.log)


def token(dataset, user="ann", **options):
    return dataset.post("/tokens", user=user, **options)["token"]


def test_every_route_is_reached_by_exactly_the_credentials_listed_for_it(locked):
    shop, paths = locked.dataset(), locked.client().get("/openapi.json").json()["paths"]
    callers = {"none": None, "wrong": "x" * 20, "read": READ, "user": token(shop), "admin": ADMIN}
    callers |= {"other user": token(shop, "bob"), "other dataset": token(locked.dataset())}
    link = {"links": [{"user": "ann", "item": "x"}]}
    shop.post("/items", items=[{"id": "x"}])
    bodies = {"add_links": link, "delete_links": link, "recommend_for_basket": {"user": "ann"}}
    routes = [
        (op["operationId"], method, path)
        for path, ops in paths.items()
        for method, op in ops.items()
    ]
    assert {name for name, _, _ in routes} > PUBLIC | READ_POSTS | USERS
    for name, method, path in sorted(routes, key=lambda route: route[0] == "delete_dataset"):
        url = path.format(dataset=shop.name, user="ann", item="x", id="0", name="default")
        statuses = {
            who: locked.client(key).request(method, url, json=bodies.get(name)).status_code
            for who, key in callers.items()
        }
        expected = {"admin"} | ({"read"} if method == "get" or name in READ_POSTS else set())
        expected |= {"user"} if name in USERS else set()
        expected |= {"other user"} if name in ANY_USERS else set()
        reached = {who for who, status in statuses.items() if status not in (401, 403)}
        assert reached == (set(callers) if name in PUBLIC else expected), (name, statuses)
        assert name in PUBLIC or statuses["none"] == statuses["wrong"] == 401


def test_a_token_ends_with_its_time_or_its_dataset_and_cannot_be_altered(locked):
    shop = locked.dataset()
    brief, lasting = token(shop, expires_in=1), token(shop)
    claims = jwt.decode(lasting, options={"verify_signature": False})

    def status(key):
        return locked.client(key).get(f"{shop.path}/users/ann/recommendations").status_code

    assert claims["exp"] == pytest.approx(time.time() + 3600, abs=60)
    assert [
        status(key)
        for key in (lasting, jwt.encode(claims, None, "none"), jwt.encode(claims, "k" * 32))
    ] == [200, 401, 401]
    eventually(lambda: status(brief) == 401)
    shop.ok("DELETE")
    shop.ok("PUT")
    assert status(lasting) == 403


def test_a_token_writes_little_and_only_in_the_present(locked):
    shop = locked.dataset()
    browser = locked.client(token(shop))
    shop.post("/items", items=[{"id": n} for n in range(100)])
    many = {"links": [{"user": "ann", "item": n} for n in range(100)]}
    future = {"links": [{"user": "ann", "item": "x", "timestamp": "2150-01-01"}]}
    assert browser.post(f"{shop.path}/links", json=future).status_code == 403
    assert (
        browser.post(f"{shop.path}/links/delete", json={"before": "2150-01-01"}).status_code == 403
    )
    first, second = (browser.post(f"{shop.path}/links", json=many) for _ in range(2))
    assert (first.status_code, second.status_code, second.headers["retry-after"]) == (200, 429, "1")


def test_cors_is_granted_to_listed_origins_only_also_on_errors(locked):
    for origin, granted in ((SHOP, SHOP), ("https://other.example", None)):
        ask = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization",
        }
        answers = (
            locked.client().options("/v1/datasets", headers=ask),
            locked.client().get("/v1/datasets", headers={"Origin": origin}),
        )
        assert [answer.headers.get("access-control-allow-origin") for answer in answers] == [
            granted
        ] * 2


def test_metrics_and_logs_name_routes_by_template_and_requests_by_id(locked):
    answer = locked.http.get(
        "/v1/datasets/default/users/ann/recommendations", headers={"X-Request-ID": "trace-1"}
    )
    assert answer.headers["x-request-id"] == "trace-1"
    eventually(lambda: '"request_id":"trace-1"' in locked.log)
    metrics = locked.http.get("/metrics").text
    assert 'route="/v1/datasets/{dataset}/users/{user}/recommendations",status="200"' in metrics
    assert all(
        f"heatlink_{name}" in metrics
        for name in ("replica_lag", "memory_bytes", "queue_depth", "jobs")
    )


def test_a_token_links_only_to_visible_items_and_never_reads_a_hidden_title(locked):
    shop = locked.dataset()
    shop.post("/items", items=[{"id": "secret", "title": "Unannounced", "hidden": True}])
    shop.add([("ann", "secret"), ("bob", "secret"), ("bob", "x")])
    browser = locked.client(token(shop))
    refusals = [
        browser.post(
            f"{shop.path}/links", json={"links": [{"user": "ann", "item": i} for i in items]}
        )
        for items in (["x", "invented"], ["secret"])
    ]
    assert [answer.status_code for answer in refusals] == [403, 403]
    assert refusals[0].text.replace("invented", "secret") == refusals[1].text
    assert (shop.get()["items"], shop.get()["links"]) == (2, 3)
    for path in (
        "/users/ann/links",
        "/users/ann/recommendations?explain=1",
        "/items/secret/similar?explain=1",
    ):
        assert "Unannounced" in shop.request("GET", path).text
        assert '"secret","title":null' in browser.get(shop.path + path).text

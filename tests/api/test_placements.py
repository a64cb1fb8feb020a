"""Saved options, variants, and what is counted."""

import io
from collections import Counter
from contextlib import closing

import polars as pl
import pytest
from sqlalchemy import func, select

from harness.server import Server, eventually
from heatlink import ApiError, Client
from heatlink.store import tables
from heatlink.store.database import Database

LINKS = [(f"u{user}", f"i{item}") for user in range(12) for item in range(user % 4, user + 2)]
HALF = {"b": {"share": 0.5, "options": {"lambda": 1}}}


@pytest.fixture
def shop(api):
    api.add_links(LINKS)
    return api


def totals(shop, name="home"):
    variants = shop.stats(name).variants
    return [sum(getattr(v, field) for v in variants) for field in ("lists", "users", "conversions")]


def test_a_request_replaces_single_values_and_adds_filters(shop):
    shop.configure({"algorithm": "hybrid", "lambda": 0.2, "trend": 0.5})
    moved, plain = (
        shop.recommend("u1", placement="default", lambda_=0.7),
        shop.recommend("u1", lambda_=0.7),
    )
    assert (moved.algorithm, moved.lambda_, moved.trend) == ("hybrid", 0.7, 0.5)
    assert (plain.algorithm, plain.trend, plain.list_id) == ("bhc", None, None)
    shop.save_placement("home", {"limit": 2, "where": "id!=i3"})
    assert len(shop.recommend("u1", placement="home").items) == 2
    listed = shop.recommend("u1", placement="home", limit=20, where="id!=i4").items
    assert listed == shop.recommend("u1", limit=20, exclude=["i3", "i4"]).items
    assert [each.name for each in shop.placements()] == ["default", "home", "similar"]
    shop.delete_placement("home")
    with pytest.raises(ApiError, match="no placement 'home'"):
        shop.placement("home")


def test_only_a_listed_item_of_ones_own_list_converts_and_only_once(shop, server):
    shop.save_placement("home", {"limit": 2})
    answer = shop.recommend("u1", placement="home")
    via, item = answer.list_id, answer.items[0].id
    with server.api() as other:
        other.add_links(LINKS)
        foreign = other.recommend("u1", placement="default").list_id
    altered = via[:20] + ("A" if via[20] != "A" else "B") + via[21:]
    for user, linked, given in [
        *(("u2", item, via), ("u1", "i1", via)),
        *(("u1", item, forged) for forged in (altered, foreign, "", "é", via[:30], via + "AAAA")),
    ]:
        shop.add_links([(user, linked)], via=given)
    assert totals(shop) == [1, 1, 0]
    for _ in range(2):
        shop.add_links([("u1", item)], via=via)
        assert totals(shop) == [1, 1, 1]
    [day] = shop.stats("home", by_day=True).days
    assert (day.variants[0].rate, day.variants[0].interval[1]) == (1, 1)


def test_new_variants_start_a_new_count_and_the_former_stays_in_view(shop):
    shop.save_placement("home", variants=HALF)
    shop.recommend("u1", placement="home")
    shop.save_placement("home", {"limit": 3}, HALF)
    assert totals(shop) == [1, 1, 0]
    shop.save_placement("home")
    assert totals(shop) == [0, 0, 0]
    assert sum(variant.lists for variant in shop.stats("home", earlier=1).variants) == 1


def test_an_export_through_a_placement_can_be_followed_up(shop):
    shop.save_placement("mail", {"limit": 2}, HALF)
    export = pl.read_csv(io.BytesIO(shop.export_recommendations(placement="mail")))
    row = export.row(0, named=True)
    shop.add_links([(row["user"], row["item"])], via=row["list_id"])
    assert totals(shop, "mail") == [12, 12, 1]
    assert shop.recommend(row["user"], placement="mail").variant == row["variant"]


def test_replicas_agree_on_variants_and_their_counts_add_up_and_outlast_a_crash(url):
    users = [f"visitor {number}" for number in range(400)]
    with Server(url) as first, Server(url) as second:
        shop = first.api("shop")
        shop.add_links(LINKS)
        version = shop.save_placement("home", variants=HALF).version
        ours, theirs = (
            client.recommend_many(users, placement="home", min_version=version).results
            for client in (shop, Client(second.url, dataset="shop"))
        )
        assert [each.variant for each in ours] == [each.variant for each in theirs]
        assert 160 < Counter(each.variant for each in ours)["b"] < 240
        shop.add_links([(users[0], theirs[0].items[0].id)], via=theirs[0].list_id)
        eventually(lambda: totals(shop) == [800, 400, 1], 5)
        second.kill()
        assert totals(shop) == [800, 400, 1]


def test_erasing_a_user_erases_their_counts_even_those_not_yet_stored(url):
    with Server(url) as first, Server(url) as second, closing(Database(url)) as db:
        shop = first.api("shop")
        version = shop.add_links(LINKS).version
        shop.recommend("u1", placement="default")
        assert totals(shop, "default") == [1, 1, 0]
        replica = Client(second.url, dataset="shop")
        replica.recommend_many(["u1", "u2"], placement="default", min_version=version)
        shop.delete_user("u1")
        assert totals(replica, "default") == [1, 1, 0]
        with db.snapshot() as conn:
            assert conn.scalar(select(func.count()).select_from(tables.tallies)) == 1

"""Filters, boosts, pins, quotas, and items with no links."""

import io

import polars as pl
import pytest

from heatlink import ApiError

CATALOGUE = b"""id,title,category,price,brand,in_stock,countries,zip
b1,Red leather bag,Bags,"$1,200.00",acme,TRUE,"[""DE"",""FR""]",01234
b2,Blue leather bag,Bags,$30,acme,TRUE,"[""FR""]",54321
b3,Green canvas bag,Bags,$4.50,acme,FALSE,[],
cup,Tin cup,Kitchen,$3,zed,TRUE,['DE'],
pan,Iron pan,Kitchen,NA,,TRUE,,
new,Black leather bag,Bags,$9,zed,TRUE,,
"""
COLUMNS = "price,brand,in_stock,countries,zip"
RANKED = ["b1", "b2", "b3", "cup", "pan"]


@pytest.fixture
def shop(api):
    api.import_file(CATALOGUE, table="items", attribute_columns=COLUMNS)
    api.add_links([(f"u{n}", item) for n in range(5) for item in ["hat", *RANKED[: n + 1]]])
    api.add_links([("ann", "hat")])
    return api


def ids(shop, **options):
    return [item.id for item in shop.recommend("ann", lambda_=0, **{"fill": False} | options).items]


def test_imported_attributes_have_their_columns_types(shop):
    assert shop.item("b1").attributes == {
        **{"price": 1200, "brand": "acme", "in_stock": True},
        **{"countries": ["DE", "FR"], "zip": "01234"},
    }
    assert (shop.item("b2").attributes["zip"], shop.item("pan").attributes) == (
        "54321",
        {"in_stock": True},
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"where": "price<5"}, ["b3", "cup"]),
        ({"where": ["price<=30", "in_stock=true"]}, ["b2", "cup"]),
        ({"where": "countries=DE"}, ["b1", "cup"]),
        ({"where": "brand!=acme"}, ["cup", "pan"]),
        ({"where": ["category=Bags", "id!=b2"]}, ["b1", "b3"]),
        ({"exclude_category": "Bags"}, ["cup", "pan"]),
        ({"boost": "brand=zed:100", "limit": 2}, ["cup", "b1"]),
        ({"max_per": "brand:1"}, ["b1", "cup", "pan"]),
        ({"max_per": "category:1"}, ["b1", "cup"]),
        ({"max_per": "brand:2", "limit": 2, "offset": 2}, ["cup", "pan"]),
        ({"pin": ["pan", "b3", "gone"], "where": "in_stock=true"}, ["pan", "b1", "b2", "cup"]),
    ],
)
def test_a_rule_shapes_lists_batches_and_exports(shop, options, expected):
    assert ids(shop, **options) == expected
    options = options | {"lambda_": 0, "fill": False}
    assert [
        item.id for item in shop.recommend_many(["ann"], **options).results[0].items
    ] == expected
    export = pl.read_csv(io.BytesIO(shop.export_recommendations(**options)))
    assert export.filter(user="ann")["item"].to_list() == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"where": "prise<5"}, "No item has the attribute 'prise'"),
        ({"where": "price<cheap"}, "holds numbers"),
        ({"where": "price"}, "as in price<5"),
        ({"boost": "brand=acme"}, "a factor"),
        ({"max_per": "maker:2"}, "No item has the attribute 'maker'"),
        ({"placement": "absent"}, "no placement 'absent'"),
    ],
)
def test_a_slip_in_a_rule_is_named(shop, options, cause):
    for call in (shop.popular, shop.export_recommendations, shop.evaluate):
        with pytest.raises(ApiError, match=cause):
            call(**options)


def test_a_stock_update_counts_at_once_and_keeps_the_other_attributes(shop):
    assert "b1" in ids(shop, where=["in_stock=true", "brand=acme"])
    shop.update_items([{"id": "b1", "attributes": {"in_stock": False}}])
    shop.update_items([{"id": "b3", "attributes": {"in_stock": True}}])
    assert ids(shop, where=["in_stock=true", "brand=acme"]) == ["b2", "b3"]


def test_an_item_with_no_links_has_similar_items_and_is_explored(shop):
    similar = shop.similar("new", limit=3).items
    assert {(item.id, item.source) for item in similar} == {(f"b{n}", "content") for n in (1, 2, 3)}
    assert similar[2].id == "b3"
    shop.add_links([("bob", "b1"), ("bob", "b2")])
    *scored, explored = shop.recommend("bob", limit=3, explore=1).items
    assert (explored.id, explored.source, scored[1].source) == ("new", "content", "diffusion")


def test_every_items_similar_items_are_exported(shop):
    feed = pl.read_csv(io.BytesIO(shop.export_recommendations(subject="items", limit=3)))
    for item in ("b1", "new"):
        expected = [(each.id, each.source) for each in shop.similar(item, limit=3).items]
        assert feed.filter(item=item).select("similar", "source").rows() == expected


def test_a_sync_hides_what_the_file_lacks_until_a_later_file_has_it(shop):
    shop.update_items([{"id": "b2", "hidden": True}])
    result = shop.import_file(b"id,title\nb1,Red bag\nhat,\n", table="items", missing="hide")
    assert (result.updated, result.hidden, ids(shop, fill=True)) == (1, 4, ["b1"])
    shop.import_file(CATALOGUE, table="items")
    assert ids(shop) == ["b1", "b3", "cup", "pan"]


def test_a_sync_can_be_tried_first_and_refuses_a_file_of_other_items(shop):
    sync = {"table": "items", "missing": "hide"}
    assert shop.import_file(b"id,title\nb1,Bag\n", dry_run=True, **sync).hidden == 6
    with pytest.raises(ApiError, match="none of the 7 visible items"):
        shop.import_file(b"id,title\n1,Bag\n", **sync)
    assert ids(shop) == RANKED


def test_flags_and_decimals_match_however_the_shop_wrote_them(shop):
    table = b"id,on,stock,cost\nb1,1,1,6.50\nb2,0,0,POA\nb3,1,backorder,06\n"
    shop.import_file(table, table="items", attribute_columns="on,stock,cost")
    assert ids(shop, where="on=true") == ["b1", "b3"]
    assert ids(shop, where="on!=false") == ["b1", "b3", "cup", "pan"]
    assert ids(shop, where="stock=true") == ids(shop, where="cost=6.5") == ["b1"]
    assert (ids(shop, where="cost=6"), ids(shop, where="in_stock=0")) == ([], ["b3"])


def test_an_import_names_the_columns_that_it_does_not_store(api):
    [warning] = api.import_file(b"sku,name,price,stock\na,Tea,4,9\n", table="items").warnings
    assert "'price', 'stock'" in warning and "attribute_columns" in warning

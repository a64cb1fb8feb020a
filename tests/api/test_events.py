"""Kinds, weights, counts and blocks."""

import pytest

from heatlink import ApiError

KINDS = {"view": {"weight": 0.2, "relist": True}, "purchase": {"weight": 1}}
OTHERS = [(f"u{n}", item, "2024-01-01") for n in range(6) for item in ("tea", "mug", "pot", "jam")]


def ids(answer):
    return [item.id for item in answer.items]


def facts(links):
    return sorted((link.user, link.item, link.kind, link.weight, link.count) for link in links)


def test_an_undeclared_kind_says_how_to_declare_it_and_stores_nothing(api):
    with pytest.raises(ApiError, match="Declare it with a PATCH") as refusal:
        api.add_links([("ann", "tea"), {"user": "ann", "item": "mug", "kind": "view"}])
    assert (refusal.value.status, api.info().links) == (422, 0)


def test_a_link_keeps_its_weightiest_kind_and_latest_weight_and_counts_each_event_once(api):
    api.configure(kinds=KINDS)
    events = [("2024-01-02", "purchase", 5), ("2024-01-03", "view", 3), ("2024-01-01", "view", 1)]
    for timestamp, kind, weight in events * 2:
        version = api.add_links([("ann", "tea", timestamp)], kind=kind, weight=weight).version
    assert (
        facts(api.links("ann"))
        == facts(api.item_links("tea"))
        == [("ann", "tea", "purchase", 3, 3)]
    )
    assert version == api.add_links([("ann", "tea", "2024-01-02")], kind="view").version
    with pytest.raises(ApiError, match="Some links have the kind 'view'"):
        api.configure(kinds={"view": None})


def test_a_viewed_item_may_be_listed_and_a_bought_one_may_not(api):
    api.configure(kinds=KINDS)
    api.add_links(OTHERS)
    api.add_links([("ann", "tea"), ("ann", "mug")], kind="view")
    api.add_links([("ann", "mug")], kind="purchase")
    assert sorted(ids(api.recommend("ann"))) == ["jam", "pot", "tea"]
    assert ids(api.again("ann")) == ["mug"]


def test_a_block_holds_in_every_list_until_it_is_deleted(api, server):
    api.add_links([*OTHERS, ("ann", "tea"), ("ann", "mug")])
    api.add_links([("ann", "mug"), ("bob", "mug")], kind="block")
    api.add_links([("ann", "mug")])
    browser = server.http.get(
        f"/v1/datasets/{api.name}/items/tea/similar", params={"user": "ann", "pin": "mug"}
    )
    lists = [
        api.recommend("ann", include_linked=True, pin="mug", explore=2),
        *(api.recommend("bob"), api.again("ann"), api.popular(user="ann")),
        api.together("tea", user="ann", include_linked=True),
        *api.recommend_many(["ann", "bob"]).results,
    ]
    assert all(ids(answer) and "mug" not in ids(answer) for answer in lists)
    assert [item["id"] for item in browser.json()["items"]] == ["pot", "jam"]
    assert b"ann,1," in (export := api.export_recommendations()) and b",mug," not in export
    assert (api.item("mug").degree, api.audience("mug").users) == (6, [])
    api.delete_links([("bob", "mug")])
    assert "mug" in ids(api.recommend("bob"))


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_events_survive_merging_an_export_and_an_import(api, server, form):
    api.configure(kinds=KINDS)
    api.add_links([("guest", "tea", f"2024-01-0{day}") for day in (1, 3, 5)], kind="view")
    api.add_links(
        [("ann", "tea", f"2024-01-0{day}") for day in (2, 3)], kind="purchase", weight=2.5
    )
    api.add_links([("guest", "mug")], kind="block")
    api.merge("guest", "ann")
    expected = [("ann", "mug", "block", None, 1), ("ann", "tea", "purchase", 2.5, 4)]
    assert facts(api.links("ann")) == expected
    with server.api() as copy:
        with pytest.raises(ApiError, match="'purchase' is not declared"):
            copy.import_file(file := api.export(format=form))
        copy.configure(kinds=KINDS)
        for client in (copy, copy, api):
            client.import_file(file)
            assert facts(client.links("ann")) == expected
        assert copy.export() == api.export()


def test_a_recognised_column_becomes_the_weight_and_low_ratings_become_blocks(api):
    file = b"user,item,rating\nann,tea,5\nann,mug,0.5\nann,jam,2\nann,pot,\n"
    result = api.import_file(file, block_below=1)
    assert (result.columns["weight"], result.blocks) == ("rating", 1)
    assert [(link.item, link.kind, link.weight) for link in api.links("ann")] == [
        *(("tea", None, 5), ("mug", "block", 0.5), ("jam", None, 2), ("pot", None, None))
    ]


@pytest.mark.parametrize(
    ("file", "weights", "warns"),
    [
        (b"user,item,hours\na,x,12.5\na,y,0\n", [12.5, 1e-6], False),
        (b"user,item,rating\na,x,8\na,y,0\n", [8, None], False),
        (b"1\t7\t4\t970000001\n1\t8\t2\t970000002\n", [4, 2], False),
        (b"user,item,quantity\na,x,12\na,y,1\n", [None, None], False),
        (b"user,item,rating\na,x,good\na,y,1\n", [None, None], True),
        (b"user,item,event\na,x,view\na,y,buy\n", [None, None], True),
    ],
)
def test_which_columns_give_weights(api, file, weights, warns):
    assert bool(api.import_file(file).warnings) == warns
    assert [link.weight for link in api.links(api.users()[0].id)] == weights


def test_a_weight_decides_which_item_is_the_reason(api):
    api.add_links([*OTHERS, ("u0", "rye"), ("u1", "rye")])
    for liked, disliked in (("tea", "mug"), ("mug", "tea")):
        api.add_links([("ann", liked)], weight=5)
        api.add_links([("ann", disliked)], weight=0.5)
        first, second = api.recommend("ann", explain=True).items[0].because
        assert (first.id, first.share / second.share) == (liked, pytest.approx(10, rel=1e-3))


def test_together_keeps_to_one_order_and_again_to_what_recurs(api):
    for user in range(8):
        api.add_links([(user, item, "2024-01-01T10:00") for item in ("tea", "mug")])
        api.add_links([(user, "sofa", "2024-03-01"), (user, "sofa", "2024-03-01T00:00")])
    api.add_links([(0, "pot", f"2024-02-0{day}") for day in range(1, 8)])
    assert ids(api.together("tea", fill=False)) == ["mug"]
    assert "sofa" in ids(api.similar("tea", fill=False))
    assert [(item.id, item.source) for item in api.again(0, limit=1).items] == [("pot", "own")]


def test_an_audience_lacks_the_item_and_has_its_neighbours(api):
    api.add_links([*OTHERS, ("near", "mug"), ("near", "pot"), ("far", "mug"), ("apart", "saw")])
    assert [user.id for user in api.audience("tea").users] == ["near", "far"]
    assert [user.id for user in api.audience("tea", offset=1).users] == ["far"]
    assert api.audience("unknown").users == []


@pytest.mark.parametrize("algorithm", ["bhc", "ordered"])
def test_items_that_are_only_tried_give_the_list_that_storing_them_would(api, algorithm):
    api.add_links([(u, i, f"2024-01-0{1 + i}") for u in range(9) for i in range(u % 3, 4 + u // 2)])
    api.add_links([("ann", 0, "2024-02-01")], weight=2)
    tried = api.recommend("ann", also=[3, "unknown", 1], algorithm=algorithm, recency=1, limit=3)
    assert [link.item for link in api.links("ann")] == ["0"]
    api.add_links([("ann", 3, "2024-02-02"), ("ann", 1, "2024-02-03")])
    assert ids(tried) == ids(api.recommend("ann", algorithm=algorithm, recency=1, limit=3))

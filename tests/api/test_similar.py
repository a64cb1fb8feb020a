"""Similar items and baskets, under their own defaults."""

import pytest


def fans(name, count, *items):
    return [(f"{name}-{number}", item) for number in range(count) for item in items]


def sources_of(answer):
    return [(item.id, item.source) for item in answer.items]


def test_one_user_cannot_put_an_item_beside_a_well_known_one(api):
    api.add_links(fans("a", 12, "tea") + fans("a", 2, "mug") + fans("spammer", 1, "tea", "pills"))
    api.add_links(fans("spammer", 1, "mug"))
    assert sources_of(api.similar("tea")) == [("mug", "diffusion"), ("pills", "popular")]
    assert "pills" in dict(sources_of(api.similar("tea", lambda_=0.25, fill=False)))


def test_a_tiny_dataset_has_similar_items(api):
    api.add_links(fans("ann", 1, "tea", "mug"))
    [found] = api.similar("tea", explain=True).items
    assert (found.id, found.source, found.because[0].id) == ("mug", "diffusion", "tea")


def test_a_short_list_goes_on_with_related_items_and_then_popular_ones(api):
    api.add_links(fans("a", 10, "tea", "mug") + fans("b", 3, "mug", "pot") + fans("c", 30, "soap"))
    expected = [("mug", "diffusion"), ("pot", "related"), ("soap", "popular")]
    assert sources_of(api.similar("tea", explain=True)) == expected
    for offset in range(3):
        assert sources_of(api.similar("tea", offset=offset, limit=1)) == [expected[offset]]
    assert sources_of(api.similar("tea", exclude=["pot"])) == expected[::2]
    assert sources_of(api.similar("tea", fill=False)) == expected[:1]


@pytest.mark.parametrize("scoring", [{"lambda": 0.25}, {"algorithm": "overlap", "evidence": 1}])
def test_their_defaults_are_set_apart_from_the_users(api, scoring):
    api.add_links(fans("a", 3, "tea", "mug"))
    before = api.configure(auto_tune=True)
    after = api.configure(similar_defaults=scoring)
    assert (after.defaults, after.auto_tune) == (before.defaults, True)
    assert after.similar_defaults.model_dump().items() >= scoring.items()
    assert api.similar("tea") == api.recommend(items=["tea"]) == api.similar("tea", **scoring)
    assert api.configure(similar_defaults={}).similar_defaults == before.similar_defaults

import io
import random

import polars as pl
import pytest

rng = random.Random(0)
LINKS = sorted({(f"u{rng.randrange(250)}", f"i{int(300 * rng.random() ** 3)}") for _ in range(700)})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lambda_": 1, "limit": 7, "offset": 20},
        {"limit": 40, "fill": False},
        {"include_linked": True, "exclude": ["i0", "i1"], "min_degree": 3},
        {"only": ["i2", "i9", "i30"], "limit": 2},
        {"algorithm": "mass"},
        {"algorithm": "popular"},
    ],
    ids=str,
)
def test_an_export_holds_the_lists_that_are_served(api, options):
    api.add_links(LINKS)
    users = sorted({user for user, _ in LINKS})
    served = [
        (user, position, item.id, item.score)
        for user in users
        for position, item in enumerate(
            api.recommend(user, **options).items, options.get("offset", 0) + 1
        )
    ]
    frame = pl.read_parquet(io.BytesIO(api.export_recommendations("parquet", **options)))
    assert sorted(frame.select("user", "position", "item", "score").rows()) == served

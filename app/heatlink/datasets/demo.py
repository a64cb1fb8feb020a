"""A small synthetic bookshop, so that a first start has something to recommend."""

import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from heatlink import times
from heatlink.datasets import edits, placements
from heatlink.datasets.state import NEW_SETTINGS
from heatlink.schemas.datasets import DatasetPatch, Kind
from heatlink.schemas.placements import NewPlacement
from heatlink.store import datasets, ids
from heatlink.store.database import Database
from heatlink.store.log import editing

NAME = "demo"
READERS = 1500
SHELVES = {
    "Astronomy": "Comets, Nebulae, the Moon, Telescopes, Exoplanets, Eclipses",
    "Baking": "Sourdough, Pastry, Flatbreads, Cakes, Biscuits, Pies",
    "Gardening": "Roses, Compost, Herbs, Orchards, Ferns, Tomatoes",
    "History": "Rome, the Silk Road, Byzantium, the Vikings, Printing, Maps",
    "Music": "Jazz, the Cello, Harmony, Synthesizers, Opera, Drumming",
    "Outdoors": "Climbing, Kayaking, Birdwatching, Camping, Sailing, Cycling",
    "Programming": "Compilers, Databases, Algorithms, Networks, Testing, Graphics",
    "Woodwork": "Joinery, Carving, Chairs, Hand Tools, Veneer, Boatbuilding",
}
FORMS = ["A First Book of {}", "The Story of {}", "A Year of {}", "Notes on {}", "Mastering {}"]
PUBLISHERS = ["Alder Press", "Birch Books", "Cedar House", "Damson Editions"]
KINDS = {"view": Kind(weight=0.2, relist=True), "purchase": Kind(weight=1)}
NEW_EVERY, SOLD_OUT_EVERY = 24, 11  # books
HOME_PAGE = {"options": {"where": ["in_stock=true"], "max_per": "brand:4", "explore": 1}}


class Book(NamedTuple):
    id: str
    shelf: str
    topic: str
    title: str


def create_demo(db: Database) -> None:
    """Create and fill the dataset, unless it already has items."""
    datasets.create(db, NAME, NEW_SETTINGS)
    with db.snapshot() as conn:
        key = next(row.key for row in datasets.living(conn) if row.name == NAME)
    with editing(db, key) as edit:
        if not edit.item_keys:
            rng, books = random.Random(0), catalogue()
            edits.configure(edit, DatasetPatch(kinds={**KINDS}))
            placements.save(edit, "home", NewPlacement.model_validate(HOME_PAGE))
            ids.describe_items(edit, [_described(rng, *each) for each in enumerate(books, 1)])
            older = [book for number, book in enumerate(books, 1) if number % NEW_EVERY]
            edits.add_links(edit, [list(_events(rng, older))])


def catalogue() -> list[Book]:
    books = [
        (shelf, topic, form.format(topic))
        for shelf, topics in SHELVES.items()
        for topic in topics.split(", ")
        for form in FORMS
    ]
    return [Book(f"book-{number}", *book) for number, book in enumerate(books, 1)]


def _described(rng: random.Random, number: int, book: Book) -> tuple[str, dict[str, Any]]:
    attributes = {"brand": rng.choice(PUBLISHERS), "price": rng.randrange(4, 40) + 0.5}
    attributes["in_stock"] = number % SOLD_OUT_EVERY != 0
    fields = {"title": f"{book.title} (synthetic)", "categories": [book.shelf]}
    return book.id, fields | {"attributes": attributes}


def _events(rng: random.Random, books: list[Book]) -> Iterator[edits.Event]:
    """Each reader likes two topics, and comes now and then to look at a few books and buy some."""
    now, appeal = times.now(), [rng.paretovariate(1.5) for _ in books]
    for reader in range(1, READERS + 1):
        liked = rng.sample(books, 2)
        shelves, topics = {book.shelf for book in liked}, {book.topic for book in liked}
        odds = [
            base * (1 + 15 * (book.shelf in shelves) + 60 * (book.topic in topics))
            for base, book in zip(appeal, books, strict=True)
        ]
        for _ in range(min(int(3 * rng.paretovariate(2)), 25)):
            visit = now - rng.randrange(3600, 90 * 86_400) * times.SECOND
            for minute, book in enumerate(rng.choices(books, odds, k=rng.randint(1, 4))):
                [kind] = rng.choices(["purchase", "view", "block"], [69, 30, 1])
                at = visit + 60 * minute * times.SECOND
                yield edits.Event(f"user-{reader}", book.id, at, kind)

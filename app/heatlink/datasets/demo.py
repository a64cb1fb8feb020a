"""A small synthetic bookshop, so that a first start has something to recommend."""

import random

from heatlink import times
from heatlink.datasets import edits
from heatlink.datasets.state import NEW_SETTINGS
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


def create_demo(db: Database) -> None:
    """Create and fill the dataset, unless it already has items."""
    datasets.create(db, NAME, NEW_SETTINGS)
    with db.snapshot() as conn:
        key = next(row.key for row in datasets.living(conn) if row.name == NAME)
    with editing(db, key) as edit:
        if not edit.item_keys:
            books = [
                (shelf, topic, form.format(topic))
                for shelf, topics in SHELVES.items()
                for topic in topics.split(", ")
                for form in FORMS
            ]
            catalogue = {
                f"book-{number}": {"title": f"{title} (synthetic)", "categories": [shelf]}
                for number, (shelf, _, title) in enumerate(books, 1)
            }
            ids.describe_items(edit, list(catalogue.items()))
            edits.add_links(edit, [_purchases(books)])


def _purchases(books: list[tuple[str, str, str]]) -> list[tuple[str, str, int]]:
    rng, now = random.Random(0), times.now()
    appeal = [rng.paretovariate(1.5) for _ in books]
    links = []
    for reader in range(1, READERS + 1):
        liked = rng.sample(books, 2)
        shelves, topics = {book[0] for book in liked}, {book[1] for book in liked}
        odds = [
            base * (1 + 15 * (shelf in shelves) + 60 * (topic in topics))
            for base, (shelf, topic, _) in zip(appeal, books, strict=True)
        ]
        count = min(int(7 * rng.paretovariate(2)), 80)
        for number in rng.choices(range(1, len(books) + 1), odds, k=count):
            age = rng.randrange(90 * 86_400) * times.SECOND
            links.append((f"user-{reader}", f"book-{number}", now - age))
    return links

"""The usual names of a table's columns, by which imports and the client recognise them."""

import unicodedata


def _names(stems: str, endings: str) -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings.split(" ")}


_USERS = "user customer client member visitor shopper buyer reviewer reader"
_ITEMS = "item product movie book article song track film video game anime"

RATINGS = _names("rating bookrating userrating", " s") | {"score", "stars", "overall"}
COUNTS = {"quantity", "qty"}

# For each role, sets of names from the most telling to the least.
NAMES: dict[str, list[set[str]]] = {
    "user": [
        _names(_USERS, "id key no nr number code") | {"uid"},
        _names(_USERS, " s") | {"accountid", "personid", "username", "playerid"},
        {"sessionid", "email", "customeremail", "useremail"},
    ],
    "item": [
        _names(_ITEMS, "id key no nr number code sku")
        | {"iid", "isbn", "stockcode", "sku", "asin"},
        _names(_ITEMS, " s") | {"lineitemsku", "variantsku", "isbn13", "ean", "upc", "objectid"},
    ],
    "rating": [RATINGS, COUNTS],
    "weight": [
        {"weight"},
        RATINGS,
        _names("hours hrs minutes", " played watched") | _names("playtime watchtime", " forever"),
        {"plays", "playcount", "listens", "listencount"},
    ],
    "kind": [
        {"kind"},
        _names("event action interaction behavior behaviour feedback", " type name"),
    ],
    "timestamp": [
        {"lastat", "timestamp", "ts", "unixtime", "datetime"},
        _names(
            "invoice order event purchase purchased transaction review rating rated created",
            "date time at on timestamp datetime",
        ),
        {"date"},
        {"time"},
    ],
    "title": [
        _names("title", " s") | _names(_ITEMS, "title"),
        _names(_ITEMS, "name") | {"lineitemname"},
        {"description", "name"},
    ],
    "categories": [{"categories", "category", "genres", "genre", "productcategory"}, {"tags"}],
    "hidden": [{"hidden"}],
    "attributes": [{"attributes"}],
    "first": [{"firstat"}],
}
NAMES["id"] = [*NAMES["item"], {"id"}]


def plain(name: str) -> str:
    """`User-ID`, `user_id` and `userId` are one name."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def fits(name: str, role: str) -> bool:
    return any(plain(name) in tier for tier in NAMES[role])


def suggested_role(name: str) -> str | None:
    """What a column of links seems to hold, also by how its name starts, as in `product_name`."""
    fitting = [role for role in ("user", "item", "timestamp", "rating") if fits(name, role)]
    stems = {"user": tuple(_USERS.split()), "item": tuple(_ITEMS.split())}
    fitting += [role for role in stems if plain(name).startswith(stems[role])]
    return fitting[0] if fitting else None

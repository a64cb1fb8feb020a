"""The usual names of a table's columns, by which imports and the client recognise them."""

import re
import unicodedata


def _names(stems: str, endings: str) -> set[str]:
    return {stem + ending for stem in stems.split() for ending in endings.split(" ")}


_USERS = "user customer client member visitor shopper buyer reviewer reader"
_ITEMS = "item product movie book article song track film video game anime"
_EVENTS = "invoice order event purchase purchased transaction review rating rated created"

RATINGS = _names("rating bookrating userrating", " s") | {"score", "stars", "overall"}
COUNTS = {"quantity", "qty"}

# For each role, sets of names from the most telling to the least.
NAMES: dict[str, list[set[str]]] = {
    "user": [
        _names(_USERS, "id key no nr number code") | {"uid"},
        _names(_USERS, " s") | {"accountid", "personid", "username", "playerid"},
        {"email", "customeremail", "useremail"},
        {"userpseudoid", "anonymousid", "distinctid", "effectiveuserid"},
        {"sessionid"},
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
        {"lastat", "timestamp", "ts", "unixtime", "datetime", "unixreviewtime"},
        _names(_EVENTS, "date time at on timestamp datetime") | {"datecreated"},
        {"date", "tdat"},
        {"time"},
    ],
    "title": [
        _names("title", " s") | _names(_ITEMS, "title"),
        _names(_ITEMS, "name") | {"lineitemname", "posttitle"},
        {"name"},
        {"description", "productdescription", "itemdescription"},
    ],
    "categories": [
        {"categories", "category", "genres", "genre", "productcategory", "itemcategory"},
        {"categoryname", "producttype"},
        {"tags"},
    ],
    "hidden": [{"hidden", "ishidden"}],
    "product": [{"handle", "urlhandle"}, {"parent", "parentsku"}],
    "attributes": [{"attributes"}],
    "first": [{"firstat"}],
}
NAMES["id"] = [*NAMES["item"], {"id"}, NAMES["product"][0]]
_VAGUE = {"id", "name", "description", "date", "time", "weight", "kind", "score", "attributes"}
_PREFIX = re.compile(r"(?i)^(fk|pk|dim|src|col|int|str)_|^wc_|^meta: ?")
_SUFFIX = re.compile(r":[a-z_]+$|\.\$\w+$| ?[(\[][^()\[\]]*[)\]]$")


def plain(name: str) -> str:
    """`User-ID`, `user_id` and `userId` are one name."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def rank(name: str, role: str) -> tuple[int, int] | None:
    """How well a name fits a role, where lower is better; None if it does not.

    `user_id:token`, `fk_user_id`, `user.id` and `orders.user_id` fit, but less well than `user_id`.
    """
    bare = _SUFFIX.sub("", _PREFIX.sub("", name.strip()))
    forms = [plain(name), plain(bare), plain(_PREFIX.sub("", bare.rpartition(".")[2]))]
    for tier, names in enumerate(NAMES[role]):
        for distance, form in enumerate(forms):
            # The name or the id of some nested object, such as a brand, is not the item's own.
            if form in names and not (distance == 2 and form in _VAGUE):
                return tier, distance
    return None


def fits(name: str, role: str) -> bool:
    return rank(name, role) is not None


def ends_in_id(name: str) -> bool:
    """Such as `id`, `emp_id` or `EmpID`, but not `acid`."""
    return bool(re.search(r"(?i:(^|[^a-z])id)$|[a-z]I[Dd]$", name.strip()))


def suggested_role(name: str) -> str | None:
    """What a column of links seems to hold, also by how its name starts, as in `product_name`."""
    fitting = [role for role in ("user", "item", "timestamp", "rating") if fits(name, role)]
    stems = {"user": tuple(_USERS.split()), "item": tuple(_ITEMS.split())}
    fitting += [role for role in stems if plain(name).startswith(stems[role])]
    return fitting[0] if fitting else None

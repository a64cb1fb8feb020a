"""What a file says of its links besides who, what and when: ratings, weights, kinds and counts."""

from typing import NamedTuple

import numpy as np

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.formats import cells, columns
from heatlink.formats.cells import NULLS
from heatlink.formats.grids import quoted
from heatlink.formats.sql import identifier, literal
from heatlink.formats.tables.ids import bad_value
from heatlink.formats.tables.table import Table
from heatlink.graph.kinds import BUILT_IN, Kinds
from heatlink.graph.links import as_weights
from heatlink.schemas.column_names import COUNTS, plain, rank
from heatlink.schemas.datasets import MAX_WEIGHT
from heatlink.schemas.imports import ImportOptions

MAX_COUNT = 1 << 30
TOP_RATING = 10  # of a column with no name


class Traits(NamedTuple):
    """Each array has a value for every row, or is None."""

    kind_names: list[tuple[str, ...]]
    kinds: Array | None
    """Places in `kind_names`. A kind's bit is looked up only when the row is written."""
    weights: Array | None
    counts: Array | None

    def of_rows(self, rows: Array | slice) -> Traits:
        return Traits(self.kind_names, *(a if a is None else a[rows] for a in self[1:]))

    def columns(self, kinds: Kinds) -> dict[str, Array]:
        """As `Links` takes them."""
        found = {} if self.counts is None else {"count": self.counts}
        if self.weights is not None:
            found["weight"] = as_weights(self.weights)
        if self.kinds is not None:
            masks = [sum({*map(kinds.mask_of, names)}) for names in self.kind_names]
            found["kinds"] = np.array(masks, np.int64)[self.kinds]
        return found


def find_roles(table: Table, options: ImportOptions, taken: set[int]) -> dict[str, int]:
    names, roles = table.names, dict[str, int]()
    third = 2 if not table.has_header and len(names) > 2 and 2 not in taken else None
    if options.min_rating is not None or options.block_below is not None or options.rating_column:
        index = table.choose("rating", "rating_column", options.rating_column)
        if (index := third if index is None else index) is None:
            option = "block_below" if options.min_rating is None else "min_rating"
            raise Invalid(f"{option} needs a column of ratings. {table.shown} Set rating_column.")
        roles["rating"] = index
    for role, given in (("kind", options.kind_column), ("weight", options.weight_column)):
        if given == "none":
            continue
        index = _likely(table, role, taken) if given is None else None
        if given is not None:
            index = columns.named(names, f"{role}_column", given)
        elif role == "weight" and "rating" in roles and plain(names[roles["rating"]]) not in COUNTS:
            index = roles["rating"]
        elif (
            role == "weight"
            and third
            and third != roles.get("kind")
            and are_stars(table.values(third))
        ):
            index = third
        if index is not None:
            roles[role] = index
    if table.is_export and "count" in names:
        roles |= {"count": names.index("count"), "other_kinds": names.index("other_kinds")}
    return roles


def _likely(table: Table, role: str, taken: set[int]) -> int | None:
    """Nobody asked for this column, so doubt about it does not stop the import."""
    try:
        index = table.choose(role, f"{role}_column", None)
    except Invalid as doubt:
        table.warnings.append(f"No {role} was read. {doubt}")
        return None
    return None if index in taken else index


def are_stars(values: list[str]) -> bool:
    return all((n := cells.number(value)) is not None and 0 <= n <= TOP_RATING for value in values)


def read_traits(
    table: Table, roles: dict[str, int], options: ImportOptions, kinds: Kinds, are_blocks: Array
) -> Traits:
    """A role whose column turns out to be of no use is taken out of `roles`."""
    names, codes = _read_kinds(table, roles, options, kinds) if "kind" in roles else ([], None)
    weights = _read_weights(table, roles, options) if "weight" in roles else None
    if are_blocks.any():
        names = names or [("plain",)]
        codes = np.where(are_blocks, len(names), 0 if codes is None else codes)
        names.append(("block",))
    counts = None
    if "count" in roles:
        counts = np.nan_to_num(read_numbers(table, "count", roles["count"]))
        counts = counts.clip(1, MAX_COUNT).astype(np.int64)
    return Traits(names, codes, weights, counts)


def _read_kinds(
    table: Table, roles: dict[str, int], options: ImportOptions, kinds: Kinds
) -> tuple[list[tuple[str, ...]], Array | None]:
    others = "other_kinds" if "other_kinds" in roles else "NULL"
    text = f"concat(trim(kind), '|' || {others})"
    query = f"SELECT {text}, min(rowid) FROM rows GROUP BY 1 ORDER BY 2 LIMIT 10000"
    found = dict[str, int](table.db.execute(query).fetchall())
    names = [tuple(n if n and n not in NULLS else "plain" for n in t.split("|")) for t in found]
    is_wanted = options.kind_column or table.is_export or len(kinds.masks) > len(BUILT_IN)
    if not (is_wanted or ("block",) in names):
        if len(found) > 1:
            table.warnings.append(
                f"Every row was read alike, though column {table.names[roles['kind']]!r} has "
                f"{quoted(found, 4)}. To tell them apart, declare them as kinds and import again."
            )
        del roles["kind"]
        return [], None
    for (written, row), each in zip(found.items(), names, strict=True):
        try:
            for name in each:
                kinds.mask_of(name)
        except Invalid as error:
            advice = f"{error} Or set kind_column to none."
            raise bad_value(table, row, roles["kind"], written, advice) from None
    query = f"SELECT list_position([{', '.join(map(literal, found))}], {text}) - 1 AS n FROM rows"
    return names, np.asarray(table.db.execute(query).fetchnumpy()["n"]) if found else None


def _read_weights(table: Table, roles: dict[str, int], options: ImportOptions) -> Array | None:
    is_asked_for = bool(options.weight_column or options.rating_column or table.is_export)
    try:
        weights = np.minimum(read_numbers(table, "weight", roles["weight"]), MAX_WEIGHT)
    except Invalid as error:
        if is_asked_for:
            raise
        table.warnings.append(f"No weight was read. {error}")
        weights = np.ones(0)
    if not table.has_header or rank(table.names[roles["weight"]], "rating") is not None:
        weights[are_unrated(weights)] = np.nan
    if is_asked_for or ((weights != 1) & ~np.isnan(weights)).any():
        return np.asarray(weights)
    del roles["weight"]
    return None


def are_unrated(ratings: Array) -> Array:
    """Sites mark "not rated" with 0 or −1, below a scale of five or more."""
    are_low = ratings <= 0
    is_mark = np.unique(ratings[are_low]).tolist() in ([0], [-1]) and (ratings >= 5).any()
    return np.asarray(are_low & is_mark)


def read_numbers(table: Table, role: str, index: int) -> Array:
    """NaN where there is none."""
    column = identifier(role)
    number = f"TRY_CAST(replace(replace({column}, ',', '.'), '−', '-') AS DOUBLE)"
    # In 1,000 the comma could be either kind of separator.
    unclear = rf"regexp_full_match(trim({column}), '-?[1-9]\d{{0,2}},\d{{3}}')"
    is_present = f"trim({column}) NOT IN ('', {', '.join(map(literal, NULLS))})"
    is_wrong = f"({number} IS NULL OR isinf({number}) OR (contains({column}, ',') AND {unclear}))"
    query = f"SELECT rowid, {column} FROM rows WHERE {is_wrong} AND {is_present} ORDER BY 1 LIMIT 1"
    for row, value in table.db.execute(query).fetchall():
        advice = (
            f"a {role} is a plain number, with no thousands separator. Mend it, or set"
            f" {role}_column."
        )
        raise bad_value(table, row, index, value, advice)
    found = table.db.execute(f"SELECT coalesce({number}, 'nan') AS n FROM rows").fetchnumpy()
    return np.asarray(found["n"])

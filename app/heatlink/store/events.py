"""The `events` table: the inner events of links that have happened three times or more."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import ColumnElement, delete, select

from heatlink.graph.links import NO_LINKS, Links
from heatlink.store.log import Edit
from heatlink.store.tables import events

PAIRS_PER_STATEMENT = 5000


def of_links(edit: Edit, stored: Links) -> Links:
    query = select(events.c.pair, events.c.at)
    rows = [tuple(r) for own in _among(edit, stored) for r in edit.conn.execute(query.where(own))]
    return Links.of(*np.array(rows, np.int64).T) if rows else NO_LINKS


def add(edit: Edit, inner: Links) -> None:
    if len(inner):
        columns = {"pair": inner.pairs, "at": inner.last_at}
        edit.dialect.insert_numbers(edit.conn, events, edit.dataset, columns)


def remove(edit: Edit, stored: Links) -> None:
    for own in _among(edit, stored):
        edit.conn.execute(delete(events).where(own))


def _among(edit: Edit, stored: Links) -> Iterator[ColumnElement[bool]]:
    pairs = stored.pairs[stored.column("count") > 2].tolist()
    for start in range(0, len(pairs), PAIRS_PER_STATEMENT):
        some = pairs[start : start + PAIRS_PER_STATEMENT]
        yield (events.c.dataset == edit.dataset) & events.c.pair.in_(some)

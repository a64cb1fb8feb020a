"""A dataset in memory: loaded from one database snapshot, then advanced by its log."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Connection

from heatlink.arrays import Array
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.vocabulary import Vocabulary
from heatlink.diffusion.chain import View
from heatlink.diffusion.engine import Engine
from heatlink.diffusion.layout import new_stamp
from heatlink.diffusion.leaders import Leaders
from heatlink.graph.adjacency import NO_KEYS, Graph, Snapshot
from heatlink.graph.pairs import ends_of, item_of
from heatlink.graph.timeline import Timeline, as_events
from heatlink.store import ids, links, tables
from heatlink.store.datasets import DatasetRow
from heatlink.store.dialect import Dialect
from heatlink.store.ids import Details
from heatlink.store.log import Change, Edit

NEW_SETTINGS: dict[str, Any] = {
    "defaults": {"algorithm": "bhc", "lambda": 0.5},
    "auto_tune": True,
    "recent_days": 7,
    "tuning": None,
}


@dataclass(slots=True)
class State:
    """One version of a dataset. Nothing that a reader gets from it ever changes."""

    version: int
    settings: dict[str, Any]
    users: Vocabulary
    items: Catalogue
    graph: Snapshot
    recent: Array
    engine: Engine
    timeline: Timeline
    leaders: Leaders
    stamps: dict[tuple[str, ...], int] = field(default_factory=dict)

    def view(self) -> View:
        """Hold the engine's gate while the view is in use."""
        return View(self.graph, self.recent, self.engine.cached(self.graph), self.leaders)

    def links_of(self, user: str | None) -> Array:
        key = None if user is None else self.users.keys.get(user)
        return NO_KEYS if key is None else self.graph.users.of(key)

    def stamp(self, categories: tuple[str, ...]) -> int:
        """Names this version's degrees together with the items in these categories."""
        stamp = self.stamps.get(categories)
        if stamp is None:
            stamp = new_stamp()
            if len(self.stamps) < 100:
                self.stamps[categories] = stamp
        return stamp


def load(dialect: Dialect, conn: Connection, row: DatasetRow) -> State:
    users, items = np.empty((2, row.link_count), np.uint32)
    events = np.empty(row.link_count, np.int64)
    count = timed = 0
    for part in links.scan(dialect, conn, row, ["last_at"]):
        span = slice(count, count := count + len(part))
        users[span], items[span] = ends_of(part[:, 0])
        found = _events(part)
        events[timed : timed + len(found)] = found
        timed += len(found)
    events = events[:timed]
    events.sort()
    engine = Engine(Graph((row.user_keys, row.item_keys), users, items))
    del users, items
    timeline = Timeline(row.item_keys, events, row.settings["recent_days"], row.changed_at)
    return State(
        row.version,
        row.settings,
        Vocabulary.of(ids.read_ids(conn, tables.users, row.key, range(row.user_keys))),
        Catalogue.of(
            row.item_keys,
            ids.read_ids(conn, tables.items, row.key, range(row.item_keys)),
            ids.read_details(conn, row.key, range(row.item_keys)),
        ),
        engine.graph.snapshot,
        timeline.recent,
        engine,
        timeline,
        Leaders.of(timeline.recent, engine.graph.snapshot.items.degrees),
    )


@dataclass(slots=True)
class News:
    """All that takes a state to `version`, as of one moment in the database."""

    version: int
    changed_at: int
    shape: tuple[int, int]
    settings: dict[str, Any]
    changes: list[Change]
    user_keys: Sequence[int]
    item_keys: Sequence[int]
    """The keys whose rows were made, changed or deleted."""
    user_ids: dict[int, str]
    item_ids: dict[int, str]
    details: dict[int, Details]

    @classmethod
    def read(cls, conn: Connection, row: DatasetRow, changes: list[Change]) -> News:
        users = sorted({key for change in changes for key in change.users.tolist()})
        items = sorted({key for change in changes for key in change.items.tolist()})
        return cls(
            row.version,
            row.changed_at,
            (row.user_keys, row.item_keys),
            row.settings,
            changes,
            users,
            items,
            ids.read_ids(conn, tables.users, row.key, users),
            ids.read_ids(conn, tables.items, row.key, items),
            ids.read_details(conn, row.key, items),
        )

    @classmethod
    def of_entry(cls, edit: Edit) -> News | None:
        """The log entry that `edit` has just committed, if it changed and deleted no id's row."""
        change, users, items = edit.sealed, edit.created["users"], edit.created["items"]
        if change is None or (change.users.tolist(), change.items.tolist()) != ([*users], [*items]):
            return None
        shape = edit.next_key["users"], edit.next_key["items"]
        return cls(
            edit.version,
            edit.changed_at,
            shape,
            edit.settings,
            [change],
            [*users],
            [*items],
            users,
            items,
            {},
        )


def advance(state: State, news: News) -> State:
    """The next state. `state` must be the newest, and stays readable."""
    engine, timeline, item_count = state.engine, state.timeline, news.shape[1]
    for change in news.changes:
        if len(change.removed):
            engine.remove(*ends_of(change.removed[:, 0]))
        if len(change.added) or len(change.users) or len(change.items):
            engine.add(news.shape, *ends_of(change.added[:, 0]))
    gained = np.concatenate([part for change in news.changes for part in change.gained])
    lost = np.concatenate([part for change in news.changes for part in change.lost])
    risen = timeline.update(
        item_count, _events(gained), _events(lost), news.settings["recent_days"], news.changed_at
    )
    users, items, graph, recent = state.users, state.items, engine.graph.snapshot, timeline.recent
    if news.user_keys:
        users = users.updated(news.user_keys, news.user_ids)
    if news.item_keys:
        items = items.updated(item_count, news.item_keys, news.item_ids, news.details)
    leaders = state.leaders.updated(
        recent, graph.items.degrees, np.append(risen, item_of(gained[:, 0]))
    )
    return State(
        news.version, news.settings, users, items, graph, recent, engine, timeline, leaders
    )


def _events(rows: Array) -> Array:
    return as_events(*ends_of(rows[:, 0]), rows[:, 1])

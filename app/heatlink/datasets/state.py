"""A dataset in memory: loaded from one database snapshot, then advanced by its log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection, Table

from heatlink.arrays import Array
from heatlink.datasets.catalogue import Catalogue
from heatlink.datasets.placements import ALWAYS_THERE, Placements
from heatlink.datasets.vocabulary import Vocabulary
from heatlink.graph.adjacency import Graph, Snapshot
from heatlink.graph.kinds import Kinds
from heatlink.graph.leaders import Leaders
from heatlink.graph.links import Links
from heatlink.graph.marks import Marks, MarkStore, marks_of
from heatlink.graph.timeline import Timeline, as_events
from heatlink.scoring.algorithms import ALGORITHMS
from heatlink.scoring.rowcache import Engine
from heatlink.scoring.top import View
from heatlink.store import ids, tables
from heatlink.store.change import KEPT_TRAITS, Change
from heatlink.store.contents import Contents
from heatlink.store.datasets import DatasetRow
from heatlink.store.ids import Details
from heatlink.store.log import Edit
from heatlink.times import LATEST

LOADED_FIELDS = ["last_at", *KEPT_TRAITS]
NEW_SETTINGS: dict[str, Any] = {
    "defaults": {"algorithm": "bhc", "lambda": 0.5},
    "similar_defaults": {"algorithm": "overlap", **ALGORITHMS["overlap"].defaults},
    "auto_tune": True,
    "recent_days": 7,
    "tuning": None,
    "kinds": {},
    "link_traits": [],
    "placements": {},
    "runs": len(ALWAYS_THERE),
    "secret": "",
}


@dataclass(slots=True)
class State:
    """One version of a dataset. Nothing that a reader gets from it ever changes."""

    version: int
    settings: dict[str, Any]
    users: Vocabulary
    items: Catalogue
    graph: Snapshot
    engine: Engine
    timeline: Timeline
    recent: Array
    leaders: Leaders
    link_count: int
    """With the blocks, which the graph lacks."""
    marks: Marks
    mark_store: MarkStore
    kinds: Kinds
    placements: Placements
    masks: dict[Any, Any] = field(default_factory=dict)
    """What `lists.eligibility` keeps. Versions share it while only items' fields change."""
    last_view: View | None = field(default=None, init=False)

    def view(self) -> View:
        """Hold the engine's gate while the view is in use."""
        view, cached = self.last_view, self.engine.cached(self.graph)
        if view is None or view.cached is not cached:
            view = self.last_view = View(self.graph, self.recent, cached, self.engine.windows)
        return view


def load(contents: Contents) -> State:
    row = contents.row
    catalogue = Catalogue.of(row.item_keys, contents.items(), contents.details())
    parts = contents.links(LOADED_FIELDS)
    state = built(parts, row.link_count, row.user_keys, catalogue, row.settings, row.changed_at)
    users = Vocabulary.of(contents.users())
    placements = Placements(row.key, row.settings)
    return replace(state, version=row.version, users=users, placements=placements)


def built(
    parts: Iterable[Links],
    link_count: int,
    user_count: int,
    catalogue: Catalogue,
    settings: dict[str, Any],
    now: int = LATEST,
) -> State:
    """A state of any links, such as a training split. Its users have no ids."""
    users, items, seconds = np.empty((3, link_count), np.uint32)
    events = np.empty(link_count, np.int64)
    count, marked = 0, []
    for whole in parts:
        marked.append(marks_of(whole))
        part = whole.conducting
        span = slice(count, count := count + len(part))
        users[span], items[span], seconds[span] = part.users, part.items, part.seconds
        events[span] = as_events(part)
    users, items, seconds, events = users[:count], items[:count], seconds[:count], events[:count]
    events.sort()
    store = MarkStore(user_count, marked)
    engine = Engine(Graph((user_count, len(catalogue.visible)), users, items, seconds))
    del users, items, seconds, marked
    timeline = Timeline(len(catalogue.visible), events, settings["recent_days"], now)
    graph, recent = engine.graph.snapshot, timeline.recent
    leaders = Leaders.of(recent, graph.items.degrees)
    by_settings = Kinds(settings["kinds"]), Placements(0, settings)
    return State(
        *(0, settings, Vocabulary.of({}), catalogue, graph, engine, timeline, recent, leaders),
        *(link_count, store.marks, store, *by_settings),
    )


class Names(NamedTuple):
    """The keys whose rows were made, changed or deleted, and the ids of those that exist."""

    keys: list[int]
    ids: dict[int, str]


class News(NamedTuple):
    """All that takes a state to the version of `head`, as of one moment in the database."""

    head: DatasetRow | Edit
    changes: list[Change]
    users: Names
    items: Names
    details: dict[int, Details]

    @classmethod
    def read(cls, conn: Connection, row: DatasetRow, changes: list[Change]) -> News:
        def names(table: Table) -> Names:
            keys = sorted({key for each in changes for key in getattr(each, table.name).tolist()})
            return Names(keys, ids.read_ids(conn, table, row.key, keys))

        users, items = names(tables.users), names(tables.items)
        return cls(row, changes, users, items, ids.read_details(conn, row.key, items.keys))

    @classmethod
    def of_entry(cls, edit: Edit) -> News | None:
        """The log entry that `edit` has just committed, if it changed and deleted no id's row."""
        change, users, items = edit.sealed, edit.created["users"], edit.created["items"]
        if change is None or (change.users.tolist(), change.items.tolist()) != ([*users], [*items]):
            return None
        return cls(edit, [change], Names([*users], users), Names([*items], items), {})


def advance(state: State, news: News) -> State:
    """The next state. `state` must be the newest, and stays readable."""
    engine, timeline, head = state.engine, state.timeline, news.head
    for change in news.changes:
        state.mark_store.update(head.user_keys, change.removed, change.added)
        state.mark_store.update(head.user_keys, change.replaced, change.replacing)
    changes = [change.of_the_graph() for change in news.changes]
    for run in _runs(changes):
        _apply(engine, (head.user_keys, head.item_keys), run)
    gained = Links.joined([part for c in changes for part in (c.added, c.replacing)])
    lost = Links.joined([part for c in changes for part in (c.removed, c.replaced)])
    days, size = head.settings["recent_days"], head.item_keys
    shift = timeline.update(size, as_events(gained), as_events(lost), days, head.changed_at)
    users = state.users.updated(*news.users) if news.users.keys else state.users
    items = state.items.updated(size, *news.items, news.details) if news.items.keys else state.items
    graph, recent = engine.graph.snapshot, timeline.recent
    risen = np.append(shift.gains, gained.items)
    leaders = state.leaders.updated(recent, graph.items.degrees, risen)
    kinds, placements = state.kinds, state.placements
    if head.settings != state.settings:
        kinds = Kinds(head.settings["kinds"])
        placements = Placements(placements.dataset, head.settings)
    counts_stay = graph.revision == state.graph.revision and not any(map(len, shift))
    return State(
        *(head.version, head.settings, users, items, graph, engine, timeline, recent, leaders),
        *(head.link_count, state.mark_store.marks, state.mark_store, kinds, placements),
        masks=state.masks if counts_stay else {},
    )


def _runs(changes: list[Change]) -> Iterator[list[Change]]:
    """Changes that can be applied as one, since only the first of them removes links."""
    starts = [0, *(place for place in range(1, len(changes)) if len(changes[place].removed))]
    return (changes[start:stop] for start, stop in pairwise([*starts, len(changes)]))


def _apply(engine: Engine, shape: tuple[int, int], run: list[Change]) -> None:
    if len(removed := run[0].removed):
        engine.remove(removed.users, removed.items)
    added = Links.joined([change.added for change in run])
    graph = engine.graph.snapshot
    if len(added) or shape != (len(graph.users.spans), len(graph.items.spans)):
        engine.add(shape, added.users, added.items, added.seconds)
    moved = [c.replacing[c.replacing.seconds != c.replaced.seconds] for c in run if len(c.replaced)]
    if len(repeated := Links.joined(moved)):
        repeated = repeated.merged()
        engine.graph.retime(repeated.users, repeated.items, repeated.seconds)

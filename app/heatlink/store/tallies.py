"""The `tallies` table: what placements have served, and what came of it.

A person has one row for each day and run, with `conversion` 0, which counts their lists. Each of
their conversions has a row of its own, so one that is sent twice is stored once.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from sqlalchemy import Connection, Float, case, cast, delete, func, insert, select, text

from heatlink import times
from heatlink.store import datasets as dataset_rows
from heatlink.store.database import Database
from heatlink.store.log import Edit
from heatlink.store.tables import erased, tallies

KEPT_DAYS = 90
MAX_DELAY = 600 * times.SECOND
"""Counts that could not be stored for so long are dropped. An erasure is noted for longer."""
ROWS_PER_STEP, RUNS_PER_STATEMENT = 20_000, 500

Group = tuple[int, int, int, int]
"""A dataset, day, run and variant."""

_INSERT = "INSERT INTO tallies (dataset, day, run, variant, person, conversion, lists)"
_GROUP = ("dataset", "day", "run", "variant")


@dataclass(slots=True)
class Counts:
    lists: defaultdict[Group, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """By person."""
    conversions: set[tuple[Group, int, int]] = field(default_factory=set)
    """With the person, and the conversion's number."""
    began: int = field(default_factory=times.now)


def add(db: Database, conn: Connection, counts: Counts) -> None:
    """Without what was counted for users who have since been erased, or for deleted datasets."""
    db.dialect.serialize(conn)
    living = {row.key for row in dataset_rows.versions(conn)}
    since = select(erased.c.dataset, erased.c.person).where(erased.c.at >= counts.began)
    gone = {tuple(row) for row in conn.execute(since)}
    adding = text(
        f"{_INSERT} SELECT :dataset, :day, :run, :variant, CAST(key AS bigint), 0,"
        f" CAST(value AS bigint) FROM {db.dialect.numbers_in('counts')} WHERE true"
        " ON CONFLICT (dataset, day, run, person, conversion)"
        " DO UPDATE SET lists = tallies.lists + excluded.lists"
    )
    for group, lists in counts.lists.items():
        for person in [person for dataset, person in gone if dataset == group[0]]:
            del lists[person]
        if group[0] in living:
            numbers = orjson.dumps(lists, option=orjson.OPT_NON_STR_KEYS).decode()
            conn.execute(adding, dict(zip(_GROUP, group, strict=True), counts=numbers))
    if rows := [
        dict(zip(_GROUP, group, strict=True), person=person, conversion=conversion)
        for group, person, conversion in counts.conversions
        if group[0] in living and (group[0], person) not in gone
    ]:
        values = ":dataset, :day, :run, :variant, :person, :conversion, 0"
        conn.execute(text(f"{_INSERT} VALUES ({values}) ON CONFLICT DO NOTHING"), rows)


def erase(edit: Edit, person: int) -> None:
    """Every day and run is named, so that the rows are found through the key."""
    conn, own, runs = edit.conn, tallies.c.dataset == edit.dataset, range(edit.settings["runs"])
    edit.dialect.serialize(conn)
    conn.execute(insert(erased).values(dataset=edit.dataset, person=person, at=times.now()))
    if (first := conn.scalar(select(func.min(tallies.c.day)).where(own))) is not None:
        theirs = own, tallies.c.person == person, tallies.c.day.in_(range(first, times.today() + 2))
        for start in runs[::RUNS_PER_STATEMENT]:
            some = tallies.c.run.in_(runs[start : start + RUNS_PER_STATEMENT])
            conn.execute(delete(tallies).where(*theirs, some))


def sums(conn: Connection, dataset: int, run: int, by_day: bool) -> Sequence[Any]:
    """For each variant, and apart for anonymous lists: sums over persons of their lists n and
    conversions c, as (variant, is anonymous, day, persons, n, c, n², c², n·c)."""
    today = times.today()
    day = tallies.c.day if by_day else func.min(tallies.c.day) * 0
    lists, conversions = func.sum(tallies.c.lists), func.sum(func.sign(tallies.c.conversion))
    persons = (
        select(tallies.c.variant, case((tallies.c.person == 0, 1), else_=0).label("anonymous"))
        .add_columns(day.label("day"), cast(lists, Float).label("n"))
        .add_columns(cast(conversions, Float).label("c"))
        .where(tallies.c.dataset == dataset, tallies.c.run == run)
        .where(tallies.c.day.in_(range(today - KEPT_DAYS + 1, today + 2)))
        .group_by(tallies.c.variant, tallies.c.person, *([tallies.c.day] if by_day else []))
        .having(lists > 0)
        .subquery()
    )
    groups, n, c = persons.c["variant", "anonymous", "day"], persons.c.n, persons.c.c
    totals = map(func.sum, (n, c, n * n, c * c, n * c))
    return conn.execute(select(*groups, func.count(), *totals).group_by(*groups)).all()


def expire(db: Database) -> bool:
    """Remove some old rows, in a short transaction. False if there were none."""
    is_old = tallies.c.day <= times.today() - KEPT_DAYS
    is_past = erased.c.at < times.now() - 2 * MAX_DELAY
    with db.snapshot() as conn:
        olds = [(tallies.c.dataset == row.key) & is_old for row in dataset_rows.versions(conn)]
        due = [old for old in olds if conn.execute(select(tallies).where(old).limit(1)).first()]
        if not (due or conn.execute(select(erased).where(is_past).limit(1)).first()):
            return False
    with db.writing() as conn:
        conn.execute(delete(erased).where(is_past))
        if due:
            dataset_rows.delete_some(conn, tallies, due[0], ROWS_PER_STEP)
    return True

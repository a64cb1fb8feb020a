"""The SQLite dialect."""

import fcntl
import mmap
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import URL, Connection, Table, create_engine, event

from heatlink.arrays import Array
from heatlink.graph.links import Links, paired
from heatlink.settings import sqlite_url
from heatlink.store.bulk import PAIR, as_json, as_links, without_nulls
from heatlink.store.dialect import Dialect, engine_options


class Sqlite(Dialect):
    clock = "CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)"
    writers = 1
    ROWS_PER_INSERT = 256

    def __init__(self, url: URL) -> None:
        self.path = Path(url.database or "").resolve()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        arguments = {"isolation_level": None, "timeout": 30}
        self.engine = create_engine(url, connect_args=arguments, **engine_options())
        event.listen(self.engine, "connect", self._configure)
        self._mutex = threading.Lock()
        self._queue_file = Path(f"{self.path}-queue").open("ab")  # noqa: SIM115
        self._turn_file = Path(f"{self.path}-turn").open("a+b")  # noqa: SIM115
        self._served_file = Path(f"{self.path}-served").open("ab")  # noqa: SIM115
        with self._turn():
            # The turn file also counts announcements. Unlike `PRAGMA data_version`, reading it
            # takes no system call, and job progress and this process's writes don't disturb it.
            self._turn_file.truncate(8)
            self._count = memoryview(mmap.mmap(self._turn_file.fileno(), 8)).cast("q")
            self._seen = self._count[0]
            with self.engine.connect() as conn:
                conn.exec_driver_sql("PRAGMA journal_mode = WAL")

    @staticmethod
    def _configure(connection: sqlite3.Connection, record: object) -> None:
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;"
            "PRAGMA cache_size = -8000; PRAGMA journal_size_limit = 67108864;"
        )

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite's own lock starves a writer beside a busy one. Here the next in line holds the
        queue file, so the process that has just written cannot come back in before it."""
        with self._mutex:
            fcntl.flock(self._queue_file, fcntl.LOCK_EX)
            fcntl.flock(self._turn_file, fcntl.LOCK_EX)
            fcntl.flock(self._queue_file, fcntl.LOCK_UN)
            try:
                yield
            finally:
                fcntl.flock(self._turn_file, fcntl.LOCK_UN)

    @contextmanager
    def writing(self, announce: bool) -> Iterator[Connection]:
        with self._turn():
            with self.engine.begin() as conn:
                conn.exec_driver_sql("BEGIN IMMEDIATE")
                yield conn
            if announce:
                count = self._count[0]
                if self._seen == count:
                    self._seen = count + 1
                self._count[0] = count + 1

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        with self.engine.connect() as conn:
            conn.exec_driver_sql("BEGIN")
            yield conn

    def prepare_for_bulk(self, conn: Connection) -> None:
        """New ids fall all over their index, so each step changes much the same pages again."""
        conn.exec_driver_sql("PRAGMA cache_size = -64000")
        conn.exec_driver_sql("PRAGMA wal_autocheckpoint = 12000")

    def mark_served(self) -> None:
        fcntl.flock(self._served_file, fcntl.LOCK_SH)

    @contextmanager
    def unserved(self) -> Iterator[bool]:
        with Path(self._served_file.name).open("ab") as holder:
            try:
                fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield True

    @contextmanager
    def queue_database(self) -> Iterator[dict[str, Any]]:
        path = f"{self.path}-jobs"  # apart, so that its polling never waits for the write lock
        with Path(f"{path}-setup").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with closing(sqlite3.connect(path)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            yield {"system_database_url": sqlite_url(Path(path))}

    def has_news(self) -> bool:
        return self._count[0] > self._seen

    def wait_for_news(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.has_news() and time.monotonic() < deadline:
            time.sleep(0.05)

    @contextmanager
    def reading_news(self) -> Iterator[None]:
        count = self._count[0]
        yield
        self._seen = max(self._seen, count)

    def lookup(
        self, conn: Connection, table: Table, dataset: int, by: str, values: Any, columns: str
    ) -> Sequence[Any]:
        sql = (
            f"SELECT {columns} FROM (SELECT value FROM json_each(?)) AS wanted "
            f"CROSS JOIN {table.name} ON dataset = ? AND {by} = wanted.value"
        )
        return conn.exec_driver_sql(sql, (as_json(values), dataset)).fetchall()

    def insert_ids(self, conn: Connection, table: Table, dataset: int, ids: dict[int, str]) -> None:
        sql = (
            f"INSERT INTO {table.name} (dataset, key, id) "
            "SELECT ?, CAST(key AS integer), value FROM json_each(?)"
        )
        conn.exec_driver_sql(sql, (dataset, as_json(ids)))

    def find_links(
        self, conn: Connection, dataset: int, pairs: Array, fields: Sequence[str]
    ) -> Links:
        sql = (
            f"SELECT {_joined([PAIR, *without_nulls(fields)])} FROM json_each(?) "
            "CROSS JOIN links ON dataset = ? AND user_key = value >> 32 "
            "AND item_key = value & 4294967295"
        )
        found, *columns = _columns(conn, sql, as_json(pairs.tolist()), dataset)
        return as_links(found, fields, columns)

    def scan_links(
        self, conn: Connection, dataset: int, users: range, fields: Sequence[str]
    ) -> Links:
        """By user, since most of the time goes into writing numbers as text."""
        names = ["user_key", "degree", "items", *fields]
        sql = (
            f"WITH by_user ({', '.join(names)}) AS (SELECT user_key, count(*), "
            f"{_joined(['item_key', *without_nulls(fields)])} FROM links "
            "WHERE dataset = ? AND user_key >= ? AND user_key < ? GROUP BY user_key) "
            f"SELECT {_joined(names)} FROM by_user"
        )
        keys, degrees, items, *columns = _columns(conn, sql, dataset, users.start, users.stop)
        return as_links(paired(np.repeat(keys, degrees), items), fields, columns)

    def insert_numbers(
        self, conn: Connection, table: Table, dataset: int, columns: dict[str, Array]
    ) -> None:
        rows, one = np.column_stack([*columns.values()]), f"({dataset:d}{', ?' * len(columns)})"
        insert = f"INSERT INTO {table.name} (dataset, {', '.join(columns)}) VALUES "
        whole = len(rows) - len(rows) % self.ROWS_PER_INSERT
        for part, size in ((rows[:whole], self.ROWS_PER_INSERT), (rows[whole:], 1)):
            if len(part):
                values = list(map(tuple, part.reshape(-1, size * len(columns)).tolist()))
                conn.exec_driver_sql(insert + ", ".join([one] * size), values)

    def numbers_in(self, parameter: str) -> str:
        return f"json_each(:{parameter})"

    def delete_links(self, conn: Connection, dataset: int, links: Links) -> None:
        sql = f"DELETE FROM links WHERE dataset = {dataset:d} AND user_key = ? AND item_key = ?"
        conn.exec_driver_sql(
            sql, list(zip(links.users.tolist(), links.items.tolist(), strict=True))
        )

    def close(self) -> None:
        super().close()
        for file in (self._queue_file, self._turn_file, self._served_file):
            file.close()


def _joined(columns: Sequence[str]) -> str:
    """One aggregate a column reads several times faster than a Python object a row."""
    return ", ".join(f"group_concat({column})" for column in columns)


def _columns(conn: Connection, sql: str, *values: Any) -> list[Array]:
    texts = conn.exec_driver_sql(sql, values).one()
    return [np.fromstring(text or "", np.int64, sep=",") for text in texts]

"""All that differs between SQLite and Postgres: locking, change notices, and bulk access."""

import fcntl
import mmap
import secrets
import sqlite3
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import psycopg
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event

from heatlink.arrays import Array
from heatlink.times import NO_TIME

_ENGINE_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    "pool_size": 6,
    "max_overflow": 30,
    "pool_use_lifo": True,
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
}
_PAIR = "(CAST(user_key AS bigint) << 32) | item_key"


class Dialect(ABC):
    """Link pairs are int64 `user << 32 | item`, and a missing time is NO_TIME."""

    engine: Engine
    clock: str
    """SQL for the database's time in microseconds, which all machines agree on."""

    @abstractmethod
    def writing(self, announce: bool) -> AbstractContextManager[Connection]:
        """A durable transaction. `announce` tells other processes that a dataset has changed."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Connection]:
        """A transaction whose reads all see one moment."""

    @abstractmethod
    def serialize(self, conn: Connection) -> None:
        """Keep out, until the commit, every other transaction that calls this."""

    @abstractmethod
    def queue_database(self) -> AbstractContextManager[str]:
        """The URL for the job queue's own tables, which one process at a time may set up."""

    @abstractmethod
    def wait_for_news(self, seconds: float) -> None:
        """Return once another process announces a change, or after `seconds`."""

    @abstractmethod
    def resume_dataset_keys(self, conn: Connection) -> None:
        """After rows were inserted with their keys, make new datasets get higher ones."""

    def has_news(self) -> bool:
        """Whether another process has certainly announced a change. Cheap enough for each read."""
        return False

    @contextmanager
    def reading_news(self) -> Iterator[None]:
        """Wraps a catch-up, after which the changes announced before it are no longer news."""
        yield

    @abstractmethod
    def lookup(
        self,
        conn: Connection,
        table: Table,
        dataset: int,
        by: str,
        values: Sequence[Any],
        columns: str,
    ) -> Sequence[Any]:
        """`columns` of the dataset's rows whose column `by` is among `values`."""

    @abstractmethod
    def insert_ids(
        self, conn: Connection, table: Table, dataset: int, first: int, ids: list[str]
    ) -> None:
        """Insert users or items under consecutive keys."""

    @abstractmethod
    def find_links(self, conn: Connection, dataset: int, pairs: Array) -> Array:
        """Rows of (pair, first, last) for those of `pairs` that exist."""

    @abstractmethod
    def scan_links(
        self, conn: Connection, dataset: int, users: range, columns: Sequence[str]
    ) -> Array:
        """Rows of the pair and then `columns`, for every link of `users`, in no certain order."""

    @abstractmethod
    def insert_links(self, conn: Connection, dataset: int, rows: Array) -> None:
        """Insert rows of (user, item) or (user, item, first, last)."""

    @abstractmethod
    def delete_links(self, conn: Connection, dataset: int, pairs: Array) -> None: ...

    def close(self) -> None:
        self.engine.dispose()


def _link_columns(rows: Array) -> str:
    return "dataset, user_key, item_key" + (", first_at, last_at" if rows.shape[1] > 2 else "")


def _timed(columns: Sequence[str]) -> list[str]:
    return [f"coalesce({column}, {NO_TIME})" for column in columns]


class Sqlite(Dialect):
    clock = "CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)"
    ROWS_PER_INSERT = 256

    def __init__(self, url: URL) -> None:
        self.path = Path(url.database or "").resolve()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)
        arguments = {"isolation_level": None, "timeout": 30}
        self.engine = create_engine(url, connect_args=arguments, **_ENGINE_OPTIONS)
        event.listen(self.engine, "connect", self._configure)
        self._mutex = threading.Lock()
        self._queue_file = Path(f"{self.path}-queue").open("ab")  # noqa: SIM115
        self._turn_file = Path(f"{self.path}-turn").open("a+b")  # noqa: SIM115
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

    def serialize(self, conn: Connection) -> None:
        """SQLite has one writer at a time."""

    def resume_dataset_keys(self, conn: Connection) -> None:
        """AUTOINCREMENT follows the highest key by itself."""

    @contextmanager
    def queue_database(self) -> Iterator[str]:
        path = f"{self.path}-jobs"  # apart, so that its polling never waits for the write lock
        with Path(f"{path}-setup").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with closing(sqlite3.connect(path)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            yield f"sqlite:///{path}"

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
        self,
        conn: Connection,
        table: Table,
        dataset: int,
        by: str,
        values: Sequence[Any],
        columns: str,
    ) -> Sequence[Any]:
        sql = (
            f"SELECT {columns} FROM (SELECT value FROM json_each(?)) AS wanted "
            f"CROSS JOIN {table.name} ON dataset = ? AND {by} = wanted.value"
        )
        return conn.exec_driver_sql(sql, (_json(values), dataset)).fetchall()

    def insert_ids(
        self, conn: Connection, table: Table, dataset: int, first: int, ids: list[str]
    ) -> None:
        sql = (
            f"INSERT INTO {table.name} (dataset, key, id) "
            "SELECT ?, ? + key, value FROM json_each(?)"
        )
        conn.exec_driver_sql(sql, (dataset, first, _json(ids)))

    _MATCH = "dataset = ? AND user_key = value >> 32 AND item_key = value & 4294967295"

    def _packed(self, conn: Connection, columns: Sequence[str], source: str, *values: Any) -> Array:
        """One aggregate a column reads several times faster than a Python object a row."""
        texts = ", ".join(f"group_concat({column})" for column in [_PAIR, *_timed(columns)])
        row = conn.exec_driver_sql(f"SELECT {texts} FROM {source}", values).one()
        return np.column_stack([np.fromstring(text or "", np.int64, sep=",") for text in row])

    def find_links(self, conn: Connection, dataset: int, pairs: Array) -> Array:
        source = f"json_each(?) CROSS JOIN links ON {self._MATCH}"
        return self._packed(conn, ["first_at", "last_at"], source, _json(pairs.tolist()), dataset)

    def scan_links(
        self, conn: Connection, dataset: int, users: range, columns: Sequence[str]
    ) -> Array:
        source = "links WHERE dataset = ? AND user_key >= ? AND user_key < ?"
        return self._packed(conn, columns, source, dataset, users.start, users.stop)

    def insert_links(self, conn: Connection, dataset: int, rows: Array) -> None:
        width = rows.shape[1]
        one = f"({dataset:d}{', ?' * width})"
        insert = f"INSERT INTO links ({_link_columns(rows)}) VALUES "
        whole = len(rows) - len(rows) % self.ROWS_PER_INSERT
        for part, size in ((rows[:whole], self.ROWS_PER_INSERT), (rows[whole:], 1)):
            if len(part):
                values = list(map(tuple, part.reshape(-1, size * width).tolist()))
                conn.exec_driver_sql(insert + ", ".join([one] * size), values)

    def delete_links(self, conn: Connection, dataset: int, pairs: Array) -> None:
        sql = "DELETE FROM links WHERE dataset = ? AND user_key = ? AND item_key = ?"
        conn.exec_driver_sql(sql, [(dataset, p >> 32, p & 0xFFFFFFFF) for p in pairs.tolist()])

    def close(self) -> None:
        super().close()
        self._queue_file.close()
        self._turn_file.close()


def _json(values: Sequence[Any]) -> str:
    return orjson.dumps(values).decode()


class Postgres(Dialect):
    """Lookups are LATERAL with a LIMIT, which keeps them index probes whatever the statistics say:
    a dataset that is being imported looks empty to the planner."""

    clock = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)"
    CHANNEL = "heatlink"
    LOCK = int.from_bytes(b"heatlink")

    def __init__(self, url: URL) -> None:
        timeouts = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "10000"}
        url = url.set(drivername="postgresql+psycopg", query=timeouts | dict(url.query))
        self.engine = create_engine(url, **_ENGINE_OPTIONS)
        event.listen(self.engine, "connect", self._configure)
        self._name = secrets.token_hex(8)
        self._listener: psycopg.Connection[Any] | None = None

    @staticmethod
    def _configure(connection: psycopg.Connection[Any], record: object) -> None:
        connection.execute(
            # The timeout frees the locks of a process that froze in a transaction.
            "SET idle_in_transaction_session_timeout = '20s'; SET jit = off;"
            "SET enable_seqscan = off;"
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    @contextmanager
    def writing(self, announce: bool) -> Iterator[Connection]:
        with self.engine.begin() as conn:
            yield conn
            if announce:
                conn.exec_driver_sql(f"NOTIFY {self.CHANNEL}, '{self._name}'")

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        # Committed, because psycopg forgets its prepared statements on a rollback.
        with self.engine.connect() as conn:
            conn.execution_options(isolation_level="REPEATABLE READ")
            yield conn
            conn.commit()

    def serialize(self, conn: Connection) -> None:
        conn.exec_driver_sql(f"SELECT pg_advisory_xact_lock({self.LOCK})")

    def resume_dataset_keys(self, conn: Connection) -> None:
        sequence = "pg_get_serial_sequence('datasets', 'key')"
        conn.exec_driver_sql(f"SELECT setval({sequence}, max(key)) FROM datasets")

    @contextmanager
    def queue_database(self) -> Iterator[str]:
        """DBOS keeps to a schema of its own, and takes its own lock to migrate it."""
        yield self.engine.url.render_as_string(hide_password=False)

    def wait_for_news(self, seconds: float) -> None:
        try:
            if self._listener is None:
                _, arguments = self.engine.dialect.create_connect_args(self.engine.url)
                self._listener = psycopg.connect(**arguments, autocommit=True)
                self._listener.execute(f"LISTEN {self.CHANNEL}")
                return
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0:
                notices = list(self._listener.notifies(timeout=left, stop_after=1))
                if any(notice.payload != self._name for notice in notices):
                    return
        except psycopg.OperationalError:
            self._stop_listening()
            time.sleep(min(seconds, 0.2))

    def lookup(
        self,
        conn: Connection,
        table: Table,
        dataset: int,
        by: str,
        values: Sequence[Any],
        columns: str,
    ) -> Sequence[Any]:
        value = "value" if by == "id" else "CAST(value AS integer)"
        sql = (
            f"SELECT found.* FROM json_array_elements_text(%s::json), LATERAL (SELECT {columns} "
            f"FROM {table.name} WHERE dataset = %s AND {by} = {value} LIMIT 1) AS found"
        )
        return conn.exec_driver_sql(sql, (_json(values), dataset)).fetchall()

    def insert_ids(
        self, conn: Connection, table: Table, dataset: int, first: int, ids: list[str]
    ) -> None:
        sql = (
            f"INSERT INTO {table.name} (dataset, key, id) SELECT %s, %s + ordinality - 1, value "
            "FROM json_array_elements_text(%s::json) WITH ORDINALITY"
        )
        conn.exec_driver_sql(sql, (dataset, first, _json(ids)))

    _MATCHES = (
        "unnest(%s::bigint[]) AS pair, LATERAL (SELECT ctid, * FROM links WHERE dataset = %s "
        "AND user_key = (pair >> 32)::integer AND item_key = (pair & 4294967295)::integer "
        "LIMIT 1) AS found"
    )

    def _packed(self, conn: Connection, columns: Sequence[str], source: str, *values: Any) -> Array:
        row = " || ".join(f"int8send({column})" for column in [_PAIR, *_timed(columns)])
        data = conn.exec_driver_sql(f"SELECT string_agg({row}, '') FROM {source}", values).scalar()
        return np.frombuffer(data or b"", ">i8").astype(np.int64).reshape(-1, len(columns) + 1)

    def find_links(self, conn: Connection, dataset: int, pairs: Array) -> Array:
        return self._packed(conn, ["first_at", "last_at"], self._MATCHES, _array(pairs), dataset)

    def scan_links(
        self, conn: Connection, dataset: int, users: range, columns: Sequence[str]
    ) -> Array:
        source = "links WHERE dataset = %s AND user_key >= %s AND user_key < %s"
        return self._packed(conn, columns, source, dataset, users.start, users.stop)

    def insert_links(self, conn: Connection, dataset: int, rows: Array) -> None:
        # COPY's binary form: a field count, then each field's length and big-endian value.
        values = [dataset, *rows.T]
        sizes = [4, 4, 4, 8, 8][: len(values)]
        fields = [part for size in sizes for part in (">i4", f">i{size}")]
        records = np.empty(len(rows), ",".join([">i2", *fields]))
        records["f0"] = len(values)
        for position, (size, value) in enumerate(zip(sizes, values, strict=True)):
            records[f"f{2 * position + 1}"], records[f"f{2 * position + 2}"] = size, value
        sql = f"COPY links ({_link_columns(rows)}) FROM STDIN (FORMAT binary)"
        cursor: Any = conn.connection.cursor()
        with cursor, cursor.copy(sql) as copy:
            copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8) + records.tobytes() + b"\xff\xff")

    def delete_links(self, conn: Connection, dataset: int, pairs: Array) -> None:
        sql = f"DELETE FROM links WHERE ctid = ANY(ARRAY(SELECT found.ctid FROM {self._MATCHES}))"
        conn.exec_driver_sql(sql, (_array(pairs), dataset))

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.close()
            self._listener = None

    def close(self) -> None:
        self._stop_listening()
        super().close()


def _array(pairs: Array) -> str:
    return "{" + _json(pairs.tolist())[1:-1] + "}"

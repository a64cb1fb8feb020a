"""All that differs between SQLite and Postgres: locking, change notices, and bulk access."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import orjson
from sqlalchemy import Connection, Engine, Table

from heatlink.arrays import Array
from heatlink.times import NO_TIME

KEPT_CONNECTIONS, MAX_CONNECTIONS = 6, 36
SERVED = "A Heatlink server is using this database. Stop it first, or restore into another one."
PAIR = "(CAST(user_key AS bigint) << 32) | item_key"


def engine_options(connections: int) -> dict[str, Any]:
    return {
        "hide_parameters": True,
        "pool_size": min(connections, KEPT_CONNECTIONS),
        "max_overflow": max(connections - KEPT_CONNECTIONS, 0),
        "pool_use_lifo": True,
        "json_serializer": lambda value: orjson.dumps(value).decode(),
        "json_deserializer": orjson.loads,
    }


class Dialect(ABC):
    """Link pairs are int64 `user << 32 | item`, and a missing time is NO_TIME."""

    engine: Engine
    writers: int
    """How many datasets one process may usefully write to at once."""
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
    def prepare_schema(self, conn: Connection) -> None:
        """Make the place in which the migrations work."""

    @abstractmethod
    def lift_timeouts(self, conn: Connection) -> None:
        """Let this transaction wait for locks, and pause between statements, without limit."""

    @abstractmethod
    def end_sessions(self, conn: Connection, owner: str) -> None:
        """Free the locks of a process that has fallen silent."""

    @abstractmethod
    def mark_served(self) -> None:
        """Show that this process serves the database, until it closes. Waits out `unserved`."""

    @abstractmethod
    def unserved(self) -> AbstractContextManager[None]:
        """Keeps every process from serving the database. A Conflict if one already does."""

    @abstractmethod
    def queue_database(self) -> AbstractContextManager[dict[str, Any]]:
        """DBOS's options for its own tables, which one process at a time may set up."""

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
    def insert_ids(self, conn: Connection, table: Table, dataset: int, ids: dict[int, str]) -> None:
        """Insert users or items by key."""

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


def link_columns(rows: Array) -> str:
    return "dataset, user_key, item_key" + (", first_at, last_at" if rows.shape[1] > 2 else "")


def or_no_time(columns: Sequence[str]) -> list[str]:
    return [f"coalesce({column}, {NO_TIME})" for column in columns]


def as_json(values: Sequence[Any] | dict[int, str]) -> str:
    return orjson.dumps(values, option=orjson.OPT_NON_STR_KEYS).decode()

"""All that differs between SQLite and Postgres: locking, change notices, and bulk access."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import orjson
from sqlalchemy import Connection, Engine, Table

from heatlink.arrays import Array
from heatlink.graph.links import Links

KEPT_CONNECTIONS, MAX_CONNECTIONS = 6, 36


def engine_options(connections: int | None = None) -> dict[str, Any]:
    connections = connections or MAX_CONNECTIONS
    return {
        "hide_parameters": True,
        "pool_size": min(connections, KEPT_CONNECTIONS),
        "max_overflow": max(connections - KEPT_CONNECTIONS, 0),
        "pool_use_lifo": True,
        "json_serializer": lambda value: orjson.dumps(value).decode(),
        "json_deserializer": orjson.loads,
    }


class Dialect(ABC):
    """The methods that are not abstract do nothing, which is right for a file with one writer."""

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

    def serialize(self, conn: Connection) -> None:
        """Keep out, until the commit, every other transaction that calls this."""

    def prepare_schema(self, conn: Connection) -> None:
        """Make the place in which the migrations work."""

    def prepare_for_bulk(self, conn: Connection) -> None:
        """Tune a connection for many large transactions."""

    def lift_timeouts(self, conn: Connection) -> None:
        """Let this transaction wait for locks, and pause between statements, without limit."""

    def end_sessions(self, conn: Connection, owner: str) -> None:
        """Free the locks of a process that has fallen silent."""

    @abstractmethod
    def mark_served(self) -> None:
        """Show that this process serves the database, until it closes. Waits out `unserved`."""

    @abstractmethod
    def unserved(self) -> AbstractContextManager[bool]:
        """Yields whether no process serves the database, and if so keeps any from starting."""

    @abstractmethod
    def queue_database(self) -> AbstractContextManager[dict[str, Any]]:
        """DBOS's options for its own tables, which one process at a time may set up."""

    @abstractmethod
    def wait_for_news(self, seconds: float) -> None:
        """Return once another process announces a change, or after `seconds`."""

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
        self, conn: Connection, table: Table, dataset: int, by: str, values: Any, columns: str
    ) -> Sequence[Any]:
        """`columns` of the dataset's rows whose column `by` is among `values`."""

    @abstractmethod
    def insert_ids(self, conn: Connection, table: Table, dataset: int, ids: dict[int, str]) -> None:
        """Insert users or items by key."""

    @abstractmethod
    def find_links(
        self, conn: Connection, dataset: int, pairs: Array, fields: Sequence[str]
    ) -> Links:
        """Those of `pairs` that exist."""

    @abstractmethod
    def scan_links(
        self, conn: Connection, dataset: int, users: range, fields: Sequence[str]
    ) -> Links:
        """Every link of `users`, in no certain order. Only `fields` are read."""

    @abstractmethod
    def insert_numbers(
        self, conn: Connection, table: Table, dataset: int, columns: dict[str, Array]
    ) -> None:
        """`columns` go by their names in the table, and have its integers' widths."""

    @abstractmethod
    def numbers_in(self, parameter: str) -> str:
        """SQL for the rows of a parameter that is a JSON object of integers: `key` and `value`."""

    @abstractmethod
    def delete_links(self, conn: Connection, dataset: int, links: Links) -> None: ...

    def close(self) -> None:
        self.engine.dispose()

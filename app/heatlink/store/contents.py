"""One version of a dataset, read whole."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from sqlalchemy import Connection

from heatlink.graph.links import Links
from heatlink.store import ids, links, tables
from heatlink.store.datasets import DatasetRow
from heatlink.store.dialect import Dialect
from heatlink.store.ids import Details


class Contents(Protocol):
    row: Any
    """With the fields of a `DatasetRow`."""

    def links(self, wanted: Sequence[str], stride: int = 1) -> Iterator[Links]:
        """As `links.scan`."""

    def users(self) -> dict[int, str]: ...

    def items(self) -> dict[int, str]: ...

    def details(self) -> dict[int, Details]: ...


class Stored(Contents):
    """As the snapshot `conn` has it."""

    def __init__(self, dialect: Dialect, conn: Connection, row: DatasetRow) -> None:
        self._dialect, self._conn, self.row = dialect, conn, row

    def links(self, wanted: Sequence[str], stride: int = 1) -> Iterator[Links]:
        return links.scan(self._dialect, self._conn, self.row, wanted, stride)

    def users(self) -> dict[int, str]:
        return ids.read_ids(self._conn, tables.users, self.row.key, range(self.row.user_keys))

    def items(self) -> dict[int, str]:
        return ids.read_ids(self._conn, tables.items, self.row.key, range(self.row.item_keys))

    def details(self) -> dict[int, Details]:
        return ids.read_details(self._conn, self.row.key, range(self.row.item_keys))

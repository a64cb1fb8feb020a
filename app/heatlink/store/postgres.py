"""The Postgres dialect."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import psycopg
from sqlalchemy import URL, Connection, Table, create_engine, event

from heatlink.arrays import Array
from heatlink.store.dialect import ENGINE_OPTIONS, PAIR, Dialect, as_json, link_columns, or_no_time


class Postgres(Dialect):
    """Lookups are LATERAL with a LIMIT, which keeps them index probes whatever the statistics say:
    a dataset that is being imported looks empty to the planner."""

    clock = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)"
    CHANNEL = "heatlink"
    LOCK = int.from_bytes(b"heatlink")

    def __init__(self, url: URL) -> None:
        timeouts = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "10000"}
        url = url.set(drivername="postgresql+psycopg", query=timeouts | dict(url.query))
        self.engine = create_engine(url, **ENGINE_OPTIONS)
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
        return conn.exec_driver_sql(sql, (as_json(values), dataset)).fetchall()

    def insert_ids(self, conn: Connection, table: Table, dataset: int, ids: dict[int, str]) -> None:
        sql = (
            f"INSERT INTO {table.name} (dataset, key, id) SELECT %s, key::integer, value "
            "FROM json_each_text(%s::json)"
        )
        conn.exec_driver_sql(sql, (dataset, as_json(ids)))

    _MATCHES = (
        "unnest(%s::bigint[]) AS pair, LATERAL (SELECT ctid, * FROM links WHERE dataset = %s "
        "AND user_key = (pair >> 32)::integer AND item_key = (pair & 4294967295)::integer "
        "LIMIT 1) AS found"
    )

    def _packed(self, conn: Connection, columns: Sequence[str], source: str, *values: Any) -> Array:
        row = " || ".join(f"int8send({column})" for column in [PAIR, *or_no_time(columns)])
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
        sql = f"COPY links ({link_columns(rows)}) FROM STDIN (FORMAT binary)"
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
    return "{" + as_json(pairs.tolist())[1:-1] + "}"

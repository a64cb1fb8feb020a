"""The Postgres dialect."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np
import psycopg
from sqlalchemy import URL, Connection, Table, create_engine, event, text
from sqlalchemy.engine import ExceptionContext

from heatlink.arrays import Array
from heatlink.errors import Invalid
from heatlink.graph.links import Links
from heatlink.store import relocation
from heatlink.store.bulk import PAIR, as_json, as_links, without_nulls
from heatlink.store.dialect import Dialect, engine_options

SCHEMA = "heatlink"
# A process that froze in a write loses its locks after the first, and holds up another's write
# for the second.
IDLE_SECONDS, LOCK_SECONDS = 20, 5
MAX_WRITERS = 8
_RIGHTS = text(
    "SELECT quote_ident(current_user), quote_ident(current_database()), oid IS NOT NULL,"
    " CASE WHEN oid IS NULL THEN has_database_privilege(current_database(), 'CREATE')"
    " ELSE has_schema_privilege(oid, 'USAGE') AND has_schema_privilege(oid, 'CREATE') END"
    f" FROM (SELECT CAST(to_regnamespace('{SCHEMA}') AS oid) AS oid) AS found"
)


class Postgres(Dialect):
    """Lookups are LATERAL with a LIMIT, which keeps them index probes whatever the statistics say:
    a dataset that is being imported looks empty to the planner."""

    clock = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)"
    CHANNEL = "heatlink"
    LOCK = int.from_bytes(b"heatlink")
    SERVED_LOCK = LOCK + 1

    def __init__(self, url: URL, connections: int | None, owner: str) -> None:
        timeouts = {"connect_timeout": "3", "keepalives_idle": "5", "tcp_user_timeout": "10000"}
        fixed = {"client_encoding": "utf8"} | (
            {"application_name": _session(owner)} if owner else {}
        )
        url = url.set(drivername="postgresql+psycopg", query=timeouts | dict(url.query) | fixed)
        self.engine = create_engine(url, **engine_options(connections))
        # A write may need a second connection, to read the log.
        self.writers = max(min(connections - 2, MAX_WRITERS), 1) if connections else MAX_WRITERS
        event.listen(self.engine, "connect", self._configure)
        event.listen(self.engine, "handle_error", self._reconnect_if_read_only)
        self._name = secrets.token_hex(8)
        self._listener: psycopg.Connection[Any] | None = None

    @staticmethod
    def _configure(connection: psycopg.Connection[Any], record: object) -> None:
        connection.execute(
            f"SET search_path = {SCHEMA}; SET jit = off; SET enable_seqscan = off;"
            f"SET idle_in_transaction_session_timeout = '{IDLE_SECONDS}s';"
            f"SET lock_timeout = '{LOCK_SECONDS}s';"
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()

    @staticmethod
    def _reconnect_if_read_only(context: ExceptionContext) -> None:
        """After a failover, only a new connection reaches the new primary."""
        if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
            context.is_disconnect = True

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
            self.lift_timeouts(conn)  # it blocks no write, and a large load computes within it
            yield conn
            conn.commit()

    def lift_timeouts(self, conn: Connection) -> None:
        conn.exec_driver_sql(
            "SELECT set_config('idle_in_transaction_session_timeout', '0', true),"
            " set_config('lock_timeout', '0', true)"
        )

    def prepare_schema(self, conn: Connection) -> None:
        role, database, exists, may_create = conn.execute(_RIGHTS).one()
        if not may_create:
            grant = (
                f"USAGE, CREATE ON SCHEMA {SCHEMA}" if exists else f"CREATE ON DATABASE {database}"
            )
            raise Invalid(
                f"Heatlink keeps its tables in the schema {SCHEMA}, which the role {role} may not "
                f"{'use' if exists else 'create'}. Have an administrator run, in the database "
                f"{database}: GRANT {grant} TO {role};"
            )
        if not exists:
            conn.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}")
        if conn.scalar(text("SELECT to_regclass('alembic_version')")) is None:
            relocation.move_tables_into(conn, SCHEMA)

    def end_sessions(self, conn: Connection, owner: str) -> None:
        own = "application_name = %s AND usename = session_user"
        conn.exec_driver_sql(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {own}",
            (_session(owner),),
        )

    def serialize(self, conn: Connection) -> None:
        conn.exec_driver_sql(f"SELECT pg_advisory_xact_lock({self.LOCK})")

    def resume_dataset_keys(self, conn: Connection) -> None:
        sequence = "pg_get_serial_sequence('datasets', 'key')"
        conn.exec_driver_sql(f"SELECT setval({sequence}, max(key)) FROM datasets")

    @contextmanager
    def queue_database(self) -> Iterator[dict[str, Any]]:
        """DBOS shares the pool and the schema, and takes its own lock to migrate its tables."""
        yield {"system_database_engine": self.engine, "dbos_system_schema": SCHEMA}

    def mark_served(self) -> None:
        """The connection that listens for changes holds the mark."""
        with suppress(psycopg.Error):  # `wait_for_news` tries again
            self._listen()

    @contextmanager
    def unserved(self) -> Iterator[bool]:
        with self._connect_apart() as holder:
            [(is_free,)] = holder.execute(f"SELECT pg_try_advisory_lock({self.SERVED_LOCK})")
            yield is_free

    def wait_for_news(self, seconds: float) -> None:
        try:
            if self._listener is None:
                self._listen()
                return
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0:
                notices = list(self._listener.notifies(timeout=left, stop_after=1))
                if any(notice.payload != self._name for notice in notices):
                    return
        except psycopg.Error:  # an outage, or a standby, which cannot LISTEN
            self._stop_listening()
            time.sleep(min(seconds, 0.2))

    def _listen(self) -> None:
        with ExitStack() as unless_it_works:
            listener = unless_it_works.enter_context(self._connect_apart())
            listener.execute(f"SELECT pg_advisory_lock_shared({self.SERVED_LOCK})")
            listener.execute(f"LISTEN {self.CHANNEL}")
            unless_it_works.pop_all()
        self._listener = listener

    def _connect_apart(self) -> psycopg.Connection[Any]:
        _, arguments = self.engine.dialect.create_connect_args(self.engine.url)
        return psycopg.connect(**arguments, autocommit=True)

    def lookup(
        self, conn: Connection, table: Table, dataset: int, by: str, values: Any, columns: str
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

    def _packed(self, conn: Connection, fields: Sequence[str], source: str, *values: Any) -> Links:
        row = " || ".join(f"int8send({column})" for column in [PAIR, *without_nulls(fields)])
        data = conn.exec_driver_sql(f"SELECT string_agg({row}, '') FROM {source}", values).scalar()
        rows = np.frombuffer(data or b"", ">i8").reshape(-1, len(fields) + 1)
        pairs, *columns = rows.T.astype(np.int64, order="C")
        return as_links(pairs, fields, columns)

    def find_links(
        self, conn: Connection, dataset: int, pairs: Array, fields: Sequence[str]
    ) -> Links:
        return self._packed(conn, fields, self._MATCHES, _array(pairs), dataset)

    def scan_links(
        self, conn: Connection, dataset: int, users: range, fields: Sequence[str]
    ) -> Links:
        source = "links WHERE dataset = %s AND user_key >= %s AND user_key < %s"
        return self._packed(conn, fields, source, dataset, users.start, users.stop)

    def insert_numbers(
        self, conn: Connection, table: Table, dataset: int, columns: dict[str, Array]
    ) -> None:
        # COPY's binary form: a field count, then each field's length and big-endian value.
        values = [np.array(dataset, np.int32), *columns.values()]
        fields = [part for value in values for part in (">i4", f">i{value.itemsize}")]
        records = np.empty(len(values[1]), ",".join([">i2", *fields]))
        records["f0"] = len(values)
        for position, value in enumerate(values):
            records[f"f{2 * position + 1}"], records[f"f{2 * position + 2}"] = value.itemsize, value
        sql = f"COPY {table.name} (dataset, {', '.join(columns)}) FROM STDIN (FORMAT binary)"
        cursor: Any = conn.connection.cursor()
        with cursor, cursor.copy(sql) as copy:
            copy.write(b"PGCOPY\n\xff\r\n\0" + bytes(8) + records.tobytes() + b"\xff\xff")

    def numbers_in(self, parameter: str) -> str:
        return f"json_each_text(CAST(:{parameter} AS json))"

    def delete_links(self, conn: Connection, dataset: int, links: Links) -> None:
        sql = f"DELETE FROM links WHERE ctid = ANY(ARRAY(SELECT found.ctid FROM {self._MATCHES}))"
        conn.exec_driver_sql(sql, (_array(links.pairs), dataset))

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.close()
            self._listener = None

    def close(self) -> None:
        self._stop_listening()
        super().close()


def _session(owner: str) -> str:
    return f"heatlink-{owner}"


def _array(pairs: Array) -> str:
    return "{" + as_json(pairs.tolist())[1:-1] + "}"

"""The schema. An outside id is stored once, in `users` or `items`; all else uses integer keys.

Times are microseconds since 1970. There are no foreign keys: every write holds its dataset's row
lock, and a deleted dataset is purged in steps.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
Json = JSON(none_as_null=True)

datasets = Table(
    "datasets",
    metadata,
    Column("key", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("name", Text, nullable=False),
    # A deleted dataset's row stays, so that a later one of its name starts at a higher version.
    Column("deleted", Boolean, nullable=False),
    Column("purged", Boolean, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("changed_at", BigInteger, nullable=False),
    # Keys count up from 0 and are never reused; they are the graph's node numbers.
    Column("user_keys", Integer, nullable=False),
    Column("item_keys", Integer, nullable=False),
    Column("link_count", BigInteger, nullable=False),
    Column("settings", Json, nullable=False),
    # Every link ever added, so that a dataset of steady size can be seen to change.
    Column("links_added", BigInteger, nullable=False, server_default="0"),
    Index(
        "datasets_by_name",
        "name",
        unique=True,
        sqlite_where=text("NOT deleted"),
        postgresql_where=text("NOT deleted"),
    ),
    sqlite_autoincrement=True,
)

users = Table(
    "users",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("key", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Index("users_by_id", "id", "dataset", unique=True),
    sqlite_with_rowid=False,
)

items = Table(
    "items",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("key", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    Column("title", Text),
    Column("categories", Json),
    Column("hidden", Boolean),
    Column("attributes", Json),
    Column("missing", Boolean),
    Index("items_by_id", "id", "dataset", unique=True),
    sqlite_with_rowid=False,
)

# No index leads with the item: the graph in memory knows an item's users.
links = Table(
    "links",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("user_key", Integer, primary_key=True),
    Column("item_key", Integer, primary_key=True),
    Column("first_at", BigInteger),
    Column("last_at", BigInteger),
    # See `graph.links.TRAITS`. A dataset's setting `link_traits` names those that it has used.
    Column("kinds", BigInteger),
    Column("weight", BigInteger),
    Column("weight_lag", BigInteger),
    Column("count", BigInteger),
    sqlite_with_rowid=False,
)

# When a link happened, between its first and its last time. `pair` is `graph.links.paired`.
events = Table(
    "events",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("pair", BigInteger, primary_key=True),
    Column("at", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# What placements have served, and what came of it; `store.tallies` describes the rows.
tallies = Table(
    "tallies",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("run", Integer, primary_key=True),
    Column("person", BigInteger, primary_key=True),
    Column("conversion", BigInteger, primary_key=True),
    Column("variant", Integer, nullable=False),
    Column("lists", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# Users erased in the last minutes, of whom other processes may still hold counts.
erased = Table(
    "erased",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("person", BigInteger, primary_key=True),
    Column("at", BigInteger, primary_key=True),
)

# The change log. `store.change` has the form of an entry.
changes = Table(
    "changes",
    metadata,
    Column("dataset", Integer, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("entry", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("dataset", Integer),
    Column("queue", Text, nullable=False),
    # The statuses of the API, and before them "uploading", which callers never see.
    Column("status", Text, nullable=False),
    Column("options", Json, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("progress", Json, nullable=False),
    Column("error", Json),
    Column("cancelling", Boolean, nullable=False),
    # Every write by a worker checks `attempt`. `crashes` counts the attempts that died.
    Column("attempt", Integer, nullable=False),
    Column("crashes", Integer, nullable=False),
    Column("worker", Text),
    # The dataset version that a process must have applied before it reports the job as ended.
    Column("version", BigInteger),
    Column("created_at", BigInteger, nullable=False),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    Index("jobs_by_idempotency_key", "idempotency_key", unique=True),
    Index("jobs_by_status", "status"),
    Index("jobs_by_time", "created_at", "id"),
)

# A job's upload, checkpoint and results, in chunks.
blobs = Table(
    "blobs",
    metadata,
    Column("job", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Edits made while an import was unfinished, which it must not undo; see `store.overrides`.
overrides = Table(
    "overrides",
    metadata,
    Column("job", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("detail", Text, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", BigInteger, nullable=False),
)

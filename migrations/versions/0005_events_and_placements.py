"""Links have kinds, weights and counts, and placements have statistics."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

datasets = sa.table("datasets", sa.column("key"), sa.column("settings", sa.JSON))


def _key(name: str, kind: type[sa.Integer] = sa.Integer) -> sa.Column[int]:
    return sa.Column(name, kind(), primary_key=True)


def upgrade() -> None:
    for name in ("kinds", "weight", "weight_lag", "count"):
        op.add_column("links", sa.Column(name, sa.BigInteger()))
    op.execute("UPDATE links SET count = 2 WHERE first_at < last_at")
    op.add_column("items", sa.Column("missing", sa.Boolean()))
    pair, at = _key("pair", sa.BigInteger), _key("at", sa.BigInteger)
    op.create_table("events", _key("dataset"), pair, at, sqlite_with_rowid=False)
    op.create_table(
        "tallies",
        *map(_key, ("dataset", "day", "run")),
        _key("person", sa.BigInteger),
        _key("conversion", sa.BigInteger),
        sa.Column("variant", sa.Integer(), nullable=False),
        sa.Column("lists", sa.BigInteger(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "erased", _key("dataset"), _key("person", sa.BigInteger), _key("at", sa.BigInteger)
    )
    conn = op.get_bind()
    counted = set(conn.scalars(sa.text("SELECT DISTINCT dataset FROM links WHERE count = 2")))
    for key, settings in conn.execute(sa.select(datasets)).all():
        if settings:  # a deleted dataset has none
            settings |= {"kinds": {}, "link_traits": ["count"] if key in counted else []}
            settings |= {"placements": {}, "runs": 2, "secret": secrets.token_hex(16)}
            conn.execute(datasets.update().where(datasets.c.key == key).values(settings=settings))

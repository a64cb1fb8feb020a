"""A dataset has defaults for similar items, and counts the links that it has gained."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

SIMILAR_DEFAULTS = {"algorithm": "overlap", "lambda": 0.75, "user_exponent": 0.25}
SIMILAR_DEFAULTS |= {
    "source_exponent": 0.5,
    "latest_items": 10,
    "latest_users": 500,
    "evidence": 5.0,
}

datasets = sa.table("datasets", sa.column("key"), sa.column("settings", sa.JSON))


def upgrade() -> None:
    conn = op.get_bind()
    op.add_column(
        "datasets", sa.Column("links_added", sa.BigInteger(), nullable=False, server_default="0")
    )
    # With this, every link counts as new since the last automatic tuning, so another is due.
    op.execute("UPDATE datasets SET links_added = link_count")
    for key, settings in conn.execute(sa.select(datasets)).all():
        if settings:  # a deleted dataset has none
            widened = settings | {"similar_defaults": SIMILAR_DEFAULTS}
            conn.execute(datasets.update().where(datasets.c.key == key).values(settings=widened))

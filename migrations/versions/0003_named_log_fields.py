"""A log entry is one value whose arrays have names, so that it can gain more."""

import json

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

# Each former column held rows of int64. These are the new names of each place in a row.
NAMES = {
    "removed": [["removed.pairs"], ["removed.last_at"]],
    "added": [["added.pairs"], ["added.last_at"]],
    "retimed": [["replaced.pairs", "replacing.pairs"], ["replaced.last_at"], ["replacing.last_at"]],
    "users": [["users"]],
    "items": [["items"]],
}


def upgrade() -> None:
    conn, own = op.get_bind(), "dataset = :dataset AND version = :version"
    op.add_column("changes", sa.Column("entry", sa.LargeBinary()))
    for key in conn.execute(sa.text("SELECT dataset, version FROM changes")).mappings().all():
        former = (
            conn.execute(sa.text(f"SELECT * FROM changes WHERE {own}"), {**key}).mappings().one()
        )
        arrays = {
            name: np.frombuffer(former[column], "<i8")[place :: len(places)]
            for column, places in NAMES.items()
            for place, names in enumerate(places)
            for name in names
        }
        head = json.dumps({name: len(array) for name, array in arrays.items()}).encode()
        entry = b"".join([head, b"\n", *(array.tobytes() for array in arrays.values())])
        conn.execute(
            sa.text(f"UPDATE changes SET entry = :entry WHERE {own}"), {**key, "entry": entry}
        )
    with op.batch_alter_table("changes") as table:
        table.alter_column("entry", nullable=False)
        for column in NAMES:
            table.drop_column(column)

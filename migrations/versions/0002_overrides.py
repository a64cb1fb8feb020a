"""An unfinished import gives way to every kind of later edit, not only to a user's deletion."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "overrides",
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job", "position"),
    )
    op.execute(
        "INSERT INTO overrides SELECT job, row_number() OVER (PARTITION BY job ORDER BY digest),"
        " 'user_deleted', digest, '' FROM erasures"
    )
    op.drop_table("erasures")

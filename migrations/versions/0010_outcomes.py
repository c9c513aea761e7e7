"""Stored outcomes. The table starts empty, and the service fills it."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "outcomes",
        sa.Column("device_id", sa.Text, nullable=False),
        sa.Column("policy_id", sa.Text, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("revision", "reading_id")),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("basis", "body", "snapshots")),
        sa.PrimaryKeyConstraint("device_id", name="pk_outcomes"),
    )

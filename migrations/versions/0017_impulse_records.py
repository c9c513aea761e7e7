"""The samples of impulse records."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.create_table(
        "impulses",
        sa.Column("device_id", sa.Text, nullable=False),
        sa.Column("reading_id", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("kept_since", sa.BigInteger),
        sa.Column("samples", sa.LargeBinary),
        sa.PrimaryKeyConstraint("device_id", "reading_id", name="pk_impulses"),
    )
    op.create_index("ix_impulses_kept_since", "impulses", ["kept_since"])

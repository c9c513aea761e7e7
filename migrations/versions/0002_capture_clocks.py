"""How late each capture may have been made."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("diagnoses", sa.Column("latest_at", sa.BigInteger()))
    op.execute("UPDATE diagnoses SET latest_at = placed_at")
    with op.batch_alter_table("diagnoses") as table:
        table.alter_column("latest_at", nullable=False)

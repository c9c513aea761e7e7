"""When a delivery or a webhook's pause was scheduled, who has taken a mail, and an unknown device's site."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("scheduled_at", sa.BigInteger))
    op.add_column("deliveries", sa.Column("taken_by", sa.JSON(none_as_null=True)))
    op.add_column("webhooks", sa.Column("paused_at", sa.BigInteger))
    op.add_column("unknown_devices", sa.Column("site", sa.Text))
    op.execute("UPDATE deliveries SET scheduled_at = created_at WHERE next_attempt_at IS NOT NULL")

"""Devices that await a replay, heartbeats found by their time, and when each job last succeeded."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("devices", sa.Column("behind_since", sa.BigInteger))
    op.add_column("devices", sa.Column("behind_because", sa.Text))
    op.add_column("leases", sa.Column("succeeded_at", sa.BigInteger))
    _index("ix_devices_behind", "devices", "behind_since", "behind_since IS NOT NULL")
    _index("ix_readings_times", "readings", "device_id surge_count measured_at", "id > 1000")


def _index(name: str, table: str, columns: str, where: str) -> None:
    op.create_index(name, table, columns.split(), sqlite_where=sa.text(where), postgresql_where=sa.text(where))

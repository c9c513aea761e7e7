"""Devices that await a replay or are held, indexes for heartbeats and large fleets, and jobs' successes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("devices", sa.Column("behind_since", sa.BigInteger))
    op.add_column("devices", sa.Column("behind_because", sa.Text))
    op.add_column("leases", sa.Column("succeeded_at", sa.BigInteger))
    op.create_table(
        "holds",
        sa.Column("device_id", sa.Text, nullable=False),
        sa.Column("holder", sa.Text, nullable=False),
        sa.Column("until", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("device_id", name="pk_holds"),
    )
    op.execute("UPDATE devices SET search = substr(search, 1, 600) WHERE length(search) > 600")
    for name in ("ix_devices_worklist", "ix_devices_status"):
        op.drop_index(name, "devices")
    _index("ix_devices_worklist", "devices", "urgency id search retired_at", "retired_at IS NULL")
    _index("ix_devices_status", "devices", "status urgency id search retired_at", "retired_at IS NULL")
    _index("ix_devices_places", "devices", "site part_number kind id retired_at", "retired_at IS NULL")
    op.create_index("ix_devices_part_number_merged_into_id", "devices", ["part_number", "merged_into", "id"])
    _index("ix_devices_behind", "devices", "behind_since", "behind_since IS NOT NULL")
    _index("ix_readings_times", "readings", "device_id surge_count measured_at", "id > 1000")


def _index(name: str, table: str, columns: str, where: str) -> None:
    op.create_index(name, table, columns.split(), sqlite_where=sa.text(where), postgresql_where=sa.text(where))

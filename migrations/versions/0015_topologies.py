"""Topologies of inverters, diagnoses and live classifiers; baselines of indicators; files that were uploaded again."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

_TWELVE_HOURS = 12 * 3600 * 10**6


def upgrade() -> None:
    op.add_column("devices", sa.Column("stated_topology", sa.Text))
    for column in (
        sa.Column("topology", sa.Text, nullable=False, server_default="two_level"),
        sa.Column("set_aside", sa.JSON(none_as_null=True)),
        sa.Column("labelled_for", sa.Text),
        sa.Column("replaced_by", sa.Text),
        sa.Column("zone_unknown", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("voltages_hz", sa.Double),
        sa.Column("currents_hz", sa.Double),
    ):
        op.add_column("diagnoses", column)
    op.drop_index("ix_diagnoses_device_id_placed_at_id", "diagnoses")
    op.create_index(
        "ix_diagnoses_order", "diagnoses", ["device_id", "placed_at", "id", "topology", "voltages_hz", "currents_hz"]
    )
    op.create_index("ix_diagnoses_device_id_topology", "diagnoses", ["device_id", "topology"])
    op.execute("UPDATE diagnoses SET labelled_for = 'two_level' WHERE label IS NOT NULL")
    # A smaller doubt may be of a slow clock as well, so those faults go on counting.
    op.execute(f"UPDATE diagnoses SET zone_unknown = TRUE WHERE latest_at - placed_at = {_TWELVE_HOURS}")
    op.execute("UPDATE live_bundles SET kind = 'faults/two_level' WHERE kind = 'faults'")

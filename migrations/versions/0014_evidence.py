"""What decides the evidence for learning: bench specimens, complete histories, and posts of imported readings."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

_IN_SERVICE = sa.text("retired_at IS NULL")
_INDEXES = {
    "ix_devices_worklist": ["urgency", "id", "search"],
    "ix_devices_status": ["status", "urgency", "id", "search"],
    "ix_devices_places": ["site", "part_number", "kind", "id"],
}


def upgrade() -> None:
    for table, name in (("devices", "bench"), ("devices", "history_complete"), ("imports", "complete")):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("devices", sa.Column("reposts", sa.BigInteger, nullable=False, server_default="0"))
    for name, columns in _INDEXES.items():
        op.drop_index(name, "devices")
        op.create_index(
            name, "devices", [*columns, "bench", "retired_at"], sqlite_where=_IN_SERVICE, postgresql_where=_IN_SERVICE
        )
    # Reports know by this text that learning has closed an alert, which it can now do without any failure.
    op.execute(
        "UPDATE alerts SET closed_because = 'the fleet''s own record puts it clear of the limits' "
        "WHERE closed_because = 'the fleet''s own failures put it clear of the limits'"
    )

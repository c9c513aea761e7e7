"""Gateways, unknown devices, and the expiry of tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    text, time = sa.Text, sa.BigInteger
    op.add_column("tokens", sa.Column("expires_at", time))
    seen = {"first_seen_at": time, "last_seen_at": time, "shows_trip": sa.Boolean}
    _create("unknown_devices", 1, id=text, kind=text, sent_by=text, token_id=text, **seen)
    times = dict.fromkeys(("created_at", "last_seen_at", "late_at", "quiet_at"), time)
    _create("gateways", 1, id=text, token_id=text, spool_id=text, **times, report=sa.JSON, troubled_since=sa.JSON)
    op.add_column("gateways", sa.Column("site", text))
    op.add_column("gateways", sa.Column("pending_order", sa.JSON))
    _create("gateway_links", 2, gateway_id=text, name=text, heard_until=time)
    _create("carried", 1, device_id=text, gateway_id=text, link=text)
    op.create_index("ix_unknown_devices_token_id", "unknown_devices", ["token_id"])
    op.create_index("ix_carried_gateway_id", "carried", ["gateway_id"])


def _create(table: str, keys: int, /, **columns: type) -> None:
    key = sa.PrimaryKeyConstraint(*list(columns)[:keys], name=f"pk_{table}")
    op.create_table(table, *(sa.Column(name, kind, nullable=False) for name, kind in columns.items()), key)

"""Subscriptions, jobs, the time of each module's last test, and words to search."""

import sqlalchemy as sa
from alembic import op

from app.folding import fold

revision = "0006"
down_revision = "0005"
_SEARCHED = ("id", "site", "cabinet", "slot", "part_number", "batch", "serial_number")


def upgrade() -> None:
    for name in ("paused_until", "disabled_at"):
        op.add_column("webhooks", sa.Column(name, sa.BigInteger))
    op.drop_index("ix_deliveries_webhook_id_created_at", "deliveries")
    op.execute("ALTER TABLE deliveries RENAME COLUMN webhook_id TO receiver_id")
    op.create_index("ix_deliveries_receiver_id_created_at", "deliveries", ["receiver_id", "created_at"])
    _add_subscriptions()
    _add_jobs()
    op.add_column("devices", sa.Column("tested_at", sa.BigInteger))
    op.execute(
        "UPDATE devices SET tested_at = (SELECT max(placed_at) FROM readings WHERE device_id = devices.id"
        " AND voided_at IS NULL AND placed_at >= coalesce(devices.module_since, 0)"
        " AND coalesce(alpha, u_1ma_v, leakage_ua) IS NOT NULL) WHERE kind = 'varistor'"
    )
    _add_search()


def _required(kind: type, *names: str) -> list[sa.Column[object]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _add_subscriptions() -> None:
    op.create_table(
        "subscriptions",
        *_required(sa.Text, "id", "url", "name", "service", "min_severity", "timezone", "base_url"),
        *_required(sa.Integer, "room"),
        *_required(sa.Boolean, "digest"),
        *_required(sa.Double, "remind_after_hours"),
        *_required(sa.BigInteger, "created_at", "paused_until", "pause", "digest_at", "reminded_at"),
        sa.Column("site", sa.Text),
        sa.Column("problem", sa.Text),
        sa.Column("last_sent_at", sa.BigInteger),
        sa.PrimaryKeyConstraint("id", name="pk_subscriptions"),
    )


def _add_jobs() -> None:
    op.create_table(
        "jobs",
        *_required(sa.Text, "id", "reference", "created_by"),
        *_required(sa.BigInteger, "created_at"),
        sa.Column("note", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    key = sa.PrimaryKeyConstraint("device_id", "job_id", name="pk_job_items")
    op.create_table(
        "job_items", *_required(sa.Text, "device_id", "job_id", "module_id"), *_required(sa.BigInteger, "after"), key
    )
    op.create_index("ix_job_items_job_id", "job_items", ["job_id"])


def _add_search() -> None:
    op.add_column("devices", sa.Column("search", sa.Text, nullable=False, server_default=""))
    devices = sa.table("devices", *map(sa.column, (*_SEARCHED, "search")))
    rows = op.get_bind().execute(sa.select(*(devices.c[name] for name in _SEARCHED))).all()
    if changes := [{"key": row.id, "search": fold(" ".join(filter(None, row)))} for row in rows]:
        op.get_bind().execute(devices.update().where(devices.c.id == sa.bindparam("key")), changes)

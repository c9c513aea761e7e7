"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("device_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("model", sa.JSON()),
        sa.Column("switches", sa.Text(), nullable=False),
        sa.Column("calm_count", sa.Integer(), nullable=False),
        sa.Column("opened_at", sa.BigInteger(), nullable=False),
        sa.Column("raised_at", sa.BigInteger(), nullable=False),
        sa.Column("acknowledged_at", sa.BigInteger()),
        sa.Column("shelved_at", sa.BigInteger()),
        sa.Column("shelved_until", sa.BigInteger()),
        sa.Column("closed_at", sa.BigInteger()),
        sa.Column("acknowledged_by", sa.Text()),
        sa.Column("shelved_by", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("closed_because", sa.Text()),
        sa.PrimaryKeyConstraint("device_id", "id", name=op.f("pk_alerts")),
    )
    op.create_index(op.f("ix_alerts_id"), "alerts", ["id"])
    op.create_index(
        "ix_alerts_open",
        "alerts",
        ["device_id", "cause"],
        unique=True,
        sqlite_where=sa.text("closed_at IS NULL"),
        postgresql_where=sa.text("closed_at IS NULL"),
    )
    op.create_table(
        "bundles",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("stored_at", sa.BigInteger(), nullable=False),
        sa.Column("manifest", sa.Text(), nullable=False),
        sa.Column("onnx", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_bundles")),
    )
    op.create_table(
        "captures",
        sa.Column("device_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("sample_rate_hz", sa.Double(), nullable=False),
        sa.Column("fundamental_hz", sa.Double()),
        sa.Column("rotation", sa.Text()),
        sa.Column("channels", sa.Text(), nullable=False),
        sa.Column("samples", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("device_id", "id", name=op.f("pk_captures")),
    )
    op.create_index(op.f("ix_captures_received_at"), "captures", ["received_at"])
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("webhook_id", sa.Text(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("next_attempt_at", sa.BigInteger()),
        sa.Column("delivered_at", sa.BigInteger()),
        sa.Column("last_result", sa.Text()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_deliveries")),
    )
    op.create_index(op.f("ix_deliveries_next_attempt_at"), "deliveries", ["next_attempt_at"])
    op.create_index(op.f("ix_deliveries_webhook_id_created_at"), "deliveries", ["webhook_id", "created_at"])
    op.create_table(
        "devices",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("site", sa.Text()),
        sa.Column("cabinet", sa.Text()),
        sa.Column("slot", sa.Text()),
        sa.Column("part_number", sa.Text()),
        sa.Column("batch", sa.Text()),
        sa.Column("limits", sa.Text()),
        sa.Column("silent_after_hours", sa.Double()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("last_seen_at", sa.BigInteger()),
        sa.Column("last_reading_id", sa.BigInteger(), nullable=False),
        sa.Column("highest_count", sa.BigInteger(), nullable=False),
        sa.Column("module", sa.Integer(), nullable=False),
        sa.Column("module_since", sa.BigInteger()),
        sa.Column("urgency", sa.BigInteger(), nullable=False),
        sa.Column("judged_by", sa.Text()),
        sa.Column("days_p05", sa.Double()),
        sa.Column("days_p50", sa.Double()),
        sa.Column("days_p95", sa.Double()),
        sa.Column("latest", sa.LargeBinary()),
        sa.Column("summary", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_devices")),
    )
    op.create_index(op.f("ix_devices_site_cabinet"), "devices", ["site", "cabinet"])
    op.create_index(op.f("ix_devices_urgency_id"), "devices", ["urgency", "id"])
    op.create_table(
        "diagnoses",
        sa.Column("device_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("placed_at", sa.BigInteger(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("captured_at", sa.BigInteger()),
        sa.Column("event_id", sa.Text()),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("status", sa.Text()),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("device_id", "id", name=op.f("pk_diagnoses")),
    )
    op.create_index(op.f("ix_diagnoses_device_id_digest"), "diagnoses", ["device_id", "digest"])
    op.create_index(op.f("ix_diagnoses_device_id_event_id"), "diagnoses", ["device_id", "event_id"], unique=True)
    op.create_index(op.f("ix_diagnoses_device_id_placed_at_id"), "diagnoses", ["device_id", "placed_at", "id"])
    op.create_table(
        "leases",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_leases")),
    )
    op.create_table(
        "live_bundles",
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("part_number", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("bundle_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "part_number", name=op.f("pk_live_bundles")),
    )
    op.create_table(
        "readings",
        sa.Column("device_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("surge_count", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("counter_epoch", sa.BigInteger()),
        sa.Column("measured_at", sa.BigInteger()),
        sa.Column("time_trusted", sa.Boolean(), nullable=False),
        sa.Column("received_at", sa.BigInteger(), nullable=False),
        sa.Column("placed_at", sa.BigInteger(), nullable=False),
        sa.Column("alpha", sa.Double()),
        sa.Column("u_1ma_v", sa.Double()),
        sa.Column("u_0_1ma_v", sa.Double()),
        sa.Column("constant_c", sa.Double()),
        sa.Column("leakage_ua", sa.Double()),
        sa.Column("peak_current_ka", sa.Double()),
        sa.Column("temperature_c", sa.Double()),
        sa.Column("disconnected", sa.Boolean()),
        sa.Column("sweep_state", sa.Text()),
        sa.Column("voided_at", sa.BigInteger()),
        sa.Column("voided_by", sa.Text()),
        sa.Column("void_reason", sa.Text()),
        sa.PrimaryKeyConstraint("device_id", "surge_count", "id", name=op.f("pk_readings")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("token_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sign_ins")),
    )
    op.create_table(
        "sweeps",
        sa.Column("device_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("reading_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("points", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("device_id", "reading_id", name=op.f("pk_sweeps")),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("device_prefix", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
    )
    op.create_index(op.f("ix_tokens_digest"), "tokens", ["digest"], unique=True)
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
    )
    op.create_table(
        "work",
        sa.Column("device_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("done_at", sa.BigInteger(), nullable=False),
        sa.Column("recorded_at", sa.BigInteger(), nullable=False),
        sa.Column("recorded_by", sa.Text(), nullable=False),
        sa.Column("retry_key", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("undone_by", sa.Text()),
        sa.Column("undone_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("device_id", "id", name=op.f("pk_work")),
    )

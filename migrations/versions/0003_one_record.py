"""Modules as rows, events, imports that can be undone, status as a column, and alerts that follow the record."""

import json
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_JSON = sa.JSON(none_as_null=True)
_STATUSES = ("failed", "replace", "watch", "unknown", "ok")
_IN_SERVICE = sa.text("retired_at IS NULL")


def upgrade() -> None:
    events = _create_tables()
    _backfill_events(events)
    _part_work()
    _upgrade_devices()
    op.add_column("readings", sa.Column("imported", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("readings", sa.Column("lineage", sa.Text))
    _upgrade_diagnoses()
    _upgrade_alerts()


def _columns(kind: Any, names: str, nullable: bool = True) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name in names.split()]


def _create(name: str, key: list[sa.Column[Any]], *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        name, *key, *columns, sa.PrimaryKeyConstraint(*(each.name for each in key), name=f"pk_{name}")
    )


def _create_tables() -> sa.Table:
    def key(names: str) -> list[sa.Column[Any]]:
        return _columns(sa.Text, names, False)

    _create(
        "checkpoints",
        key("device_id") + _columns(sa.Integer, "slot", False),
        *_columns(sa.BigInteger, "reading_id", False),
        *_columns(sa.LargeBinary, "summary", False),
    )
    _create(
        "modules",
        key("device_id id"),
        *_columns(sa.BigInteger, "installed_at recorded_at undone_at"),
        *_columns(sa.Text, "part_number batch serial_number reason recorded_by retry_key note undone_by"),
        *_columns(_JSON, "bench_result"),
        *_columns(sa.Boolean, "imported", False),
    )
    _create(
        "repairs",
        key("device_id id"),
        *_columns(sa.BigInteger, "done_at recorded_at", False),
        *_columns(sa.Text, "recorded_by", False),
        *_columns(sa.Text, "retry_key note undone_by"),
        *_columns(sa.BigInteger, "undone_at"),
    )
    _create(
        "imports",
        key("id"),
        *_columns(sa.BigInteger, "imported_at", False),
        *_columns(sa.Text, "imported_by", False),
        *_columns(_JSON, "counts", False),
        *_columns(sa.Text, "scope file_name undone_by"),
        *_columns(sa.BigInteger, "undone_at"),
    )
    _create("import_parts", key("device_id import_id"), *_columns(_JSON, "changes", False))
    _create("merges", key("device_id id"), *_columns(_JSON, "moved", False))
    events = _create(
        "events",
        key("device_id id"),
        *_columns(sa.BigInteger, "at", False),
        *_columns(sa.Text, "actor kind", False),
        *_columns(sa.Text, "scope token_id import_id"),
        *_columns(_JSON, "before after"),
    )
    op.create_index("ix_import_parts_import_id", "import_parts", ["import_id"])
    op.create_index("ix_events_id", "events", ["id"])
    return events


def _rows(query: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(query)))


def _iso(micros: int) -> str:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)).isoformat().replace("+00:00", "Z")


def _old_events() -> Iterator[tuple[str, str | None, int, str, str, dict[str, Any]]]:
    """(device, scope, time, who, kind, values) of all that was recorded with a time."""
    for row in _rows("SELECT work.*, kind FROM work JOIN devices ON devices.id = device_id"):
        what, time = ("replacement", "replaced_at") if row.kind == "varistor" else ("repair", "repaired_at")
        values = {time: _iso(row.done_at), "note": row.note}
        yield row.device_id, row.device_id, row.recorded_at, row.recorded_by, f"{what}.recorded", values
        if row.undone_at:
            yield row.device_id, row.device_id, row.undone_at, row.undone_by, f"{what}.undone", values
    for row in _rows("SELECT * FROM readings WHERE voided_at IS NOT NULL"):
        values = {"reading": row.id, "surge_count": row.surge_count, "reason": row.void_reason}
        yield row.device_id, row.device_id, row.voided_at, row.voided_by, "reading.voided", values
    for row in _rows("SELECT * FROM tokens"):
        values = {"id": row.id, "name": row.name, "role": row.role, "devices": row.device_prefix}
        for time, kind in ((row.created_at, "token.created"), (row.revoked_at, "token.revoked")):
            if time:
                yield "", row.device_prefix, time, "command line", kind, values


def _backfill_events(events: sa.Table) -> None:
    names = ("device_id", "scope", "at", "actor", "kind", "after")
    rows = [dict(zip(names, event, strict=True)) for event in _old_events()]
    op.bulk_insert(events, [row | {"id": f"{row['at']:014x}{secrets.token_hex(5)}"} for row in rows])


def _part_work() -> None:
    """Each module gets its device's part number and batch, as a replacement that names none does."""
    shared = "retry_key, note, undone_by, undone_at, recorded_at, recorded_by"
    joined = "FROM work JOIN devices ON devices.id = device_id WHERE kind ="
    op.execute(
        f"INSERT INTO repairs (device_id, id, done_at, {shared}) "
        f"SELECT device_id, work.id, done_at, {shared} {joined} 'inverter'"
    )
    op.execute(
        f"INSERT INTO modules (device_id, id, installed_at, part_number, batch, imported, {shared}) "
        f"SELECT device_id, work.id, done_at, part_number, batch, false, "
        f"{shared} {joined} 'varistor'"
    )
    op.execute(
        "INSERT INTO modules (device_id, id, part_number, batch, imported) "
        "SELECT id, '0', part_number, batch, false FROM devices WHERE kind = 'varistor'"
    )
    op.drop_table("work")


def _add_findings(table: str, keys: list[str], column: str, with_switches: bool = False) -> None:
    """Sentences that were stored become findings with the code `text`. In pages, as there may be very many."""
    names = [*keys, column, *["switches"] * with_switches]
    rows = sa.table(table, *(sa.column(name, sa.LargeBinary if name == column else sa.Text) for name in names))
    order = [rows.c[name] for name in keys]
    update = rows.update().where(*(each == sa.bindparam(f"old_{each.name}") for each in order))
    first_page = sa.select(rows).where(rows.c[column].is_not(None)).order_by(*order).limit(2000)
    query = first_page
    while page := op.get_bind().execute(query).mappings().all():
        changes = []
        for row in page:
            view = json.loads(row[column])
            view["findings"] = [{"code": "text", "values": {"text": reason}} for reason in view["reasons"]]
            change = {f"old_{name}": row[name] for name in keys} | {column: json.dumps(view).encode()}
            changes.append(change | ({"switches": " ".join(view["open_switches"])} if with_switches else {}))
        op.get_bind().execute(update, changes)
        query = first_page.where(sa.tuple_(*order) > tuple(page[-1][name] for name in keys))


def _upgrade_devices() -> None:
    for column in (
        *_columns(sa.Text, "serial_number merged_into"),
        *_columns(sa.BigInteger, "installed_at retired_at"),
        sa.Column("status", sa.Text, nullable=False, server_default="unknown"),
    ):
        op.add_column("devices", column)
    cases = " ".join(f"WHEN {band} THEN '{status}'" for band, status in enumerate(_STATUSES))
    op.execute(f"UPDATE devices SET status = CASE urgency / {10**12} {cases} END")
    _add_findings("devices", ["id"], "latest")
    op.drop_index("ix_devices_urgency_id", "devices")
    for name, columns in (("worklist", ["urgency", "id"]), ("status", ["status", "urgency", "id"])):
        op.create_index(
            f"ix_devices_{name}", "devices", columns, sqlite_where=_IN_SERVICE, postgresql_where=_IN_SERVICE
        )


def _upgrade_diagnoses() -> None:
    for column in (
        *_columns(sa.Text, "file_name file_digest label labelled_by voided_by void_reason"),
        *_columns(_JSON, "mapping"),
        *_columns(sa.BigInteger, "labelled_at voided_at"),
        sa.Column("switches", sa.Text, nullable=False, server_default=""),
    ):
        op.add_column("diagnoses", column)
    _add_findings("diagnoses", ["device_id", "id"], "body", with_switches=True)
    columns = ["device_id", "status", "placed_at", "id"]
    op.create_index(f"ix_diagnoses_{'_'.join(columns)}", "diagnoses", columns)


def _upgrade_alerts() -> None:
    old = _rows("SELECT * FROM alerts")
    for column in _columns(_JSON, "standing handlings"):
        op.add_column("alerts", column)
    alerts = sa.table("alerts", sa.column("id"), sa.column("standing", _JSON), sa.column("handlings", _JSON))
    if old:
        changes = [{"key": row.id, "standing": _standing(row), "handlings": _handlings(row)} for row in old]
        op.get_bind().execute(alerts.update().where(alerts.c.id == sa.bindparam("key")), changes)
    op.drop_index("ix_alerts_open", "alerts")
    with op.batch_alter_table("alerts") as table:
        for name in ("standing", "handlings"):
            table.alter_column(name, nullable=False)
        for name in ("message", "model", "switches", "calm_count", "note"):
            table.drop_column(name)
        for name in ("acknowledged_at", "acknowledged_by", "shelved_at", "shelved_by"):
            table.drop_column(name)
    is_open = sa.text("closed_at IS NULL")
    op.create_index(
        "ix_alerts_open", "alerts", ["device_id", "cause"], unique=True, sqlite_where=is_open, postgresql_where=is_open
    )


def _level_and_marks(row: Any) -> dict[str, Any]:
    """Which failures of a module had been seen was not kept."""
    marks = row.switches.split() if row.cause == "fault" else None
    return {"level": 2 if row.severity == "failed" else 1, "marks": marks}


def _standing(row: Any) -> dict[str, Any]:
    seen = _level_and_marks(row)
    return seen | {
        "peak": seen["level"],
        "severity": row.severity,
        "finding": {"code": "text", "values": {"text": row.message}},
        "model": json.loads(row.model) if isinstance(row.model, str) else row.model,
        "started": row.opened_at,
        "since": row.raised_at,
        "calm": row.calm_count,
    }


def _handlings(row: Any) -> list[dict[str, Any]]:
    done = [
        {"action": "acknowledge", "at": row.acknowledged_at, "by": row.acknowledged_by},
        {"action": "shelve", "at": row.shelved_at, "by": row.shelved_by, "until": row.shelved_until},
    ]
    done = sorted((each for each in done if each["at"]), key=lambda each: each["at"])
    if row.note:
        done = done or [{"action": "note", "at": row.raised_at, "by": "unknown"}]
        done[-1]["note"] = row.note
    return [each | _level_and_marks(row) for each in done]

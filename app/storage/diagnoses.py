"""Queries on diagnoses, and the raw captures behind them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.findings import Status
from app.inverter.capture import Capture
from app.storage.database import upsert
from app.storage.devices import known_to
from app.storage.tables import captures, devices, diagnoses
from app.times import SECOND


@dataclass
class DiagnosisRow:
    device_id: str
    id: str
    placed_at: int
    latest_at: int
    received_at: int
    captured_at: int | None
    event_id: str | None
    digest: str
    body: bytes
    status: Status | None = None
    switches: str = ""
    file_name: str | None = None
    file_digest: str | None = None
    mapping: dict[str, str] | None = None
    label: str | None = None
    labelled_at: int | None = None
    labelled_by: str | None = None
    voided_at: int | None = None
    voided_by: str | None = None
    void_reason: str | None = None


_SELECT = sa.select(*(diagnoses.c[field.name] for field in fields(DiagnosisRow)))
_ORDER = (diagnoses.c.placed_at, diagnoses.c.id)


def pack(capture: Capture) -> tuple[str, bytes]:
    names = sorted(capture.channels)
    return ",".join(names), b"".join(np.ascontiguousarray(capture.channels[name], "<f8").data for name in names)


def insert(connection: sa.Connection, row: DiagnosisRow, capture: Capture, packed: tuple[str, bytes]) -> None:
    connection.execute(diagnoses.insert(), vars(row))
    values = {name: getattr(row, name) for name in ("device_id", "id", "received_at")}
    values |= {name: getattr(capture, name) for name in ("sample_rate_hz", "fundamental_hz", "rotation")}
    connection.execute(captures.insert(), values | {"channels": packed[0], "samples": packed[1]})


def save(connection: sa.Connection, row: DiagnosisRow) -> None:
    upsert(connection, diagnoses, [vars(row)])


def find(connection: sa.Connection, device_id: str, **equal: str | int | None) -> DiagnosisRow | None:
    row = connection.execute(_SELECT.filter_by(device_id=device_id, **equal)).first()
    return DiagnosisRow(*row) if row else None


def _after(repaired_at: int) -> sa.ColumnElement[bool]:
    """Match the captures that count as made after a repair.

    A fault with a doubtful clock counts at its latest possible time. Forms give whole minutes, so a capture that is
    dated in the repair's own minute counts if it was received after the repair.
    """
    time = sa.case((diagnoses.c.status == "failed", diagnoses.c.latest_at), else_=diagnoses.c.placed_at)
    return (time >= repaired_at - repaired_at % (60 * SECOND)) & (diagnoses.c.received_at >= repaired_at) | (
        time >= repaired_at
    )


def counts_after(connection: sa.Connection, row: DiagnosisRow, repaired_at: int) -> bool:
    query = sa.select(_after(repaired_at)).where(diagnoses.c.device_id == row.device_id, diagnoses.c.id == row.id)
    return bool(connection.scalar(query))


def newest(
    connection: sa.Connection,
    device_id: str,
    limit: int,
    before: Sequence[Any] | None = None,
    since: int | None = None,
    statuses: Sequence[Status] | None = None,
    voided_too: bool = False,
    span: tuple[int, int] | None = None,
) -> list[DiagnosisRow]:
    query = _SELECT.where(diagnoses.c.device_id == device_id)
    if not voided_too:
        query = query.where(diagnoses.c.voided_at.is_(None))
    if span:
        query = query.where(diagnoses.c.placed_at.between(*span))
    if before:
        query = query.where(sa.tuple_(*_ORDER) < tuple(before))
    if since is not None:
        query = query.where(_after(since))
    if statuses:
        query = query.where(diagnoses.c.status.in_(statuses))
    return [DiagnosisRow(*row) for row in connection.execute(query.order_by(*map(sa.desc, _ORDER)).limit(limit))]


def first_faults(connection: sa.Connection, device_id: str, since: int | None) -> list[DiagnosisRow]:
    """Return the first capture that showed each set of open switches, in the order of their arrival."""
    firsts = sa.select(sa.func.min(diagnoses.c.id)).filter_by(device_id=device_id, status="failed")
    firsts = firsts.where(sa.true() if since is None else _after(since)).group_by(diagnoses.c.switches)
    query = _SELECT.where(diagnoses.c.device_id == device_id, diagnoses.c.id.in_(connection.scalars(firsts).all()))
    return [DiagnosisRow(*row) for row in connection.execute(query.order_by(diagnoses.c.id))]


def identities(connection: sa.Connection, device_id: str) -> Sequence[Any]:
    names = ("id", "digest", "event_id", "captured_at", "file_digest")
    return connection.execute(sa.select(*(diagnoses.c[name] for name in names)).filter_by(device_id=device_id)).all()


def labelled(connection: sa.Connection, prefix: str | None) -> list[DiagnosisRow]:
    query = _SELECT.where(diagnoses.c.label.is_not(None), diagnoses.c.voided_at.is_(None))
    query = query.join(devices, devices.c.id == diagnoses.c.device_id).where(known_to(prefix))
    return [DiagnosisRow(*row) for row in connection.execute(query.order_by(diagnoses.c.id))]


def capture(connection: sa.Connection, device_id: str, capture_id: str) -> Capture | None:
    row = connection.execute(sa.select(captures).filter_by(device_id=device_id, id=capture_id)).first()
    if row is None:
        return None
    names = row.channels.split(",")
    samples = np.frombuffer(row.samples, "<f8").reshape(len(names), -1)
    return Capture(row.sample_rate_hz, dict(zip(names, samples, strict=True)), row.fundamental_hz, row.rotation)


def prune_captures(connection: sa.Connection, before: int, limit: int) -> int:
    key = (captures.c.device_id, captures.c.id)
    is_labelled = sa.exists().where(
        sa.tuple_(diagnoses.c.device_id, diagnoses.c.id) == sa.tuple_(*key), diagnoses.c.label.is_not(None)
    )
    old = sa.select(*key).where(captures.c.received_at < before, ~is_labelled).limit(limit)
    return connection.execute(captures.delete().where(sa.tuple_(*key).in_(old))).rowcount

"""Queries on diagnoses, and the raw captures behind them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.inverter.capture import Capture
from app.storage.tables import captures, diagnoses
from app.times import SECOND
from app.varistor.rules import Status


@dataclass(frozen=True)
class DiagnosisRow:
    device_id: str
    id: str
    placed_at: int
    latest_at: int
    received_at: int
    captured_at: int | None
    event_id: str | None
    digest: str
    status: Status | None
    body: bytes


_SELECT = sa.select(*(diagnoses.c[field.name] for field in fields(DiagnosisRow)))
_ORDER = (diagnoses.c.placed_at, diagnoses.c.id)


def pack(capture: Capture) -> tuple[str, bytes]:
    names = sorted(capture.channels)
    return ",".join(names), b"".join(np.asarray(capture.channels[name], "<f8").tobytes() for name in names)


def insert(connection: sa.Connection, row: DiagnosisRow, capture: Capture, packed: tuple[str, bytes]) -> None:
    connection.execute(diagnoses.insert(), asdict(row))
    values = {name: getattr(row, name) for name in ("device_id", "id", "received_at")}
    values |= {name: getattr(capture, name) for name in ("sample_rate_hz", "fundamental_hz", "rotation")}
    connection.execute(captures.insert(), values | {"channels": packed[0], "samples": packed[1]})


def find(connection: sa.Connection, device_id: str, **equal: str | int) -> DiagnosisRow | None:
    row = connection.execute(_SELECT.filter_by(device_id=device_id, **equal)).first()
    return DiagnosisRow(*row) if row else None


def _after(repaired_at: int) -> sa.ColumnElement[bool]:
    """A fault gets no benefit of the doubt. Forms give whole minutes, so the repair's own minute is after it."""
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
) -> list[DiagnosisRow]:
    query = _SELECT.where(diagnoses.c.device_id == device_id)
    if before:
        query = query.where(sa.tuple_(*_ORDER) < tuple(before))
    if since is not None:
        query = query.where(_after(since))
    if statuses:
        query = query.where(diagnoses.c.status.in_(statuses))
    return [DiagnosisRow(*row) for row in connection.execute(query.order_by(*map(sa.desc, _ORDER)).limit(limit))]


def capture(connection: sa.Connection, device_id: str, capture_id: str) -> Capture | None:
    row = connection.execute(sa.select(captures).filter_by(device_id=device_id, id=capture_id)).first()
    if row is None:
        return None
    names = row.channels.split(",")
    samples = np.frombuffer(row.samples, "<f8").reshape(len(names), -1)
    return Capture(row.sample_rate_hz, dict(zip(names, samples, strict=True)), row.fundamental_hz, row.rotation)


def prune_captures(connection: sa.Connection, before: int, limit: int) -> int:
    key = (captures.c.device_id, captures.c.id)
    old = sa.select(*key).where(captures.c.received_at < before).limit(limit)
    return connection.execute(captures.delete().where(sa.tuple_(*key).in_(old))).rowcount

"""What the report for the repair shop says of an inverter, or of one of its captures."""

from itertools import groupby
from typing import Any, NamedTuple

import sqlalchemy as sa

from app.dashboard.bridge_marks import marked_bridge
from app.dashboard.inverter_values import capture_values
from app.errors import NotFound
from app.findings import Status
from app.schemas.devices import DeviceView
from app.schemas.modules import RepairView
from app.schemas.waveforms import DiagnosisView
from app.services.access.principals import Principal, read_device
from app.services.context import Context
from app.services.inverters import captures, repairs
from app.services.inverters.views import effective_view
from app.storage import diagnoses
from app.storage.devices import Device
from app.storage.diagnoses import DiagnosisRow
from app.times import iso

_MOST_FAULTS = 500
_DECIDING: tuple[Status, ...] = ("failed", "watch", "ok")


class PastEvent(NamedTuple):
    """A repair, or a run of captures that show the same fault."""

    first_at: str
    last_at: str
    captures: int = 0
    fault: DiagnosisView | None = None
    repair: RepairView | None = None


def shop_report(context: Context, who: Principal, device: DeviceView, capture_id: str | None) -> dict[str, Any]:
    """Gather the report on one capture or, without an id, on the inverter as it stands."""
    with context.database.read() as connection:
        stored = read_device(connection, who, device["id"], "inverter")
        row = (
            captures.require_diagnosis(connection, stored.id, capture_id)
            if capture_id
            else _evidence(connection, stored)
        )
        faults = diagnoses.newest(connection, stored.id, _MOST_FAULTS, statuses=["failed"])
    answer = effective_view(row) if capture_id else device["diagnosis"] or effective_view(row)
    return {
        "of_one_capture": capture_id is not None,
        "answer": answer,
        "marked": marked_bridge(answer["topology"], answer),
        "past": _past(faults, repairs.list_repairs(context, who, stored.id)),
        **capture_values(context, who, stored.id, row.id),
    }


def _evidence(connection: sa.Connection, device: Device) -> DiagnosisRow:
    """Find the capture that the inverter's status rests on. Later healthy ones do not end a fault."""
    for statuses in (_DECIDING[:1], _DECIDING, None):
        if rows := diagnoses.newest(connection, device.id, 1, since=device.module_since, statuses=statuses):
            return rows[0]
    since = " since its last repair" if device.module_since else ""
    raise NotFound(f"{device.id} has no capture to report on{since}")


def _past(faults: list[DiagnosisRow], repaired: list[RepairView]) -> list[PastEvent]:
    """List faults and repairs, oldest first."""
    events = [PastEvent(iso(row.placed_at), iso(row.placed_at), 1, effective_view(row)) for row in reversed(faults)]
    events += [PastEvent(each["repaired_at"], each["repaired_at"], repair=each) for each in repaired]
    events.sort(key=lambda event: event.first_at)
    runs = (list(run) for _, run in groupby(events, _subject))
    return [run[-1]._replace(first_at=run[0].first_at, captures=sum(each.captures for each in run)) for run in runs]


def _subject(event: PastEvent) -> object:
    if event.fault is None:
        return event.repair
    return event.fault["label"] or {each["label"] for each in event.fault["candidates"]}

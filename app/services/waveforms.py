"""Captures in, diagnoses out, and what they mean for an inverter's status."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import orjson
import sqlalchemy as sa

from app.errors import Conflict, NotFound
from app.formats.recordings.channel_names import map_channels
from app.formats.recordings.recording import Recording
from app.inference.bundle import Bundle
from app.inverter.capture import Capture
from app.inverter.diagnosis import diagnose
from app.schemas.base import Page
from app.schemas.waveforms import CaptureDetails, Diagnosed, DiagnosisView, StoredDiagnosis, diagnosis_view
from app.services.access import Principal, lock_device, read_device
from app.services.alerting import AlertBook
from app.services.context import Context
from app.services.ids import new_id
from app.services.paging import page_of, read_cursor
from app.storage import devices, diagnoses
from app.storage.devices import URGENCY_BAND, Device
from app.storage.diagnoses import DiagnosisRow
from app.times import iso, iso_or_none, now, to_micros
from app.varistor.status import STATUSES, Status

HEALTHY_RUN = 3  # captures in a row that close a fault's alert


def capture_from(
    recording: Recording, mapping: Mapping[str, str], details: CaptureDetails
) -> tuple[Capture, list[str]]:
    """The capture, and a reason that shows a mapping which the user did not give."""
    channels, used = map_channels(recording, mapping)
    renamed = ", ".join(f"{channel}={source}" for channel, source in used.items() if channel != source)
    notes = [f"channels were mapped by their names: {renamed}"] if renamed and not mapping else []
    return Capture(recording.sample_rate_hz, channels, details.fundamental_hz, details.rotation), notes


def diagnose_with(bundle: Bundle, capture: Capture, notes: list[str]) -> DiagnosisView:
    found = diagnose(capture, bundle.predict)
    return diagnosis_view(replace(found, reasons=(*found.reasons, *notes)), bundle.reference)


def post_capture(
    context: Context, who: Principal, device_id: str, capture: Capture, details: CaptureDetails, notes: list[str]
) -> tuple[bool, Diagnosed]:
    """Returns whether it is new. The diagnosis is made before the lock is taken, since it can take a second."""
    with context.database.read() as connection:
        device = read_device(connection, who, device_id, "inverter")
        fleet, by_part_number = context.models.live_ids(connection, "faults")
        bundle = context.models.load(connection, by_part_number.get(device.part_number or "", fleet))
    view = diagnose_with(bundle, capture, notes)
    captured_at = to_micros(details.captured_at) if details.captured_at else None
    packed = diagnoses.pack(capture)
    digest = hashlib.sha256(packed[1])
    digest.update(
        repr((packed[0], capture.sample_rate_hz, capture.fundamental_hz, capture.rotation, captured_at)).encode()
    )

    with context.database.write() as connection:
        device, moment = lock_device(connection, who, device_id), now()
        row = DiagnosisRow(
            device_id,
            new_id(),
            device.place_in_time(captured_at, moment),
            moment,
            captured_at,
            details.event_id or None,
            digest.hexdigest(),
            _status(view),
            orjson.dumps(view),
        )
        earlier = _earlier_copy(connection, row)
        device.last_seen_at = max(moment, device.last_seen_at or 0)
        book = AlertBook(connection, [device_id])
        book.close(device, "silent", "the device is heard again")
        if earlier is None:
            diagnoses.insert(connection, row, capture, packed)
        follow_diagnoses(connection, device, book)
    return earlier is None, {"id": (earlier or row).id, "diagnosis": orjson.loads((earlier or row).body)}


def _earlier_copy(connection: sa.Connection, row: DiagnosisRow) -> DiagnosisRow | None:
    if row.event_id is None:
        # The digest covers the time. Without either, two equal captures may well be two events.
        return None if row.captured_at is None else diagnoses.find(connection, row.device_id, digest=row.digest)
    earlier = diagnoses.find(connection, row.device_id, event_id=row.event_id)
    if earlier and earlier.digest != row.digest:
        raise Conflict(f"capture {earlier.id} has this event_id, but other content", "event_id")
    return earlier


def _status(view: DiagnosisView) -> Status | None:
    """None where a diagnosis decides nothing, and so clears nothing."""
    if view["outcome"] == "ambiguous":
        return None if any(candidate["label"] == "healthy" for candidate in view["candidates"]) else "failed"
    statuses: dict[str, Status] = {"healthy": "ok", "fault": "failed", "unrecognised": "watch"}
    return statuses.get(view["outcome"])


def follow_diagnoses(connection: sa.Connection, device: Device, book: AlertBook) -> None:
    """Set the status and the alert from the captures since the last repair, by their own times, and save both."""
    since = device.module_since
    deciding = diagnoses.newest(connection, device.id, HEALTHY_RUN, since=since, statuses=["failed", "watch", "ok"])
    shown = deciding or diagnoses.newest(connection, device.id, 1, since=since)
    device.latest = shown[0].body if shown else None
    device.urgency = STATUSES.index((deciding[0].status if deciding else None) or "unknown") * URGENCY_BAND
    fault = next((row for row in deciding if row.status == "failed"), None)
    if fault:
        book.follow_fault(device, orjson.loads(fault.body))
    elif [row.status for row in deciding] == ["ok"] * HEALTHY_RUN:
        book.close(device, "fault", f"{HEALTHY_RUN} captures in a row were healthy")
    devices.save_state(connection, [device])
    book.save()


def _stored_view(row: DiagnosisRow) -> StoredDiagnosis:
    view: StoredDiagnosis = orjson.loads(row.body)
    view.update(
        {
            "id": row.id,
            "captured_at": iso_or_none(row.captured_at),
            "received_at": iso(row.received_at),
            "event_id": row.event_id,
        }
    )
    return view


def list_diagnoses(
    context: Context, who: Principal, device_id: str, limit: int, cursor: str | None
) -> Page[StoredDiagnosis]:
    with context.database.read() as connection:
        read_device(connection, who, device_id, "inverter")
        rows = diagnoses.newest(connection, device_id, limit + 1, read_cursor(cursor))
    return page_of(rows, limit, lambda row: (row.placed_at, row.id), _stored_view)


def get_capture(
    context: Context, who: Principal, device_id: str, capture_id: str
) -> tuple[StoredDiagnosis, Capture | None]:
    """The capture is None once it has been pruned."""
    with context.database.read() as connection:
        read_device(connection, who, device_id, "inverter")
        row = diagnoses.find(connection, device_id, id=capture_id)
        if row is None:
            raise NotFound(f"{device_id} has no such capture", "capture_id")
        return _stored_view(row), diagnoses.capture(connection, device_id, capture_id)

"""Captures in, diagnoses out, and what they mean for an inverter's status."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import orjson
import sqlalchemy as sa

from app.errors import Conflict, NotFound
from app.formats.recordings.channel_names import map_channels
from app.formats.recordings.recording import Recording
from app.inference.bundle import Bundle
from app.inverter.capture import Capture
from app.inverter.clock import latest_possible
from app.inverter.diagnosis import diagnose
from app.schemas.base import Page
from app.schemas.waveforms import CaptureDetails, Diagnosed, DiagnosisView, StoredDiagnosis, diagnosis_view
from app.services.access.principals import Principal, lock_device, read_device
from app.services.alerts.book import AlertBook
from app.services.context import Context
from app.services.fleet.devices import silent_hours
from app.services.ids import new_id
from app.services.paging import page_of, read_cursor
from app.storage import devices, diagnoses
from app.storage.devices import URGENCY_BAND, Device
from app.storage.diagnoses import DiagnosisRow
from app.times import DAY, SECOND, iso, iso_or_none, now, to_micros
from app.varistor.rules import STATUSES, Status

_UNSEEN_AFTER = 7 * DAY  # captures that decide nothing for this long leave the inverter unwatched
_CLOCKS_COMPARED = 20


@dataclass(frozen=True)
class Submission:
    capture: Capture
    captured_at: datetime | None = None  # without a zone if a file names none
    event_id: str | None = None
    notes: tuple[str, ...] = ()


def from_recording(recording: Recording, mapping: Mapping[str, str], details: CaptureDetails) -> Submission:
    mapped = map_channels(recording, mapping)
    captured_at = details.captured_at or recording.started_at
    if captured_at and not captured_at.tzinfo:
        mapped.notes.append(
            f"the file's start time, {captured_at:%Y-%m-%d %H:%M:%S}, names no zone: it is shown as UTC"
        )
    capture = Capture(recording.sample_rate_hz, mapped.channels, details.fundamental_hz, details.rotation)
    return Submission(capture, captured_at, details.event_id, tuple(mapped.notes))


def diagnose_with(bundle: Bundle, submission: Submission) -> DiagnosisView:
    found = diagnose(submission.capture, bundle.predict)
    return diagnosis_view(replace(found, reasons=(*found.reasons, *submission.notes)), bundle.reference)


def post_capture(context: Context, who: Principal, device_id: str, submission: Submission) -> tuple[bool, Diagnosed]:
    """Returns whether it is new. The diagnosis is made before the lock is taken, since it can take a second."""
    with context.database.read() as connection:
        device = read_device(connection, who, device_id, "inverter")
        fleet, by_part_number = context.models.live_ids(connection, "faults")
        bundle = context.models.load(connection, by_part_number.get(device.part_number or "", fleet))
    view, capture, stated = diagnose_with(bundle, submission), submission.capture, submission.captured_at
    captured_at = to_micros(stated.replace(tzinfo=stated.tzinfo or UTC)) if stated else None
    packed = diagnoses.pack(capture)
    digest = hashlib.sha256(packed[1])
    digest.update(
        repr((packed[0], capture.sample_rate_hz, capture.fundamental_hz, capture.rotation, captured_at)).encode()
    )

    with context.database.write() as connection:
        device, moment = lock_device(connection, who, device_id), now()
        placed_at = latest_at = device.place_in_time(captured_at, moment)
        if stated and placed_at < moment:
            others = diagnoses.newest(connection, device_id, _CLOCKS_COMPARED)
            clocks = [(each.captured_at, each.received_at) for each in others if each.captured_at]
            latest_at = latest_possible(placed_at, stated.tzinfo is not None, moment, clocks)
        row = DiagnosisRow(
            device_id,
            new_id(),
            placed_at,
            latest_at,
            moment,
            captured_at,
            submission.event_id or None,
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
        follow_diagnoses(connection, context, device, book)
        row, view = earlier or row, orjson.loads((earlier or row).body)
        if row.status == "failed" and device.module_since:
            view["reasons"] += _against_repair(connection, row, device.module_since)
    return earlier is None, {"id": row.id, "captured_at": iso_or_none(row.captured_at), "diagnosis": view}


def _against_repair(connection: sa.Connection, row: DiagnosisRow, repaired_at: int) -> list[str]:
    dated = f"this capture is dated before the repair of {iso(repaired_at)[:16]}Z"
    if not diagnoses.counts_after(connection, row, repaired_at):
        return [f"{dated}, so it changes no status: if that date is wrong, send it again with captured_at"]
    return [f"{dated}, but its clock is in doubt, so the fault counts"] * (row.placed_at < repaired_at <= row.latest_at)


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


def follow_diagnoses(connection: sa.Connection, context: Context, device: Device, book: AlertBook) -> None:
    """Set the status and the alert from the captures since the last repair, by their own times, and save both.

    A switch can fail now and then before it fails for good, so only a repair ends a fault.
    """

    def newest(*statuses: Status) -> DiagnosisRow | None:
        return next(
            iter(diagnoses.newest(connection, device.id, 1, since=device.module_since, statuses=statuses)), None
        )

    last, deciding, fault = newest(), newest("failed", "watch", "ok"), newest("failed")
    shown, notes = fault or deciding or last, []
    if fault:
        book.follow_fault(device, orjson.loads(fault.body))
        if deciding != fault:
            notes.append(
                "later captures do not show this fault, which may come and go: it stands until a repair is recorded"
            )
    elif last and deciding and deciding.status == "ok":
        allowed = min(_UNSEEN_AFTER, silent_hours(context, device) * 3600 * SECOND or _UNSEEN_AFTER)
        if last.placed_at - deciding.placed_at > allowed:
            shown = last
            notes.append(f"not being watched: no capture has shown its condition since {iso(deciding.placed_at)[:10]}")
    view = orjson.loads(shown.body) if shown else None
    device.latest = orjson.dumps(view | {"reasons": notes + view["reasons"]}) if view else None
    device.urgency = STATUSES.index((shown.status if shown else None) or "unknown") * URGENCY_BAND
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

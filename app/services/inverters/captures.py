"""Captures stored with their diagnoses, and read again."""

import hashlib
from datetime import UTC

import orjson
import sqlalchemy as sa

from app import metrics
from app.errors import Conflict, NotFound
from app.findings import Finding, finding
from app.inference.bundle import shipped_bundle
from app.inverter.capture import Capture
from app.inverter.clock import latest_possible
from app.schemas.base import ListQuery, Page
from app.schemas.waveforms import Diagnosed, DiagnosisView, StoredDiagnosis
from app.services.access.principals import Principal, lock_device, read_device
from app.services.alerts.repository import AlertRepository
from app.services.context import Context
from app.services.events import Journal
from app.services.ids import new_id
from app.services.inverters.submissions import Submission, diagnose_with
from app.services.inverters.views import derive_status, effective_view, stored_view, with_findings
from app.services.offload import CAPTURES
from app.services.paging import page_of, read_cursor
from app.services.state.updating import record_correction
from app.storage import diagnoses, unknown_devices
from app.storage.devices import Device
from app.storage.diagnoses import DiagnosisRow
from app.storage.unknown_devices import Sighting
from app.times import DAY, iso, iso_or_none, now, to_micros

_CLOCKS_COMPARED = 20
_PRUNE_CHUNK = 50
_MANY_SAMPLES = 300_000


def post_capture(context: Context, who: Principal, device_id: str, submission: Submission) -> tuple[bool, Diagnosed]:
    """Diagnose and store a capture, and also return whether it is new. The slow diagnosis runs before the lock."""
    device = _inverter_for(context, who, device_id)
    if sum(map(len, submission.capture.channels.values())) > _MANY_SAMPLES:
        view = context.in_helper(CAPTURES, _diagnose, device, submission)
    else:
        view = _diagnose(context, device, submission)
    packed = diagnoses.pack(submission.capture)
    digest = hashlib.sha256(packed[1])

    with context.database.write() as connection, Journal(connection, who) as journal:
        device = lock_device(connection, who, device_id, "inverter")
        row = _new_row(connection, device, submission, orjson.dumps(view))
        capture = submission.capture
        digest.update(
            repr(
                (packed[0], capture.sample_rate_hz, capture.fundamental_hz, capture.rotation, row.captured_at)
            ).encode()
        )
        row.digest = digest.hexdigest()
        earlier = _earlier_copy(connection, row)
        notes = [] if earlier else _same_file(connection, row)
        if earlier is None:
            diagnoses.insert(connection, row, capture, packed)
        # An uploaded file shows that the inverter was heard when the file was recorded, not that it is heard now.
        by_hand = submission.source is not None and who.role != "terminal"
        if by_hand and earlier is None:
            journal.add("capture.uploaded", device_id, after={"capture": row.id, "file_name": row.file_name})
        device.last_seen_at = max(row.latest_at if by_hand else row.received_at, device.last_seen_at or 0)
        repository = AlertRepository(connection, [device_id], row.received_at)
        if device.last_seen_at >= row.received_at:
            repository.close(device, "silent", "the device is heard again")
        repository.save()
        record_correction(connection, context, [device])
        row = earlier or row
        notes += [finding("voided", by=row.voided_by)] if row.voided_at else _against_repair(connection, device, row)
    metrics.DIAGNOSES.labels(view["outcome"]).inc(earlier is None)
    answer = with_findings(effective_view(row), last=notes)
    return earlier is None, {"id": row.id, "captured_at": iso_or_none(row.captured_at), "diagnosis": answer}


def _diagnose(context: Context, device: Device, submission: Submission) -> DiagnosisView:
    if device.topology != "two_level":
        return diagnose_with(
            None if device.topology == "other" else shipped_bundle("faults", device.topology), submission
        )
    with context.database.read() as connection:
        fleet, by_part_number = context.bundles.live_ids(connection, "faults")
        bundle = context.bundles.load(connection, by_part_number.get(device.part_number or "", fleet))
    return diagnose_with(bundle, submission)


def _inverter_for(context: Context, who: Principal, device_id: str) -> Device:
    try:
        with context.database.read() as connection:
            return read_device(connection, who, device_id, "inverter")
    except NotFound:
        with context.database.write() as connection:
            unknown_devices.record(connection, [Sighting(device_id, "inverter", who.token_id, who.name)], now())
        raise


def _new_row(connection: sa.Connection, device: Device, submission: Submission, body: bytes) -> DiagnosisRow:
    stated, moment = submission.captured_at, now()
    captured_at = to_micros(stated.replace(tzinfo=stated.tzinfo or UTC)) if stated else None
    placed_at = latest_at = device.place_in_time(captured_at, moment, moment)
    if stated and placed_at < moment:
        others = diagnoses.newest(connection, device.id, _CLOCKS_COMPARED)
        clocks = [(each.captured_at, each.received_at) for each in others if each.captured_at]
        latest_at = latest_possible(placed_at, stated.tzinfo is not None, moment, clocks)
    row = DiagnosisRow(
        device.id, new_id(), placed_at, latest_at, moment, captured_at, submission.event_id or None, "", body
    )
    if source := submission.source:
        row.file_name, row.file_digest, row.mapping = source.file_name, source.digest, source.mapping
    derive_status(row)
    return row


def _earlier_copy(connection: sa.Connection, row: DiagnosisRow) -> DiagnosisRow | None:
    if row.event_id is None:
        # The digest includes the time. Without a time or a file, two equal captures may be two separate events.
        is_identified = row.captured_at is not None or row.file_digest is not None
        return diagnoses.find(connection, row.device_id, digest=row.digest) if is_identified else None
    earlier = diagnoses.find(connection, row.device_id, event_id=row.event_id)
    if earlier and earlier.digest != row.digest:
        raise Conflict(f"capture {earlier.id} has this event_id, but other content", "event_id")
    return earlier


def _same_file(connection: sa.Connection, row: DiagnosisRow) -> list[Finding]:
    other = row.file_digest and diagnoses.find(connection, row.device_id, file_digest=row.file_digest, voided_at=None)
    return [finding("same_file_before", id=other.id)] if other else []


def _against_repair(connection: sa.Connection, device: Device, row: DiagnosisRow) -> list[Finding]:
    repaired_at = device.module_since
    if row.status != "failed" or repaired_at is None:
        return []
    if not diagnoses.counts_after(connection, row, repaired_at):
        return [finding("before_repair", repaired_at=iso(repaired_at))]
    return [finding("clock_in_doubt", repaired_at=iso(repaired_at))] * (row.placed_at < repaired_at <= row.latest_at)


def list_diagnoses(context: Context, who: Principal, device_id: str, query: ListQuery) -> Page[StoredDiagnosis]:
    with context.database.read() as connection:
        read_device(connection, who, device_id, "inverter")
        before = read_cursor(query.cursor)
        rows = diagnoses.newest(connection, device_id, query.limit + 1, before, voided_too=True, span=query.span)
    return page_of(rows, query.limit, lambda row: (row.placed_at, row.id), stored_view)


def require_diagnosis(connection: sa.Connection, device_id: str, capture_id: str) -> DiagnosisRow:
    row = diagnoses.find(connection, device_id, id=capture_id)
    if row is None:
        raise NotFound(f"{device_id} has no such capture", "capture_id")
    return row


def get_capture(
    context: Context, who: Principal, device_id: str, capture_id: str
) -> tuple[StoredDiagnosis, Capture | None]:
    """Return a diagnosis and its capture, which is None once the samples have been pruned."""
    with context.database.read() as connection:
        read_device(connection, who, device_id, "inverter")
        row = require_diagnosis(connection, device_id, capture_id)
        return stored_view(row), diagnoses.capture(connection, device_id, capture_id)


def prune_captures(context: Context) -> None:
    days = context.settings.keep_waveforms_days
    while days:
        with context.database.write() as connection:
            if diagnoses.prune_captures(connection, now() - int(days * DAY), _PRUNE_CHUNK) < _PRUNE_CHUNK:
                return

"""People's corrections of a diagnosis."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.schemas.waveforms import StoredDiagnosis
from app.services.access.principals import Principal, lock_device
from app.services.context import Context
from app.services.events import Journal, filled
from app.services.inverters.captures import require_diagnosis
from app.services.inverters.views import derive_status, effective_view, stored_view
from app.services.state.updating import record_correction
from app.storage import diagnoses
from app.storage.diagnoses import DiagnosisRow
from app.times import now


def set_voided(
    context: Context, who: Principal, device_id: str, capture_id: str, void: bool, reason: str | None = None
) -> StoredDiagnosis:
    with _correcting(context, who, device_id, capture_id) as (row, journal):
        if void != (row.voided_at is not None):
            row.voided_at, row.voided_by, row.void_reason = (now(), who.name, reason) if void else (None, None, None)
            values = filled({"capture": row.id, "label": _label(row), "reason": reason})
            journal.add("diagnosis.voided" if void else "diagnosis.restored", device_id, after=values)
    return stored_view(row)


def set_label(context: Context, who: Principal, device_id: str, capture_id: str, label: str | None) -> StoredDiagnosis:
    """Set a capture's true label. With None, the model's answer counts again."""
    with _correcting(context, who, device_id, capture_id) as (row, journal):
        if label != row.label:
            before = _label(row)
            row.label, row.labelled_at, row.labelled_by = (label, now(), who.name) if label else (None, None, None)
            kind = "diagnosis.labelled" if label else "diagnosis.unlabelled"
            journal.add(kind, device_id, {"label": before}, {"capture": row.id, "label": _label(row)})
    return stored_view(row)


def _label(row: DiagnosisRow) -> str:
    view = effective_view(row)
    return row.label or view["label"] or view["outcome"]


@contextmanager
def _correcting(
    context: Context, who: Principal, device_id: str, capture_id: str
) -> Iterator[tuple[DiagnosisRow, Journal]]:
    with context.database.write() as connection, Journal(connection, who) as journal:
        device = lock_device(connection, who, device_id, "inverter")
        row = require_diagnosis(connection, device_id, capture_id)
        yield row, journal
        derive_status(row)
        diagnoses.save(connection, row)
        record_correction(connection, context, [device])

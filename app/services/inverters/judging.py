"""An inverter's status and alert, from its captures since the last repair. Callers hold the device's lock."""

import orjson
import sqlalchemy as sa

from app.findings import Finding, Status, finding
from app.services.alerts.repository import AlertRepository
from app.services.alerts.rules import FAILED, Observation, standing_after
from app.services.alerts.silence import silent_hours
from app.services.context import Context
from app.services.inverters.views import effective_view, with_findings
from app.storage import devices, diagnoses, repairs
from app.storage.devices import Device, urgency_of
from app.storage.diagnoses import DiagnosisRow
from app.times import DAY, SECOND, iso

_RULES_VERSION = 2
_UNSEEN_AFTER = 7 * DAY  # captures that decide nothing for this long leave the inverter unwatched


def judge_name(context: Context) -> str:
    return f"{_RULES_VERSION}/{context.settings.inverter_silent_after_hours:g}"


def judge(
    connection: sa.Connection, context: Context, device: Device, because: str, book: AlertRepository | None = None
) -> None:
    """A switch can fail now and then before it fails for good, so only a repair ends a fault. Saves all."""
    device.module_since = max((each.done_at for each in repairs.of_device(connection, device.id)), default=None)
    shown, notes = _shown(connection, context, device)
    device.latest = orjson.dumps(with_findings(effective_view(shown), first=notes)) if shown else None
    device.status = (shown.status if shown else None) or "unknown"
    device.urgency, device.judged_by = urgency_of(device.status), judge_name(context)
    devices.save_state(connection, [device])
    faults = diagnoses.first_faults(connection, device.id, device.module_since) if device.status == "failed" else []
    book = book or AlertRepository(connection, [device.id])
    book.settle(device, "fault", standing_after(map(_observation, faults)), because)
    book.save()


def _shown(connection: sa.Connection, context: Context, device: Device) -> tuple[DiagnosisRow | None, list[Finding]]:
    def newest(*statuses: Status) -> DiagnosisRow | None:
        rows = diagnoses.newest(connection, device.id, 1, since=device.module_since, statuses=statuses)
        return rows[0] if rows else None

    last, deciding = newest(), newest("failed", "watch", "ok")
    if fault := newest("failed"):
        return fault, [finding("fault_stands")] * (deciding != fault)
    allowed = min(_UNSEEN_AFTER, silent_hours(context, device) * 3600 * SECOND or _UNSEEN_AFTER)
    if last and deciding and deciding.status == "ok" and last.placed_at - deciding.placed_at > allowed:
        return last, [finding("not_watched", since=iso(deciding.placed_at))]
    return deciding or last, []


def _observation(row: DiagnosisRow) -> Observation:
    view = effective_view(row)
    labels = [view["label"]] if view["label"] else [each["label"] for each in view["candidates"]]
    told = finding("open_switch", labels=labels, caveat=next(iter(view["findings"]), None))
    return Observation(row.received_at, FAILED, FAILED, told, dict.fromkeys(view["open_switches"], told), view["model"])

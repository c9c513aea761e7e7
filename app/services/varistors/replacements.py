"""A new module in a varistor's position, and a repair of an inverter."""

from datetime import datetime

import sqlalchemy as sa

from app.errors import Conflict, Invalid, NotFound
from app.schemas.devices import RepairIn, RepairView, ReplacementIn, ReplacementView
from app.services.access.principals import Principal, lock_device, read_device
from app.services.alerts.book import AlertBook
from app.services.context import Context
from app.services.ids import new_id
from app.services.inverters.captures import follow_diagnoses
from app.services.varistors.judging import judge, rebuilt_summary
from app.storage import devices, diagnoses, readings, work
from app.storage.devices import Device
from app.storage.work import Work
from app.times import DAY, SECOND, iso, now, to_micros
from app.varistor.reading import is_trusted

_CLOCK_SLACK = 300 * SECOND


def record_replacement(
    context: Context, who: Principal, device_id: str, given: ReplacementIn
) -> tuple[bool, ReplacementView]:
    """Returns whether it is new."""
    with context.database.write() as connection:
        device = lock_device(connection, who, device_id, "varistor")
        is_new, done = _record(connection, who, device, given, given.replaced_at, "replaced_at")
        if is_new:
            follow_replacements(connection, context, device)
        return is_new, _replacement_view(done, work.module_at(work.times(connection, device_id), done.done_at))


def undo_replacement(context: Context, who: Principal, device_id: str, replacement_id: str) -> None:
    with context.database.write() as connection:
        device = lock_device(connection, who, device_id, "varistor")
        if not work.undo(connection, device_id, replacement_id, who.name, now()):
            raise NotFound(f"{device_id} has no such replacement", "replacement_id")
        follow_replacements(connection, context, device)


def list_replacements(context: Context, who: Principal, device_id: str) -> list[ReplacementView]:
    with context.database.read() as connection:
        read_device(connection, who, device_id, "varistor")
        return [
            _replacement_view(done, module)
            for module, done in enumerate(work.of_device(connection, device_id), start=2)
        ]


def follow_replacements(connection: sa.Connection, context: Context, device: Device) -> None:
    times, before = work.times(connection, device.id), device.module_since
    device.module, device.module_since = len(times) + 1, times[-1] if times else None
    if device.module_since != before:
        book = AlertBook(connection, [device.id])
        if (device.module_since or 0) > (before or 0):
            book.close(device, "life", "the module was replaced")
        judge(connection, context, [(device, rebuilt_summary(connection, device))], book, "correction")
        book.save()
    devices.save_state(connection, [device])


def record_repair(context: Context, who: Principal, device_id: str, given: RepairIn) -> tuple[bool, RepairView]:
    with context.database.write() as connection:
        device = lock_device(connection, who, device_id, "inverter")
        is_new, done = _record(connection, who, device, given, given.repaired_at, "repaired_at")
        if is_new and done.done_at > (device.module_since or 0):
            device.module_since = done.done_at
            book = AlertBook(connection, [device.id])
            if not diagnoses.newest(connection, device_id, 1, since=done.done_at, statuses=["failed"]):
                book.close(device, "fault", "a repair was recorded")
            follow_diagnoses(connection, context, device, book)
        return is_new, _repair_view(done)


def list_repairs(context: Context, who: Principal, device_id: str) -> list[RepairView]:
    with context.database.read() as connection:
        read_device(connection, who, device_id, "inverter")
        return [_repair_view(done) for done in work.of_device(connection, device_id)]


def _record(
    connection: sa.Connection,
    who: Principal,
    device: Device,
    given: ReplacementIn | RepairIn,
    stated: datetime | None,
    field: str,
) -> tuple[bool, Work]:
    moment, earlier = now(), work.of_device(connection, device.id)
    # Whatever the replicas' clocks say, work done "now" comes after all that was heard so far.
    present = max(moment, (device.last_seen_at or 0) + 1, (device.module_since or 0) + 1)
    stated_at = to_micros(stated) if stated else None
    if stated_at is not None and not (is_trusted(stated_at, moment) and stated_at <= moment + _CLOCK_SLACK):
        raise Invalid(f"must lie between the year 2000 and now, which is {iso(moment)[:16]} in UTC", field)
    key = given.event_id or (iso(stated_at) if stated_at else None)
    for done in earlier:
        if key and key == done.retry_key and stated_at and abs(stated_at - done.done_at) > _CLOCK_SLACK:
            raise Conflict(f"this event_id was recorded for {iso(done.done_at)}", "event_id")
        if (key and key == done.retry_key) or stated_at == done.done_at:
            return False, done
    if key is None and earlier and _is_retry(connection, device, earlier[-1], moment):
        return False, earlier[-1]
    done = Work(device.id, new_id(), min(stated_at or present, present), moment, who.name, key, given.note)
    work.insert(connection, done)
    return True, done


def _is_retry(connection: sa.Connection, device: Device, last: Work, moment: int) -> bool:
    """With no time or event_id, a second record within a day and with nothing heard between is the same work."""
    if moment - last.done_at > DAY:
        return False
    if device.kind == "inverter":
        return not diagnoses.newest(connection, device.id, 1, since=last.done_at)
    return not readings.of_device(connection, device.id, last.done_at)


def _replacement_view(done: Work, module: int) -> ReplacementView:
    return {
        "id": done.id,
        "replaced_at": iso(done.done_at),
        "module": module,
        "recorded_by": done.recorded_by,
        "note": done.note,
    }


def _repair_view(done: Work) -> RepairView:
    return {"id": done.id, "repaired_at": iso(done.done_at), "recorded_by": done.recorded_by, "note": done.note}

"""Rename a device, merge two that are one position, and part them again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from app.errors import Conflict, Invalid, NotFound
from app.schemas.devices import DeviceView, MergedDevice, MergeView
from app.schemas.modules import PART_FIELDS
from app.services.access.principals import Principal, lock_device, read_device, require_kind
from app.services.alerts.repository import drop_others_handlings, keep_unhandled
from app.services.context import Context
from app.services.events import Journal, filled
from app.services.fleet.devices import device_views
from app.services.fleet.editing import edited, own_values, save_edits, undone
from app.services.fleet.retiring import close_alerts
from app.services.ids import new_id
from app.services.offload import MANY_READINGS, count_readings
from app.services.state.updating import record_correction
from app.services.varistors.modules import follow_modules
from app.storage import alerts, device_records, devices, diagnoses, modules, readings, repairs
from app.storage.device_records import Merge
from app.storage.devices import Device
from app.storage.drafts import Ids, write_long
from app.storage.modules import Module
from app.storage.readings import StoredReading
from app.storage.repairs import Repair
from app.times import DAY, iso, now
from app.varistor.identity import Ledger, contradicts, repeats

Result = TypeVar("Result")


def merge(context: Context, who: Principal, device_id: str, into: str) -> MergedDevice:
    """To an id that is not in use it is a rename, which has no `merge_id`."""
    for each in (device_id, into):
        who.require_device(each)
    if into == device_id:
        raise Invalid("is the device itself", "into")
    ids = [device_id, into]
    return _write(context, ids, lambda _: ids, partial(_merge_or_rename, context, who, device_id, into))


def _write(context: Context, ids: Sequence[str], touched: Ids, work: Callable[[sa.Connection], Result]) -> Result:
    if count_readings(context, ids) > MANY_READINGS:
        return write_long(context.database, touched, work, with_history=True)
    with context.database.write() as connection:
        return work(connection)


def _merge_or_rename(
    context: Context, who: Principal, device_id: str, into: str, connection: sa.Connection
) -> MergedDevice:
    with Journal(connection, who) as journal:
        locked, is_free = _lock_with_claim(connection, device_id, into)
        source = require_kind(locked.get(device_id), device_id, None)
        if is_free:
            journal.add("device.renamed", into, {"id": device_id}, {"id": into})
            device_records.rename(connection, device_id, into)
            devices.save_details(connection, [replace(source, id=into)])  # so that it is found by its new id
            return {**device_views(connection, context, [replace(source, id=into)])[0], "merge_id": None}
        target = locked[into]
        if target.kind != source.kind or target.retired_at:
            raise Conflict(
                f"{into} is {'retired: restore it first' if target.retired_at else 'of another kind'}", "into"
            )
        done, target = _merge(connection, context, journal, source, target)
        return {**device_views(connection, context, [target])[0], "merge_id": done.id}


def _lock_with_claim(connection: sa.Connection, held: str, wanted: str) -> tuple[dict[str, Device], bool]:
    """Also says whether `wanted` is free. The row put in and taken out makes anyone who creates it meanwhile wait."""
    is_free = bool(devices.create_missing(connection, [Device(wanted, "varistor")]))
    locked = devices.lock(connection, [held, wanted])
    if is_free:
        device_records.remove(connection, [wanted])
    return locked, is_free


def _merge(
    connection: sa.Connection, context: Context, journal: Journal, source: Device, target: Device
) -> tuple[Merge, Device]:
    open_alerts = list(alerts.open_of(connection, [source.id, target.id]).values())
    close_alerts(connection, [source], f"the device was merged into {target.id}")
    ids = {table: device_records.ids_in(connection, table, source.id) for table in ("alerts", "events")}
    ids |= _work_to_move(connection, source, target)
    ids["diagnoses"] = ids["captures"] = _captures_to_move(connection, source, target)
    device_records.move_by_ids(connection, ids, source.id, target.id)
    offset, seen_before = target.last_reading_id, target.last_seen_at
    device_records.move_readings(
        connection, _readings_to_move(connection, source, target), source.id, target.id, offset
    )
    target.last_reading_id += source.last_reading_id
    target.highest_count = max(target.highest_count, source.highest_count)
    target.last_seen_at = max(filter(None, (target.last_seen_at, source.last_seen_at)), default=None)

    known = filled(own_values(target))
    lacking = {name: value for name, value in filled(own_values(source)).items() if name not in known}
    if ids["modules"] or target.module > 1:  # each module has its own
        lacking = {name: value for name, value in lacking.items() if name not in ("installed_at", *PART_FIELDS)}
    done = Merge(new_id(), source.id, offset, source.last_reading_id, ids, lacking, [seen_before, target.last_seen_at])
    journal.add("device.merged", target.id, {"id": source.id}, {"id": target.id, "merge": done.id})
    device_records.add_merge(connection, target.id, done)
    devices.save_details(connection, [replace(source, retired_at=source.retired_at or now(), merged_into=target.id)])
    device_records.rename(connection, source.id, done.hidden_id)
    target = _settle(connection, context, journal, target, lacking)
    keep_unhandled(connection, target.id, open_alerts, journal.who.name)
    return done, target


def _work_to_move(connection: sa.Connection, source: Device, target: Device) -> dict[str, list[str]]:
    """Work that both have within a day was recorded twice."""

    def only_first(own: Sequence[Module | Repair], others: Sequence[Module | Repair]) -> list[str]:
        return [row.id for row in own if all(abs(row.done_at - each.done_at) > DAY for each in others)]

    return {
        "modules": only_first(*(modules.of_device(connection, each.id)[1:] for each in (source, target))),
        "repairs": only_first(*(repairs.of_device(connection, each.id) for each in (source, target))),
    }


def _captures_to_move(connection: sa.Connection, source: Device, target: Device) -> list[str]:
    theirs = diagnoses.identities(connection, target.id)
    digests, by_event = (
        {each.digest for each in theirs},
        {each.event_id: each.digest for each in theirs if each.event_id},
    )
    own = diagnoses.identities(connection, source.id)
    if clash := next((each for each in own if by_event.get(each.event_id, each.digest) != each.digest), None):
        raise Conflict(f"both devices have a capture with the event_id {clash.event_id}, but they differ", "into")
    return [
        each.id
        for each in own
        if each.digest not in digests or not (each.event_id or each.captured_at or each.file_digest)
    ]


def _readings_to_move(connection: sa.Connection, source: Device, target: Device) -> list[int]:
    """Those that the target has already stay behind."""
    times = modules.replacement_times(modules.of_device(connection, target.id))
    ledger: Ledger[StoredReading] = Ledger()
    for each in readings.of_device(connection, target.id):
        ledger.recall(each, each.reading, modules.number_at(times, each.placed_at))
    moving = []
    for each in readings.of_device(connection, source.id):
        module = modules.number_at(times, each.placed_at)
        if any(repeats(each.reading, twin.reading) for twin in ledger.alike(each.reading, module)):
            continue
        rivals = (twin for twin in ledger.twins(each.reading, module) if contradicts(each.reading, twin.reading))
        if each.reading.time_trusted and not each.voided_at and any(not twin.voided_at for twin in rivals):
            raise Conflict(
                f"both devices have a reading of {iso(each.reading.known_at)} with the same count, but other values: "
                "if they really are one position, void the wrong one first",
                "into",
            )
        moving.append(each.id)
    return moving


def _settle(
    connection: sa.Connection, context: Context, journal: Journal, device: Device, values: dict[str, object]
) -> Device:
    if device.kind == "varistor":
        follow_modules(connection, context, [device])
    record_correction(connection, context, [device], history_changed=True)
    after = edited(connection, context, device, values)
    save_edits(connection, context, journal, [(device, after)])
    return after


def list_merges(context: Context, who: Principal, device_id: str) -> list[MergeView]:
    with context.database.read() as connection:
        read_device(connection, who, device_id)
        found = device_records.merges_into(connection, device_id)
    return [{"id": each.id, "source_id": each.source_id} for each in found if who.covers(each.source_id)]


def undo_merge(context: Context, who: Principal, device_id: str, merge_id: str) -> DeviceView:
    """Returns the device that comes back. What was posted since the merge stays with the one that took it."""

    def touched(connection: sa.Connection) -> list[str]:
        done = [each for each in device_records.merges_into(connection, device_id) if each.id == merge_id]
        return [device_id, *(key for each in done for key in (each.hidden_id, each.source_id))]

    return _write(context, [device_id], touched, partial(_part_again, context, who, device_id, merge_id))


def _part_again(
    context: Context, who: Principal, device_id: str, merge_id: str, connection: sa.Connection
) -> DeviceView:
    with Journal(connection, who) as journal:
        target = lock_device(connection, who, device_id)
        done = next((each for each in device_records.merges_into(connection, device_id) if each.id == merge_id), None)
        if done is None or not who.covers(done.source_id):
            raise NotFound(f"{device_id} has no such merge", "merge_id")
        locked, is_free = _lock_with_claim(connection, done.hidden_id, done.source_id)
        if not is_free:
            raise Conflict(f"the id {done.source_id} is in use again: rename that device first")
        close_alerts(connection, [target], "a merge was undone")
        device_records.rename(connection, done.hidden_id, done.source_id)
        device_records.move_by_ids(connection, done.ids, device_id, done.source_id)
        moved = range(done.reading_offset + 1, done.reading_offset + done.last_reading_id + 1)
        corrections = sorted(readings.versions_of(connection, device_id, moved).difference(moved))
        device_records.move_readings(connection, moved, device_id, done.source_id, -done.reading_offset)
        device_records.forget_merge(connection, device_id, done)
        source = replace(locked[done.hidden_id], id=done.source_id, retired_at=None, merged_into=None)
        for key in corrections:
            source.last_reading_id += 1
            source.highest_count = max(source.highest_count, target.highest_count)
            device_records.move_readings(connection, [key], device_id, source.id, source.last_reading_id - key)
        devices.save_details(connection, [source])
        if target.last_seen_at == done.last_seen[1]:
            target.last_seen_at = done.last_seen[0]
        for each in (source, target):
            drop_others_handlings(connection, each.id)
            journal.add("device.unmerged", each.id, {"id": device_id}, {"id": source.id, "merge": done.id})
        _settle(connection, context, journal, target, undone(target, dict.fromkeys(done.filled), done.filled))
        return device_views(connection, context, [_settle(connection, context, journal, source, {})])[0]

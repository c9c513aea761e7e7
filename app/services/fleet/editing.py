"""Create and edit devices."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import orjson
import sqlalchemy as sa

from app.errors import Conflict, Invalid
from app.schemas.base import Kind
from app.schemas.devices import DETAILS, LIMITS, DeviceIn, DeviceView
from app.schemas.modules import PART_FIELDS
from app.services.access.principals import Principal
from app.services.alerts.views import alert_view, place_of
from app.services.context import Context
from app.services.events import Journal, Values, difference, filled
from app.services.fleet.devices import device_views
from app.services.notify.outbox import announce_moves
from app.services.state.updating import record_correction
from app.services.varistors.modules import write_through
from app.services.varistors.policy import limits_in_force, require_in_order
from app.services.work import tidy
from app.storage import alerts, device_records, devices
from app.storage.devices import Device
from app.times import DAY, iso_or_none, now, to_micros

_OF_MODULES = {"kind", "installed_at", *PART_FIELDS}
_JUDGED_BY = {"kind", "part_number", "batch", "site", "installed_at", "silent_after_hours", *LIMITS}


def put_device(
    context: Context, who: Principal, device_id: str, given: DeviceIn, only_new: bool = False
) -> tuple[bool, DeviceView]:
    """Returns whether the device is new."""
    who.require_device(device_id)
    with context.database.write() as connection, Journal(connection, who) as journal:
        locked, created = lock_or_create(connection, {device_id: given.kind})
        if device_id not in locked:
            raise Invalid("a new device needs it: varistor or inverter", "kind")
        if only_new and not created:
            raise Conflict(
                f"there is a {'retired ' * bool(locked[device_id].retired_at)}device {device_id} already", "device_id"
            )
        after = edited(connection, context, locked[device_id], given.model_dump(exclude_unset=True))
        save_edits(connection, context, journal, [(locked[device_id], after)], created)
        return bool(created), device_views(connection, context, [after])[0]


def lock_or_create(connection: sa.Connection, kinds: Mapping[str, Kind | None]) -> tuple[dict[str, Device], set[str]]:
    moment = now()
    created = devices.create_missing(
        connection, [Device(key, kind, created_at=moment) for key, kind in kinds.items() if kind]
    )
    return devices.lock(connection, kinds), created


def own_values(device: Device) -> Values:
    """All that people can set, as `edited` takes it."""
    values = {name: getattr(device, name) for name in ("kind", *DETAILS, "silent_after_hours")}
    return values | {"installed_at": iso_or_none(device.installed_at)} | dict(orjson.loads(device.limits or "{}"))


def edited(connection: sa.Connection, context: Context, device: Device, values: Mapping[str, Any]) -> Device:
    """A copy of the device with these values. None clears one."""
    result, own = replace(device, kind=values.get("kind") or device.kind), orjson.loads(device.limits or "{}")
    if result.kind != device.kind:
        if device_records.with_history(connection, [device.id]):
            raise Conflict(
                f"{device.id} has a history, so its kind cannot change",
                "kind",
            )
        own, result.latest, result.summary = {}, None, None
    own = filled(own | {name: values[name] for name in LIMITS if name in values})
    if own and result.kind != "varistor":
        raise Invalid("only a varistor has this limit", next(iter(own)))
    result.limits = orjson.dumps(own, option=orjson.OPT_SORT_KEYS).decode() if own else None
    for name in DETAILS:
        if name in values:
            setattr(result, name, None if values[name] is None else tidy(str(values[name])))
    if "installed_at" in values:
        result.installed_at = _installation(values["installed_at"])
    result.silent_after_hours = values.get("silent_after_hours", device.silent_after_hours)
    if own:
        require_in_order(*limits_in_force(connection, context, [result]))
    return result


def _installation(value: datetime | str | None) -> int | None:
    if value is None:
        return None
    time = to_micros(datetime.fromisoformat(value) if isinstance(value, str) else value)
    if not DAY < time <= now() + DAY:
        raise Invalid("must lie between 1970 and now", "installed_at")
    return time


def undone(device: Device, before: Mapping[str, Any], after: Mapping[str, Any]) -> Values:
    """The values that take an edit back, but for those that somebody has changed again."""
    present = own_values(device)
    return {name: value for name, value in before.items() if present.get(name) == after[name]}


def save_edits(
    connection: sa.Connection,
    context: Context,
    journal: Journal,
    edits: Sequence[tuple[Device, Device]],
    created: Collection[str] = (),
) -> None:
    """Save each (before, after) with its event, and judge again where the edit may matter."""
    changed: list[tuple[Device, Collection[str]]] = []
    for before, after in edits:
        if after.id in created:
            journal.add("device.created", after.id, after=filled(own_values(after)))
            changed.append((after, ["kind"]))
        elif change := difference(own_values(before), own_values(after)):
            journal.add("device.edited", after.id, *change)
            changed.append((after, change[0]))
        if before.kind != after.kind:
            device_records.remove_modules(connection, after.id)
    devices.save_details(connection, [device for device, _ in changed])
    moved = {
        after.id: (before, after) for before, after in edits if before.site != after.site and after.id not in created
    }
    lying = alerts.open_of(connection, list(moved))
    announce_moves(
        connection,
        [(alert_view(each, place_of(moved[key][1])), moved[key][0].site) for (key, _), each in lying.items()],
    )
    write_through(connection, [each for each, names in changed if each.kind == "varistor" and _OF_MODULES & set(names)])
    record_correction(connection, context, [device for device, names in changed if _JUDGED_BY & set(names)])

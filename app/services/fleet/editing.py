"""Create and edit devices."""

from collections.abc import Mapping
from dataclasses import replace

import orjson
import sqlalchemy as sa

from app.errors import Conflict, Invalid
from app.schemas.devices import DETAILS, LIMITS, DeviceIn, DeviceView
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.fleet.devices import device_view
from app.services.varistors.judging import current_summary, limits_of, rejudge
from app.storage import devices
from app.storage.database import chunks
from app.storage.devices import Device
from app.times import now


def put_device(context: Context, who: Principal, device_id: str, given: DeviceIn) -> tuple[bool, DeviceView]:
    """Returns whether the device is new."""
    who.require_device(device_id)
    with context.database.write() as connection:
        locked, created = lock_or_create(connection, {device_id: given})
        before = locked[device_id]
        after = edited(context, before, given)
        save_edits(connection, context, [(before, after)])
    return bool(created), device_view(context, after)


def lock_or_create(connection: sa.Connection, given: Mapping[str, DeviceIn]) -> tuple[dict[str, Device], set[str]]:
    moment = now()
    created = devices.create_missing(
        connection, [Device(key, each.kind, created_at=moment) for key, each in given.items()]
    )
    return devices.lock(connection, given), created


def edited(context: Context, device: Device, given: DeviceIn) -> Device:
    """A copy of the device with the fields that were given."""
    values = given.model_dump(exclude_unset=True)
    if values.get("kind", device.kind) != device.kind:
        raise Conflict(
            f"{device.id} is a{'n' * (device.kind == 'inverter')} {device.kind}, and that cannot change", "kind"
        )
    own = orjson.loads(device.limits or "{}") | {name: values[name] for name in LIMITS if name in values}
    own = {name: value for name, value in own.items() if value is not None}
    if own and device.kind != "varistor":
        raise Invalid("only a varistor has this limit", next(iter(own)))
    result = replace(device, limits=orjson.dumps(own, option=orjson.OPT_SORT_KEYS).decode() if own else None)
    for name in DETAILS:
        if name in values:
            setattr(result, name, None if values[name] is None else str(values[name]).strip() or None)
    result.silent_after_hours = values.get("silent_after_hours", device.silent_after_hours)
    limits = limits_of(context.settings.limits, result.limits)
    if limits.alpha_new is not None and limits.alpha_new <= limits.alpha_end_of_life:
        raise Invalid(f"must be above alpha_end_of_life, which is {limits.alpha_end_of_life:g}", "alpha_new")
    return result


def save_edits(connection: sa.Connection, context: Context, edits: list[tuple[Device, Device]]) -> None:
    """Save each (before, after), and forecast again where the limits or the part number's model may have changed."""
    devices.save_details(connection, [after for before, after in edits if after != before])
    affected = [
        after
        for before, after in edits
        if after.kind == "varistor"
        and (after.latest is None or (after.limits, after.part_number) != (before.limits, before.part_number))
    ]
    for some in chunks(affected):
        rejudge(connection, context, [(device, current_summary(connection, device)) for device in some], "correction")

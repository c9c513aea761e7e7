"""A varistor's readings: listed, voided and exported."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import orjson

from app.errors import Invalid, NotFound
from app.schemas.base import Page
from app.schemas.devices import DeviceFilter
from app.schemas.readings import ReadingView
from app.services.access.principals import Principal, lock_device, read_device
from app.services.context import Context
from app.services.fleet.devices import condition_for
from app.services.paging import page_of, read_cursor
from app.services.varistors.judging import rebuilt_summary, rejudge
from app.storage import devices, readings, work
from app.storage.database import chunks
from app.storage.readings import StoredReading
from app.times import iso, iso_or_none, now
from app.varistor.ordering import order_readings

_HISTORY_COLUMNS = (
    *("device_id", "module", "surge_count", "counter_epoch", "measured_at", "alpha", "u_1ma_v", "leakage_ua"),
    *("peak_current_ka", "temperature_c", "disconnected", "sweep", "batch"),
)
Listed = tuple[int, int, StoredReading]  # module, position, reading


def reading_view(stored: StoredReading, module: int) -> ReadingView:
    reading = stored.reading
    return {
        "id": stored.id,
        "module": module,
        "surge_count": reading.surge_count,
        "counter_epoch": reading.counter_epoch,
        "measured_at": iso_or_none(reading.measured_at),
        "time_trusted": reading.time_trusted,
        "received_at": iso(reading.received_at),
        "alpha": reading.alpha,
        "u_1ma_v": reading.u_1ma_v,
        "u_0_1ma_v": stored.u_0_1ma_v,
        "constant_c": stored.constant_c,
        "leakage_ua": reading.leakage_ua,
        "peak_current_ka": reading.peak_current_ka,
        "temperature_c": reading.temperature_c,
        "disconnected": reading.disconnected,
        "sweep_state": reading.sweep_state,
        "sweep": stored.sweep,
        "voided": None
        if stored.voided_at is None
        else {"at": iso(stored.voided_at), "by": stored.voided_by or "", "reason": stored.void_reason},
    }


def in_surge_order(stored: Sequence[StoredReading], replacements: Sequence[int]) -> list[Listed]:
    """Module by module. A voided reading is shown beside the one nearest its count, and moves no other."""
    modules = defaultdict(list)
    for each in stored:
        modules[work.module_at(replacements, each.placed_at)].append(each)
    listed = []
    for module, members in sorted(modules.items()):
        valid = [each for each in members if each.voided_at is None]
        ordering = order_readings([each.reading for each in valid])
        placed = [
            (position, valid[index]) for index, position in zip(ordering.indices, ordering.positions, strict=True)
        ]
        voided = [(_position_among(each, placed), each) for each in members if each.voided_at is not None]
        listed += [(module, position, each) for position, each in sorted(placed + voided, key=lambda pair: pair[0])]
    return listed


def _position_among(voided: StoredReading, placed: list[tuple[int, StoredReading]]) -> int:
    count = voided.reading.surge_count
    if not placed:
        return count
    position, nearest = min(
        placed, key=lambda pair: (abs(pair[1].reading.surge_count - count), abs(pair[1].placed_at - voided.placed_at))
    )
    return position + count - nearest.reading.surge_count


def module_readings(
    context: Context, who: Principal, device_id: str, module: int | Literal["all"] | None
) -> list[Listed]:
    """Of the installed module, unless another is asked for."""
    with context.database.read() as connection:
        read_device(connection, who, device_id, "varistor")
        replacements = work.times(connection, device_id)
        wanted = module or len(replacements) + 1
        if wanted != "all" and wanted > len(replacements) + 1:
            raise NotFound(f"{device_id} has had {len(replacements) + 1} module(s)", "module")
        since = replacements[wanted - 2] if wanted != "all" and wanted > 1 else None
        listed = in_surge_order(readings.of_device(connection, device_id, since), replacements)
    return [each for each in listed if wanted in ("all", each[0])]


def with_sweeps(context: Context, device_id: str, listed: Sequence[Listed]) -> None:
    with context.database.read() as connection:
        readings.attach_sweeps(connection, device_id, [stored for _, _, stored in listed])


def list_readings(
    context: Context,
    who: Principal,
    device_id: str,
    module: int | Literal["all"] | None,
    limit: int,
    cursor: str | None,
) -> Page[ReadingView]:
    after = read_cursor(cursor)
    listed = module_readings(context, who, device_id, module)
    if after:
        ids = [stored.id for _, _, stored in listed]
        if after[0] not in ids:
            raise Invalid("the reading it points at is not in this module; start again", "cursor")
        listed = listed[ids.index(after[0]) + 1 :]
    with_sweeps(context, device_id, listed[:limit])
    return page_of(
        listed[: limit + 1], limit, lambda each: (each[2].id, ""), lambda each: reading_view(each[2], each[0])
    )


def set_voided(
    context: Context, who: Principal, device_id: str, reading_id: int, void: bool, reason: str | None
) -> ReadingView:
    with context.database.write() as connection:
        device = lock_device(connection, who, device_id, "varistor")
        stored = readings.get(connection, device_id, reading_id)
        if stored is None:
            raise NotFound(f"{device_id} has no reading {reading_id}", "reading_id")
        if void != (stored.voided_at is not None):
            stored.voided_at, stored.voided_by, stored.void_reason = (
                (now(), who.name, reason) if void else (None, None, None)
            )
            readings.save_void(connection, stored)
            if stored.placed_at >= (device.module_since or 0):
                rejudge(connection, context, [(device, rebuilt_summary(connection, device))], "correction")
        readings.attach_sweeps(connection, device_id, [stored])
        return reading_view(stored, work.module_at(work.times(connection, device_id), stored.placed_at))


def export_history(
    context: Context, who: Principal, wanted: DeviceFilter, device_id: str | None
) -> tuple[list[str], Iterator[list[dict[str, Any]]]]:
    """The columns of a history file, with any limits that devices have of their own, and pages of its rows."""
    with context.database.read() as connection:
        if device_id:
            device = read_device(connection, who, device_id, "varistor")
            own_limits = {device.id: device.limits}
        else:
            own_limits = devices.own_limits(connection, condition_for(context, who, wanted))
    limits = sorted({name for text in set(own_limits.values()) for name in orjson.loads(text or "{}")})
    return [*_HISTORY_COLUMNS, *limits], (_history_page(context, some) for some in chunks(sorted(own_limits), 50))


def _history_page(context: Context, ids: Sequence[str]) -> list[dict[str, Any]]:
    with context.database.read() as connection:
        stored, replacements = readings.of_devices(connection, ids), work.of_devices(connection, ids)
        found = devices.get_many(connection, ids)
        for device_id in ids:  # only where a sweep says more than its alpha
            readings.attach_sweeps(
                connection, device_id, [each for each in stored[device_id] if each.reading.sweep_state != "varistor"]
            )
    rows = []
    for device_id in ids:
        times = [each.done_at for each in replacements[device_id]]
        limits = orjson.loads(found[device_id].limits or "{}")
        for module, _, each in in_surge_order([each for each in stored[device_id] if each.voided_at is None], times):
            batch = found[device_id].batch if module == len(times) + 1 else None
            row = {**reading_view(each, module), **limits, "device_id": device_id, "batch": batch}
            rows.append(row | {"sweep": orjson.dumps(each.sweep).decode(), "alpha": None} if each.sweep else row)
    return rows

"""The fleet as a planner reads it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import orjson
import sqlalchemy as sa

from app.schemas.base import Page
from app.schemas.devices import DeviceFilter, DeviceView
from app.services.access.principals import Principal, read_device
from app.services.context import Context
from app.services.paging import page_of, read_cursor
from app.services.varistors.judging import limits_of
from app.storage import devices
from app.storage.database import chunks
from app.storage.devices import Device
from app.times import SECOND, iso_or_none, now
from app.varistor.forecast import Forecast
from app.varistor.rules import Status

_QUANTILE_COLUMNS = [
    (what, level) for what in ("remaining_surges", "remaining_days") for level in ("p05", "p50", "p95")
]
WORKLIST_COLUMNS = (
    *("device_id", "kind", "site", "cabinet", "slot", "part_number", "status", "alpha", "health"),
    *(f"{what}_{level}" for what, level in _QUANTILE_COLUMNS),
    *("as_of", "diagnosis", "reasons", "last_seen_at", "silent", "model", "trained_on"),
)


def silent_hours(context: Context, device: Device) -> float:
    return context.silent_after_hours[device.kind] if device.silent_after_hours is None else device.silent_after_hours


def is_silent(context: Context, device: Device) -> bool:
    hours = silent_hours(context, device)
    return hours > 0 and (device.last_seen_at or device.created_at) + hours * 3600 * SECOND < now()


def device_view(context: Context, device: Device) -> DeviceView:
    latest = orjson.loads(device.latest) if device.latest else None
    is_varistor = device.kind == "varistor"
    limits = asdict(limits_of(context.settings.limits, device.limits)) if is_varistor else {}
    return {
        "id": device.id,
        "kind": device.kind,
        "site": device.site,
        "cabinet": device.cabinet,
        "slot": device.slot,
        "part_number": device.part_number,
        "batch": device.batch,
        "status": device.status,
        "last_seen_at": iso_or_none(device.last_seen_at),
        "silent": is_silent(context, device),
        "silent_after_hours": silent_hours(context, device),
        "module": device.module if is_varistor else None,
        "alpha_end_of_life": limits.pop("alpha_end_of_life", None),
        "alpha_new": limits.pop("alpha_new", None),
        "u_1ma_new_v": limits.pop("u_1ma_new_v", None),
        "limits": limits or None,
        "forecast": latest if is_varistor else None,
        "diagnosis": None if is_varistor else latest,
    }


def get_device(context: Context, who: Principal, device_id: str) -> DeviceView:
    with context.database.read() as connection:
        return device_view(context, read_device(connection, who, device_id))


def get_forecast(context: Context, who: Principal, device_id: str) -> Forecast:
    with context.database.read() as connection:
        forecast: Forecast = orjson.loads(read_device(connection, who, device_id, "varistor").latest or b"")
    return forecast


def silent_condition(context: Context) -> sa.ColumnElement[bool]:
    return devices.is_silent(now(), context.silent_after_hours)


def condition_for(context: Context, who: Principal, wanted: DeviceFilter) -> sa.ColumnElement[bool]:
    return devices.matching(wanted, who.prefix, silent_condition(context))


def list_devices(
    context: Context, who: Principal, wanted: DeviceFilter, limit: int, cursor: str | None
) -> Page[DeviceView]:
    with context.database.read() as connection:
        found = devices.by_urgency(connection, condition_for(context, who, wanted), read_cursor(cursor), limit + 1)
    return page_of(
        found, limit, lambda device: (device.urgency, device.id), lambda device: device_view(context, device)
    )


def count_by_status(context: Context, who: Principal) -> dict[Status, int]:
    with context.database.read() as connection:
        return devices.count_by_status(connection, who.prefix)


def list_sites(context: Context, who: Principal) -> list[str]:
    with context.database.read() as connection:
        return devices.sites(connection, who.prefix)


def export_worklist(context: Context, who: Principal, wanted: DeviceFilter) -> Iterator[list[dict[str, Any]]]:
    """The devices are fixed first: paging by urgency would skip one that gets worse during the export."""
    with context.database.read() as connection:
        ids = devices.ids_by_urgency(connection, condition_for(context, who, wanted))
    return (_worklist_page(context, some) for some in chunks(ids))


def _worklist_page(context: Context, ids: Sequence[str]) -> list[dict[str, Any]]:
    with context.database.read() as connection:
        found = devices.get_many(connection, ids)
    return [_worklist_row(device_view(context, found[device_id])) for device_id in ids]


def _worklist_row(view: DeviceView) -> dict[str, Any]:
    latest: dict[str, Any] = dict(view["forecast"] or view["diagnosis"] or {})
    model = latest.get("model") or {}
    row = {**latest, **view, "device_id": view["id"], "model": model.get("id"), "trained_on": model.get("trained_on")}
    row |= {f"{what}_{level}": (latest.get(what) or {}).get(level) for what, level in _QUANTILE_COLUMNS}
    return row | {
        "diagnosis": latest.get("label") or latest.get("outcome"),
        "reasons": " / ".join(latest.get("reasons", [])),
    }

"""Bring stored forecasts and statuses up to date with the live bundles, the settings and the rules."""

from collections.abc import Sequence
from dataclasses import asdict

from app.services.access.principals import SERVICE
from app.services.context import Context
from app.services.events import Journal, difference
from app.services.fleet.judging import rejudge
from app.services.inverters import judging as inverters
from app.services.varistors import judging as varistors
from app.storage import devices, events
from app.storage.events import EVERYONE, NO_DEVICE
from app.varistor.reading import Limits

REFRESH_CHUNK = 50  # devices in one transaction, for which posts may have to wait


def stale_devices(context: Context) -> list[str]:
    """Those judged by the rules alone, or by another bundle, other settings or other rules than now."""
    limits = context.settings.limits
    with context.database.read() as connection:
        fleet, by_part_number = context.bundles.live_ids(connection, "life")
        judges = {part: varistors.judge_name(bundle_id, limits) for part, bundle_id in by_part_number.items()}
        stale = devices.ids_not_judged_by(connection, "varistor", varistors.judge_name(fleet, limits), judges)
        return stale + devices.ids_not_judged_by(connection, "inverter", inverters.judge_name(context), {})


def refresh(context: Context, ids: Sequence[str]) -> None:
    with context.database.write() as connection:
        locked = list(devices.lock(connection, ids).values())
        rejudge(connection, context, locked, "a new model or setting puts it clear of the limits")


def record_fleet_limits(context: Context) -> None:
    """Settings are changed outside the service, so their event is written when it first runs with them."""
    with context.database.write() as connection, Journal(connection, SERVICE) as journal:
        known = asdict(Limits())
        for event in reversed(events.newest(connection, 1000, device_id=NO_DEVICE, kind="limits.changed")):
            known |= event.after or {}
        if change := difference(known, asdict(context.settings.limits)):
            journal.add_for_fleet("limits.changed", EVERYONE, *change)

"""Bring stored forecasts and statuses up to date with the live bundles, the settings and the rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

from app.services.access.principals import SERVICE
from app.services.alerts.repository import REJUDGED, RELEARNT
from app.services.background.batch_tasks import AT_ONCE, work_through
from app.services.context import Context
from app.services.events import Journal, difference
from app.services.fleet.judging import rejudge
from app.services.inverters import judging as inverters
from app.services.varistors import judging as varistors
from app.services.varistors.policy import Policy
from app.services.varistors.summaries import stored_summary
from app.storage import devices, events
from app.storage.events import EVERYONE, NO_DEVICE
from app.varistor.reading import Limits


def stale_devices(context: Context) -> list[str]:
    """Those judged by the rules alone, or by another bundle, other settings or other rules than now."""
    with context.database.read() as connection:
        policy = Policy(connection, context)
        judges = {part: policy.judged_by(part) for part in policy.parts_with_bundles}
        stale = devices.ids_not_judged_by(connection, "varistor", policy.judged_by(None), judges)
        return stale + devices.ids_not_judged_by(connection, "inverter", inverters.judge_name(context), {})


def refresh(context: Context, ids: Sequence[str]) -> None:
    with context.database.write() as connection:
        locked = list(devices.lock(connection, ids, wait=False).values())
        rejudge(connection, context, locked, REJUDGED)


def outdated_devices(context: Context) -> list[str]:
    """Those whose forecast is of an earlier day, or of other lessons."""
    with context.database.read() as connection:
        return devices.ids_not_dated_by(connection, Policy(connection, context).dated_by)


def move_on(context: Context, ids: Sequence[str]) -> None:
    with context.database.write() as connection:
        locked, policy = devices.lock(connection, ids, wait=False).values(), Policy(connection, context)
        # One that is stale is left to `refresh`, which settles its alert too.
        current = [
            each for each in locked if each.judged_by == policy.judged_by(each.part_number) and not each.behind_since
        ]
        damaged = {each.id: each for each in current if not stored_summary(each)}
        current = [each for each in current if each.id not in damaged]
        rejudge(connection, context, list(damaged.values()), REJUDGED)
        # What the model said before it had seen this fleet, as during the first import, must leave no alerts behind.
        untaught = [each for each in current if policy.is_first_calibration(each)]
        varistors.move_on(connection, context, [each for each in current if not policy.is_first_calibration(each)])
        rejudge(connection, context, untaught, RELEARNT)


def refresh_all(context: Context, track: Callable[[range, int, str], Iterable[int]] = lambda steps, *_: steps) -> int:
    """Now, what the background jobs do bit by bit. Returns how many devices it took."""
    done = set()
    for find, work in ((stale_devices, refresh), (outdated_devices, move_on)):
        ids = find(context)
        starts = range(0, len(ids), AT_ONCE)
        for start in track(starts, len(starts), "Refreshing forecasts"):
            work_through(work, context, ids[start : start + AT_ONCE])
        done.update(ids)
    return len(done)


def record_fleet_limits(context: Context) -> None:
    """Settings are changed outside the service, so their event is written when it first runs with them."""
    with context.database.write() as connection, Journal(connection, SERVICE) as journal:
        known = asdict(Limits())
        for event in reversed(
            events.newest(connection, events.matching(device_id=NO_DEVICE, kind="limits.changed"), 1000)
        ):
            known |= event.after or {}
        if change := difference(known, asdict(context.settings.limits)):
            journal.add_for_fleet("limits.changed", EVERYONE, *change)

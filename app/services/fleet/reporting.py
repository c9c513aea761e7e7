"""What happened in a period, from the record as it stands now: what was voided or undone never happened."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Any

import sqlalchemy as sa

from app.schemas.alerts import AlertFilter, Severity
from app.schemas.devices import DeviceFilter
from app.schemas.reports import Happening, Report, ReportQuery, SiteFigures, Waiting
from app.services.access.principals import Principal
from app.services.alerts import operator_actions
from app.services.alerts.repository import CORRECTED, REJUDGED, RELEARNT
from app.services.alerts.rules import FAILED
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.services.varistors.readings import in_surge_order
from app.services.varistors.records import module_records
from app.storage import alerts, modules, periods, readings
from app.storage.database import chunks
from app.times import SECOND, iso
from app.varistor.outcomes import failure_found_at
from app.varistor.reading import NO_COUNT
from app.varistor.summary import LONGEST_STEP

_HOUR = 3600 * SECOND


def report(context: Context, who: Principal, query: ReportQuery) -> Report:
    with context.database.read() as connection:
        condition = condition_for(connection, context, who, DeviceFilter(site=query.site), retired_too=True)
        places = periods.places(connection, condition)
        repaired, faults = periods.repairs_of(connection, condition), periods.faults_of(connection, condition)
    found: dict[str, list[Happening]] = {"failures": [], "replacements": [], "repairs": []}

    def note(what: str, time: int, key: str, part_number: str | None = None, reason: str | None = None) -> None:
        if query.holds(time) and (place := places.get(key)):
            found[what].append(_happening(time, place, part_number, reason))

    for records in module_records(context, condition & periods.may_have_failed_since(query.span[0])):
        for each, following in zip(records, [*records[1:], None], strict=False):
            if found_at := failure_found_at(each):
                note("failures", found_at, each.device_id, each.groups.part_number)
            if each.removed_at and following and following.device_id == each.device_id:
                note("replacements", each.removed_at, each.device_id, each.groups.part_number, each.removal_reason)
    for key, time in repaired:
        note("repairs", time, key)
    for key, time in _first_faults(faults, repaired):
        note("failures", time, key)
    counts = _by_site(places, found, _surges(context, [key for key in places if places[key].kind == "varistor"], query))
    return {
        "total": _figures(None, sum(counts.values(), Counter())),
        "sites": [
            _figures(site, counts[site]) for site in sorted(counts, key=lambda site: site or "") if +counts[site]
        ],
        "failures": sorted(found["failures"], key=lambda each: each["at"]),
        "replacements": sorted(found["replacements"], key=lambda each: each["at"]),
        "repairs": found["repairs"],
        "time_to_acknowledge": _waiting(context, who, query),
    }


def _happening(time: int, place: Any, part_number: str | None, reason: str | None) -> Happening:
    return {
        "at": iso(time),
        "device_id": place.id,
        "kind": place.kind,
        "site": place.site,
        "cabinet": place.cabinet,
        "slot": place.slot,
        "part_number": part_number if place.kind == "varistor" else place.part_number,
        "reason": reason,
    }


def _first_faults(faults: Sequence[Any], repaired: Sequence[Any]) -> list[tuple[str, int]]:
    """An inverter fails once between two repairs, however often the fault is captured."""
    repairs, firsts = defaultdict(list), dict[tuple[str, int], int]()
    for key, time in repaired:
        repairs[key].append(time)
    for key, time in faults:
        firsts.setdefault((key, bisect_right(repairs[key], time)), time)
    return [(key, time) for (key, _), time in firsts.items()]


def _surges(context: Context, ids: list[str], query: ReportQuery) -> Iterator[tuple[str, int]]:
    """A surge counts when the reading that shows it was taken."""
    for some in chunks(ids, 200):
        with context.database.read() as connection:
            steps = periods.counter_steps(connection, some, query.span, LONGEST_STEP)
            counts = {
                key: _in_order(connection, key, query) if is_odd else risen for key, (risen, is_odd) in steps.items()
            }
        yield from counts.items()


def _in_order(connection: sa.Connection, key: str, query: ReportQuery) -> int:
    """Through wraps, resets and new modules. A leap is more likely a slip than surges."""
    stored = [each for each in readings.of_device(connection, key) if each.voided_at is None]
    listed = in_surge_order(stored, modules.replacement_times(modules.of_device(connection, key)))
    total, counted = 0, (each for each in listed if each.stored.reading.surge_count != NO_COUNT)
    for before, after in pairwise(counted):
        old, new = before.stored.reading.surge_count, after.stored.reading.surge_count
        step = after.position - before.position if after.module == before.module else new - old if new >= old else new
        is_dated = after.stored.reading.time_trusted or not after.stored.imported
        total += step * (0 < step <= LONGEST_STEP and is_dated and query.holds(after.stored.placed_at))
    return total


def _by_site(
    places: Mapping[str, Any], found: Mapping[str, list[Happening]], surges: Iterator[tuple[str, int]]
) -> dict[str | None, Counter[str]]:
    counts = defaultdict[str | None, Counter[str]](Counter)
    for place in places.values():
        counts[place.site]["devices"] += place.retired_at is None
    for what, some in found.items():
        for each in some:
            counts[each["site"]][what] += 1
    for key, count in surges:
        counts[places[key].site]["surges"] += count
    return counts


def _figures(site: str | None, counts: Counter[str]) -> SiteFigures:
    return {
        "site": site,
        "devices": counts["devices"],
        "failures": counts["failures"],
        "replacements": counts["replacements"],
        "repairs": counts["repairs"],
        "surges": counts["surges"],
    }


def _waiting(context: Context, who: Principal, query: ReportQuery) -> list[Waiting]:
    """An alert counts once for each severity that it reached, from then until it was next acknowledged or shelved."""
    hours: dict[Severity, list[float]] = {"failed": [], "replace": [], "silent": []}
    unhandled = Counter[tuple[Severity, bool]]()
    with context.database.read() as connection:
        reached = {key: time for key, time in periods.severities_reached(connection).items() if query.holds(time)}
        visible = operator_actions.condition_for(connection, who, AlertFilter(state="all", site=query.site))
        found = {each.alert.id: each.alert for each in alerts.among(connection, [key for key, _ in reached], visible)}
    for (key, severity), time in reached.items():
        alert = found.get(key)
        if alert is None or alert.closed_because in (CORRECTED, REJUDGED, RELEARNT):
            continue
        if severity == "failed" and alert.standing.peak < FAILED:  # what showed the failure was taken back
            continue
        handled = (
            each.at for each in alert.handlings if (each.action == "acknowledge" or each.until) and each.at >= time
        )
        if first := next(handled, None):
            hours[severity].append((first - time) / _HOUR)
        else:
            unhandled[severity, alert.closed_at is not None] += 1
    return [
        {
            "severity": severity,
            "alerts": len(waited) + unhandled[severity, True] + unhandled[severity, False],
            "acknowledged": len(waited),
            "closed_unacknowledged": unhandled[severity, True],
            "still_unacknowledged": unhandled[severity, False],
            "median_hours": round(median(waited), 2) if waited else None,
            "longest_hours": round(max(waited), 2) if waited else None,
        }
        for severity, waited in hours.items()
    ]

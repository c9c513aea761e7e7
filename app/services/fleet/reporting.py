"""What happened in a period, from the record as it stands now: what was voided or undone never happened."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any

from app.schemas.alerts import AlertFilter, Severity
from app.schemas.devices import DeviceFilter
from app.schemas.reports import Happening, Report, ReportQuery, SiteFigures, Waiting
from app.services.access.principals import Principal
from app.services.alerts import operator_actions
from app.services.alerts.repository import CORRECTED, REJUDGED, RELEARNT
from app.services.alerts.rules import FAILED
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.services.outcomes.histories import histories
from app.storage import alerts, devices, periods
from app.times import SECOND, iso, now
from app.varistor.outcomes import failure_found_at
from app.varistor.surge_rates import SurgeTally, tally

_HOUR = 3600 * SECOND
_SIZE_COLUMNS = {
    "surges_of_known_size": "surges",
    "surges_clipped": "clipped",
    "median_size_ka": "median_ka",
    "p90_size_ka": "p90_ka",
    "largest_size_ka": "largest_ka",
}
SITE_COLUMNS = [*(name for name in SiteFigures.__annotations__ if name != "sizes"), *_SIZE_COLUMNS]


def report(context: Context, who: Principal, query: ReportQuery) -> Report:
    first, last = query.span
    with context.database.read() as connection:
        condition = condition_for(
            connection, context, who, DeviceFilter(site=query.site, bench=False), retired_too=True
        )
        places = periods.places(connection, condition)
        troubled = set(devices.ids_where(connection, condition & periods.may_have_failed_since(first)))
        repaired, faults = periods.repairs_of(connection, condition), periods.faults_of(connection, condition)
    found: dict[str, list[Happening]] = {"failures": [], "replacements": [], "repairs": []}

    def note(what: str, time: int, key: str, part_number: str | None = None, reason: str | None = None) -> None:
        if first <= time <= last and (place := places.get(key)):
            found[what].append(_happening(time, place, part_number, reason))

    surges, total, moment = defaultdict[str | None, SurgeTally](SurgeTally), SurgeTally(), now()
    for history in histories(context, condition):
        key = history.device.id
        own = tally(history.outcome.surges, first, last, min(history.device.retired_at or moment, moment))
        surges[history.device.site].add(own)
        total.add(own)
        for each in history.records if key in troubled else ():
            if found_at := failure_found_at(each):
                note("failures", found_at, key, each.groups.part_number)
            if each.removed_at and each is not history.records[-1]:
                note("replacements", each.removed_at, key, each.groups.part_number, each.removal_reason)
    for key, time in repaired:
        note("repairs", time, key)
    for key, time in _first_faults(faults, repaired):
        note("failures", time, key)
    counts = _by_site(places, found)
    return {
        "total": _figures(None, sum(counts.values(), Counter()), total),
        "sites": [
            _figures(site, counts[site], surges[site])
            for site in sorted(counts, key=lambda site: site or "")
            if +counts[site] or surges[site].counted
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


def _by_site(places: Mapping[str, Any], found: Mapping[str, list[Happening]]) -> dict[str | None, Counter[str]]:
    counts = defaultdict[str | None, Counter[str]](Counter)
    for place in places.values():
        counts[place.site]["devices"] += place.retired_at is None
    for what, some in found.items():
        for each in some:
            counts[each["site"]][what] += 1
    return counts


def _figures(site: str | None, counts: Counter[str], surges: SurgeTally) -> SiteFigures:
    rate = surges.per_module_year
    return {
        "site": site,
        "devices": counts["devices"],
        "failures": counts["failures"],
        "replacements": counts["replacements"],
        "repairs": counts["repairs"],
        "surges": surges.counted,
        "module_years": round(surges.module_years, 3),
        "surges_per_module_year": None if rate is None else round(rate, 2),
        "sizes": {
            "surges": len(surges.sizes_ka),
            "clipped": surges.clipped,
            "median_ka": surges.size_quantile(0.5),
            "p90_ka": surges.size_quantile(0.9),
            "largest_ka": surges.size_quantile(1),
        },
    }


def site_rows(found: Report) -> list[dict[str, Any]]:
    """Flatten the sites' figures into SITE_COLUMNS."""
    return [
        {**line, **{column: dict(line["sizes"])[name] for column, name in _SIZE_COLUMNS.items()}}
        for line in found["sites"]
    ]


def _waiting(context: Context, who: Principal, query: ReportQuery) -> list[Waiting]:
    """An alert counts once for each severity that it reached, from then until it was next acknowledged or shelved."""
    hours: dict[Severity, list[float]] = {"failed": [], "replace": [], "silent": []}
    unhandled = Counter[tuple[Severity, bool]]()
    with context.database.read() as connection:
        reached = {key: time for key, time in periods.severities_reached(connection).items() if query.holds(time)}
        visible = operator_actions.condition_for(connection, who, AlertFilter(state="all", site=query.site))
        visible &= alerts.not_of_specimens()
        found = {each.alert.id: each.alert for each in alerts.among(connection, [key for key, _ in reached], visible)}
    for (key, severity), time in reached.items():
        alert = found.get(key)
        if alert is None or alert.closed_because in (CORRECTED, REJUDGED, RELEARNT):
            continue
        if severity == "failed" and alert.standing.peak < FAILED:  # what showed the failure was taken back
            continue
        waits = hours.setdefault(severity, [])  # `test` has a row only in a period with such an alert
        handled = (
            each.at for each in alert.handlings if (each.action == "acknowledge" or each.until) and each.at >= time
        )
        if first := next(handled, None):
            waits.append((first - time) / _HOUR)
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

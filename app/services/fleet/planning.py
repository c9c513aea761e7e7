"""Expected replacements and failures by site and part number."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from app.arrays import Array
from app.schemas.devices import DeviceFilter
from app.schemas.planning import Count, Horizon, Plan, PlanLine
from app.services.access.principals import SERVICE, Principal
from app.services.bundles.catalogue import list_models
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.services.varistors.standards import Standards
from app.storage import devices
from app.varistor.curves import DAYS, chance_by
from app.varistor.field import Case
from app.varistor.outcomes import Groups
from app.varistor.planning import HORIZONS_DAYS, PLAN_DAYS, Counts, plan_counts
from app.varistor.summary import summarise

_Group = tuple[str | None, str | None]
_NO_CURVE = bytes(4 * len(DAYS))


def plan(context: Context, who: Principal, wanted: DeviceFilter) -> Plan:
    with context.database.read() as connection:
        rows = devices.outlooks(connection, condition_for(connection, context, who, wanted))
        standards = Standards(connection, context)
        successors = _successors(context, standards, rows)
        fleet_size = devices.count(
            connection, condition_for(connection, context, SERVICE, DeviceFilter(kind="varistor"))
        )
    curves = np.frombuffer(b"".join(row.curve or _NO_CURVE for row in rows), "<f4").reshape(-1, len(DAYS)).astype(float)
    statuses = np.array([row.status for row in rows], dtype=str)
    has_failed, is_due = statuses == "failed", np.isin(statuses, ("failed", "replace"))

    def line(key: _Group, members: list[int], days: Sequence[int] = HORIZONS_DAYS) -> PlanLine:
        known = standards.lessons.failures * len(members) / max(fleet_size, 1)
        parts, failures = plan_counts(curves[members], successors[members], is_due[members], has_failed[members], known)
        return {
            "site": key[0],
            "part_number": key[1],
            "devices": len(members),
            "due_now": int(is_due[members].sum()),
            "no_estimate": int((~is_due[members] & (curves[members, -1] == 0)).sum()),
            "horizons": [Horizon(days=each, **_count(parts, each), failures=_count(failures, each)) for each in days],
        }

    def lines(group_of: list[_Group]) -> list[PlanLine]:
        members = defaultdict(list)
        for place, key in enumerate(group_of):
            members[key].append(place)
        return [line(key, members[key]) for key in sorted(members, key=lambda key: (key[0] or "", key[1] or ""))]

    total = line((None, None), list(range(len(rows))), PLAN_DAYS.astype(int).tolist())
    live = [model for model in list_models(context, who) if model.live and model.kind != "faults"]
    return {
        "items": lines([(row.site, row.part_number) for row in rows]),
        "by_part_number": lines([(None, row.part_number) for row in rows]),
        "total": {**total, "horizons": [each for each in total["horizons"] if each["days"] in HORIZONS_DAYS]},
        "curve": total["horizons"],
        "failures_learnt_from": standards.lessons.failures,
        "models": [{"id": model.id, "trained_on": model.trained_on} for model in live],
    }


def chances_within(context: Context, ids: Sequence[str], days: int) -> dict[str, float]:
    """What each of these modules adds to the failures of a horizon."""
    with context.database.read() as connection:
        found = devices.get_many(connection, ids)
    curves = {key: np.frombuffer(each.curve, "<f4")[None].astype(float) for key, each in found.items() if each.curve}
    failed = {key: 1.0 for key, each in found.items() if each.status == "failed" and each.kind == "varistor"}
    return {key: float(chance_by(curve, days)[0]) for key, curve in curves.items()} | failed


def _successors(context: Context, standards: Standards, rows: Sequence[Any]) -> Array:
    """For each module, the curve of a new one of its part at its site."""
    new = Case(summarise([], seen_from_new=True), context.settings.limits, standards.moment, standards.moment).seen()
    curves = {
        (site, part): standards.field_model(part).curves([new], [Groups(part, None, site)], standards.lessons)[0]
        for site, part in {(row.site, row.part_number) for row in rows}
    }
    return np.array([curves[row.site, row.part_number] for row in rows]).reshape(-1, len(DAYS))


def _count(counts: Counts, days: int) -> Count:
    expected, low, high = (float(each[np.searchsorted(PLAN_DAYS, days)]) for each in counts)
    return {"expected": round(expected, 1), "low": int(low), "high": int(high)}

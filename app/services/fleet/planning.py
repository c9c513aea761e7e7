"""Expected replacements and failures by site and part number."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.arrays import Array
from app.schemas.devices import DeviceFilter
from app.schemas.planning import Count, Horizon, Plan, PlanLine
from app.services.access.principals import SERVICE, Principal
from app.services.bundles.catalogue import list_models
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.services.offload import REPORTS
from app.services.varistors.policy import Policy, limits_of
from app.storage import devices, events, parts
from app.varistor.case import Case
from app.varistor.curves import DAYS, chance_by
from app.varistor.outcomes import Groups
from app.varistor.planning import HORIZONS_DAYS, PLAN_DAYS, Counts, ModuleGroup, plan_counts
from app.varistor.summary import summarise

_Group = tuple[str | None, str | None]
_NO_CURVE = bytes(4 * len(DAYS))
_MANY_DEVICES, _KEPT_S, _MOST_KEPT = 10_000, 60, 10


class Plans:
    """A cache for large fleets' plans, which take seconds. Each lasts a minute, or until a person changes data."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._kept: dict[Hashable, tuple[float, str | None, Plan]] = {}

    def get(self, who: Principal, wanted: DeviceFilter) -> Plan:
        key, moment = (who.prefix, wanted.model_dump_json()), time.monotonic()
        with self._context.database.read() as connection:
            last_event = events.last_but_alerts(connection)
            made_at, made_after, kept = self._kept.get(key, (0, None, None))
            if kept and moment - made_at < _KEPT_S and made_after == last_event:
                return kept
            size = devices.count(connection, condition_for(connection, self._context, who, wanted))
        if size <= _MANY_DEVICES:
            return plan(self._context, who, wanted)
        made = self._context.in_helper(REPORTS, plan, who, wanted)
        self._kept = dict([*self._kept.items()][-_MOST_KEPT:]) | {key: (moment, last_event, made)}
        return made


def plan(context: Context, who: Principal, wanted: DeviceFilter) -> Plan:
    with context.database.read() as connection:
        rows_of = defaultdict(list)
        for site, part_number, *row in devices.outlooks(connection, condition_for(connection, context, who, wanted)):
            rows_of[site, part_number].append(row)
        policy = Policy(connection, context)
        groups = {
            key: _alike(rows_of[key], curve) for key, curve in _successors(connection, context, policy, rows_of).items()
        }
        fleet_size = devices.count(
            connection, condition_for(connection, context, SERVICE, DeviceFilter(kind="varistor"))
        )

    def line(key: _Group, members: list[ModuleGroup], days: Sequence[int] = HORIZONS_DAYS) -> PlanLine:
        count = sum(len(each.curves) for each in members)
        to_order, failures = plan_counts(members, policy.calibration.failures * count / max(fleet_size, 1))
        return {
            "site": key[0],
            "part_number": key[1],
            "devices": count,
            "due_now": sum(int(each.is_due.sum()) for each in members),
            "no_estimate": sum(int((~each.is_due & (each.curves[:, -1] == 0)).sum()) for each in members),
            "horizons": [
                Horizon(days=each, **ordered, failures=failing)
                for each, ordered, failing in zip(days, _counts(to_order, days), _counts(failures, days), strict=True)
            ],
        }

    def lines(key_of: Callable[[_Group], _Group]) -> list[PlanLine]:
        members = defaultdict(list)
        for key, group in groups.items():
            members[key_of(key)].append(group)
        return [line(key, members[key]) for key in sorted(members, key=lambda key: (key[0] or "", key[1] or ""))]

    total = line((None, None), list(groups.values()), PLAN_DAYS.astype(int).tolist())
    live = [model for model in list_models(context, who) if model.live and model.kind != "faults"]
    return {
        "items": lines(lambda key: key),
        "by_part_number": lines(lambda key: (None, key[1])),
        "total": {**total, "horizons": [each for each in total["horizons"] if each["days"] in HORIZONS_DAYS]},
        "curve": total["horizons"],
        "failures_learnt_from": policy.calibration.failures,
        "module_years_learnt_from": policy.calibration.module_years,
        "models": [{"id": model.id, "trained_on": model.trained_on} for model in live],
    }


def chances_within(context: Context, ids: Sequence[str], days: int) -> dict[str, float]:
    """Return each module's chance of failing within so many days, which is 1 if it has failed."""
    with context.database.read() as connection:
        found = devices.get_many(connection, ids)
    curves = {key: np.frombuffer(each.curve, "<f4")[None].astype(float) for key, each in found.items() if each.curve}
    failed = {key: 1.0 for key, each in found.items() if each.status == "failed" and each.kind == "varistor"}
    return {key: float(chance_by(curve, days)[0]) for key, curve in curves.items()} | failed


def _alike(rows: Sequence[Any], successor: Array) -> ModuleGroup:
    curves = np.frombuffer(b"".join(curve or _NO_CURVE for _, curve in rows), "<f4").reshape(-1, len(DAYS))
    statuses = np.array([status for status, _ in rows])
    return ModuleGroup(curves.astype(float), successor, np.isin(statuses, ("failed", "replace")), statuses == "failed")


def _successors(
    connection: sa.Connection, context: Context, policy: Policy, groups: Collection[_Group]
) -> dict[_Group, Array]:
    """Compute the cumulative hazard of a new module of each part at each site."""
    new = Case(summarise([], seen_from_new=True), context.settings.limits, policy.moment, policy.moment)
    sites_of, found = defaultdict(list), {}
    for site, part in groups:
        sites_of[part].append(site)
    of_parts = parts.limits_of(connection, list(sites_of))
    limits = {part: limits_of(new.limits, of_parts.get(part or ""), None) for part in sites_of}
    for part, sites in sites_of.items():
        cases = [new._replace(limits=limits[part], groups=Groups(part, None, site)) for site in sites]
        curves = policy.field_model(part).curves(cases, policy.calibration)
        found.update({(site, part): curve for site, curve in zip(sites, curves, strict=True)})
    return found


def _counts(counts: Counts, days: Sequence[int]) -> list[Count]:
    rows = np.array(counts).T[np.searchsorted(PLAN_DAYS, days)].tolist()
    return [{"expected": round(expected, 1), "low": int(low), "high": int(high)} for expected, low, high in rows]

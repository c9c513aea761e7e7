"""Expected replacements by site and part number."""

import numpy as np

from app.arrays import Array
from app.schemas.devices import DeviceFilter
from app.schemas.planning import Horizon, Plan, PlanLine
from app.services.access.principals import Principal
from app.services.alerts.silence import silent_condition
from app.services.bundles.catalogue import list_models
from app.services.context import Context
from app.services.fleet.worklist import condition_for
from app.storage import devices
from app.varistor.planning import HORIZONS_DAYS, expected_failures

_Group = tuple[str | None, str | None]


def plan(context: Context, who: Principal, wanted: DeviceFilter) -> Plan:
    """Horizons count from today: a module that has had no surge since its forecast has used none of its life.

    That cannot be said of a silent one, so it has no estimate.
    """
    with context.database.read() as connection:
        rows = devices.outlooks(connection, condition_for(context, who, wanted), silent_condition(context))
    days = np.array([(row.days_p05, row.days_p50, row.days_p95) for row in rows], dtype=float).reshape(-1, 3)
    due = np.array([row.status in ("failed", "replace") for row in rows], dtype=bool)
    estimated = ~due & np.isfinite(days).all(axis=1) & ~np.array([row.silent for row in rows], dtype=bool)

    def lines(group_of: list[_Group], always: _Group | None = None) -> list[PlanLine]:
        keys = sorted({*group_of, *([always] if always else [])}, key=lambda key: (key[0] or "", key[1] or ""))
        numbers = {key: number for number, key in enumerate(keys)}
        return _lines(keys, np.array([numbers[key] for key in group_of], dtype=int), days, due, estimated)

    live = [model for model in list_models(context, who) if model.live and model.kind == "life"]
    return {
        "items": lines([(row.site, row.part_number) for row in rows]),
        "by_part_number": lines([(None, row.part_number) for row in rows]),
        "total": lines([(None, None)] * len(rows), always=(None, None))[0],
        "models": [{"id": model.id, "trained_on": model.trained_on} for model in live],
    }


def _lines(keys: list[_Group], groups: Array, days: Array, due: Array, estimated: Array) -> list[PlanLine]:
    counts, due_now, with_estimate = (
        np.bincount(part, minlength=len(keys)) for part in (groups, groups[due], groups[estimated])
    )
    horizons: list[list[Horizon]] = [[] for _ in keys]
    for horizon in HORIZONS_DAYS:
        totals = due_now + np.array(expected_failures(days[estimated], groups[estimated], len(keys), horizon))
        for line, (mean, low, high) in zip(horizons, totals.T.tolist(), strict=True):
            line.append({"days": horizon, "expected": round(mean, 1), "low": int(low), "high": int(high)})
    return [
        {
            "site": site,
            "part_number": part_number,
            "devices": int(counts[k]),
            "due_now": int(due_now[k]),
            "no_estimate": int(counts[k] - due_now[k] - with_estimate[k]),
            "horizons": horizons[k],
        }
        for k, (site, part_number) in enumerate(keys)
    ]

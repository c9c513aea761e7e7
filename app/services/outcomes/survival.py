"""How the modules of one part have lasted."""

import numpy as np

from app.schemas.parts import BatchView, Bounded, SurvivalPoint, SurvivalView
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.fleet.parts import get_part
from app.services.outcomes.histories import as_of_time, histories
from app.storage import devices, parts, tables
from app.times import DAY, now
from app.varistor.outcomes import is_bench_run, life_of, replacement_log_starts
from app.varistor.survival import Curve, Lives, early_failures, fit_weibull, kaplan_meier

_YEAR = 365.25 * DAY
_FALSE_ALARMS = 0.05  # over all of a part's batches together
_LEAST_FAILURES = 3
_REPLACED = devices.field_devices(None) & (tables.devices.c.module > 1)


def part_survival(context: Context, who: Principal, part_number: str) -> SurvivalView:
    part_number = get_part(context, who, part_number)["part_number"]
    moment, count, failed_before, rows, batch_of = now(), 0, 0, [], []
    logs = replacement_log_starts(
        record
        for history in as_of_time(context, list(histories(context, _REPLACED)), moment)
        for record in history.known_at(moment)
    )
    for history in histories(context, devices.field_devices(who.prefix) & parts.was_fitted(part_number)):
        for record in (each for each in history.records if each.groups.part_number == part_number):
            if is_bench_run(record):
                continue
            count, life, born = count + 1, life_of(record, moment, logs), record.installed_at
            failed_before += life.failed_before
            if born is not None and not life.failed_before:
                entry, end = (max(time - born, 0) / _YEAR for time in (life.entered_at, life.ended_at))
                rows.append((entry, max(end, entry + 1 / 365), life.failed))
                batch_of.append(record.groups.batch or "")
    entries, ends, failed = np.array(rows, dtype=float).reshape(-1, 3).T
    lives = Lives(entries, ends, failed.astype(bool))
    fit = fit_weibull(lives)
    return {
        "part_number": part_number,
        "modules": count,
        "without_age": count - failed_before - len(rows),
        "failed_before_watched": failed_before,
        "failures": int(failed.sum()),
        "observed": _points(kaplan_meier(lives)),
        "weibull": {
            "shape": _bounded(fit.shape, *fit.bounds()[0]),
            "scale_years": _bounded(fit.scale, *fit.bounds()[1]),
        }
        if fit
        else None,
        "fitted": _points(fit.curve(np.linspace(0.02, 1.25, 40) * ends.max())) if fit else [],
        "batches": _batches(lives, batch_of),
    }


def _bounded(value: float, low: float, high: float) -> Bounded:
    return {"value": round(value, 4), "low": round(low, 4), "high": round(high, 4)}


def _points(curve: Curve) -> list[SurvivalPoint]:
    return [{"years": round(age, 4), **_bounded(*values)} for age, *values in np.column_stack(curve).tolist()]


def _batches(lives: Lives, batch_of: list[str]) -> list[BatchView]:
    names, views = sorted(set(batch_of) - {""}), []
    for name in names:
        members = np.array(batch_of) == name
        (expected, chance), failures = early_failures(lives, members), int(lives.failed[members].sum())
        is_early = failures >= _LEAST_FAILURES and chance < _FALSE_ALARMS / len(names)
        views.append(
            BatchView(
                batch=name,
                modules=int(members.sum()),
                failures=failures,
                expected=round(expected, 1),
                fails_early=is_early,
            )
        )
    return views

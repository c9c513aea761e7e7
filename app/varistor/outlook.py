"""A forecast's days and chances: one curve for each module, held in agreement with its surges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.findings import finding
from app.times import DAY, iso
from app.varistor.curves import chance_by, from_quantiles, quantile_days
from app.varistor.days import MIN_SPAN_DAYS, MIN_SURGE_DAYS, days_at_usual_rate, remaining_days, surges_a_day
from app.varistor.field import Case, FieldModel
from app.varistor.forecast import Forecast, finish, forecast_modules
from app.varistor.learning import Lessons
from app.varistor.life import LifeModel
from app.varistor.outcomes import LOST_AFTER

_SLACK = 1.5  # how many times longer than its surges allow a module may be given, and the other way round
_OWN_SLACK = 1.2  # around a life bundle that was trained on the user's own runs
_WEAR = {"alpha_fallen", "u_1ma_drifting", "leakage_doubled", "online_leakage_risen"}
_WEAR |= {"alpha_near_limit", "u_1ma_near_limit", "leakage_over_limit"}


class Models(NamedTuple):
    life: LifeModel
    field: FieldModel
    lessons: Lessons = Lessons()


class Outlook(NamedTuple):
    forecast: Forecast
    curve: Array | None  # see `curves`; None for a module that has failed, or without models


def outlooks(cases: Sequence[Case], models: Models | None) -> list[Outlook]:
    """With one call of each model. Without models, the rules alone judge and every forecast is marked stale."""
    forecasts = forecast_modules([(case.summary, case.limits) for case in cases], models.life if models else None)
    for forecast, case in zip(forecasts, cases, strict=True):
        forecast["as_of"] = iso(max(case.at - case.at % DAY, min(case.summary.last_reading_at, case.at)))
        forecast["basis"] = case.basis
    standing = [place for place, forecast in enumerate(forecasts) if forecast["status"] != "failed"]
    curves = {}
    if models and standing:
        dated = _date([forecasts[place] for place in standing], [cases[place] for place in standing], models)
        curves = dict(zip(standing, dated, strict=True))
    return [Outlook(forecast, curves.get(place)) for place, forecast in enumerate(forecasts)]


def _date(forecasts: Sequence[Forecast], cases: Sequence[Case], models: Models) -> Array:
    curves = models.field.curves([case.seen() for case in cases], [case.groups for case in cases], models.lessons)
    by_surges = {
        place: _days_by_surges(forecast, case)
        for place, (forecast, case) in enumerate(zip(forecasts, cases, strict=True))
        if forecast["remaining_surges"]
    }
    is_own = not models.life.is_shipped
    if by_surges:
        rows, days = list(by_surges), np.array(list(by_surges.values()))
        curves[rows] = np.maximum(curves[rows], from_quantiles(days * (_OWN_SLACK if is_own else _SLACK)))
        if is_own and (timed := [k for k, row in enumerate(rows) if surges_a_day(cases[row].summary)]):
            rows = [rows[k] for k in timed]
            curves[rows] = np.minimum(curves[rows], from_quantiles(days[timed] / _OWN_SLACK))
    quantiles = quantile_days(curves).tolist()
    chances = np.column_stack([chance_by(curves, days) for days in (30, 90, 365)]).clip(1e-4, 0.99).round(4).tolist()
    for place, (forecast, case) in enumerate(zip(forecasts, cases, strict=True)):
        p05, p50, p95 = (max(round(days, 1), 0.1) if days < 10 else round(days) for days in quantiles[place])
        forecast["remaining_days"] = {"p05": p05, "p50": p50, "p95": p95}
        month, quarter, year = chances[place]
        forecast["failure_chance"] = {"days_30": month, "days_90": quarter, "days_365": year}
        forecast["field_model"], forecast["failures_learnt_from"] = models.field.reference, models.lessons.failures
        is_surge_worn = (
            place in by_surges and by_surges[place][0] <= case.limits.replace_days and surges_a_day(case.summary)
        )
        if p05 <= case.limits.replace_days and (is_surge_worn or _shows_wear(forecast, case)):
            forecast["findings"].append(finding("few_days_left", p05=p05, p50=p50))
        elif year >= case.limits.watch_chance and place not in by_surges:
            forecast["findings"].append(finding("likely_to_fail", chance=year))
        if not is_own:
            _hold_surges_to_days(forecast, case, quantiles[place])
        finish(forecast)
    return curves


def _days_by_surges(forecast: Forecast, case: Case) -> tuple[float, float, float]:
    surges = forecast["remaining_surges"] or {"p05": 1, "p50": 1, "p95": 1}
    life = surges["p05"], surges["p50"], surges["p95"]
    if days := remaining_days(case.summary, *life):
        return days
    forecast["findings"].append(finding("no_surge_rate", surge_days=MIN_SURGE_DAYS, span_days=MIN_SPAN_DAYS))
    return days_at_usual_rate(*life)


def _shows_wear(forecast: Forecast, case: Case) -> bool:
    """Measured lately, and on more than one day. Age, count and dose alone send nobody out to replace a module."""
    is_followed = any(
        each.by_day.points > 1 and case.at - each.newest.known_at <= LOST_AFTER
        for name, each in case.summary.indicators.items()
        if name != "temperature_c"
    )
    return is_followed and any(each["code"] in _WEAR for each in forecast["findings"])


def _hold_surges_to_days(forecast: Forecast, case: Case, days: list[float]) -> None:
    """A module that will age out first has no more surges left than will come by then."""
    surges, rate, projection = forecast["remaining_surges"], surges_a_day(case.summary), forecast["projection"]
    if not (surges and rate and projection):
        return
    quiet = max(case.at - case.summary.newest_at, 0) / DAY  # surges count from the last reading
    most = [max(1, round(_SLACK * rate * (each + quiet))) for each in days]
    if most[1] < surges["p50"]:
        p05, p50, p95 = map(min, most, (surges["p05"], surges["p50"], surges["p95"]))
        forecast["remaining_surges"] = {"p05": p05, "p50": p50, "p95": p95}
        *ahead, _ = projection["surges_ahead"]
        projection["surges_ahead"] = [each * p50 / ahead[-1] for each in ahead] + [p95]
        kept = [each for each in forecast["findings"] if each["code"] != "surges_in_doubt"]
        if len(kept) < len(forecast["findings"]):
            kept.append(finding("surges_in_doubt", p05=p05, p50=p50))
        forecast["findings"] = [*kept, finding("ages_out_first")]

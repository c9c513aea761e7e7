"""The whole forecast: the rules and the remaining surges, with the remaining days and chances from the field model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.times import DAY, iso
from app.varistor.calibration import Calibration
from app.varistor.case import Case
from app.varistor.curves import YEAR, chance_by, from_quantiles, if_working, quantile_days
from app.varistor.days import MIN_SPAN_DAYS, MIN_SURGE_DAYS, days_at_usual_rate, remaining_days, surges_a_day
from app.varistor.field import FieldModel
from app.varistor.forecast import Forecast, finish_forecast, start_forecasts
from app.varistor.life import LifeModel

# The shipped life model's surges may exceed those that will come in the remaining days by this factor.
_SLACK = 1.5
# With a life model trained on the user's own runs, the days stay within this factor of those that the surges imply.
_OWN_SLACK = 1.2
_UNSEEN_FAILURE_CHANCE, _WEAK_BATCH_FACTOR = 0.025, 1.8
_FIRST_WEAR = 0.15  # the share of the way to a limit from which wear counts as begun
_TEST_HOLDS_DAYS = 60  # after this long, a test no longer rules out a failure unseen
_WEAR_CODES = {
    *("alpha_fallen", "alpha_near_limit", "u_1ma_drifting", "u_1ma_near_limit"),
    *("leakage_doubled", "leakage_over_limit"),
    *("online_leakage_risen", "online_leakage_near_limit", "online_leakage_over_limit"),
}


class Models(NamedTuple):
    """The two models, and the fleet's calibration of the field model."""

    life: LifeModel
    field: FieldModel
    calibration: Calibration = Calibration()


class Outlook(NamedTuple):
    """A module's forecast, and the cumulative hazard that its days and chances come from."""

    forecast: Forecast
    curve: Array | None  # see `curves`; None for a module that has failed, or without models


def outlooks(cases: Sequence[Case], models: Models | None) -> list[Outlook]:
    """Forecast status, remaining surges, remaining days and chances of failure for many modules at once.

    Without models the rules alone set the status, and every forecast is marked stale.
    """
    forecasts = start_forecasts([(case.summary, case.limits) for case in cases], models.life if models else None)
    for forecast, case in zip(forecasts, cases, strict=True):
        forecast["as_of"] = iso(max(case.at - case.at % DAY, min(case.summary.last_reading_at, case.at)))
        forecast["basis"] = case.basis
    working = [place for place, forecast in enumerate(forecasts) if forecast["status"] != "failed"]
    curves = {}
    if models and working:
        working_curves = _add_days([forecasts[place] for place in working], [cases[place] for place in working], models)
        curves = dict(zip(working, working_curves, strict=True))
    for forecast in forecasts:
        finish_forecast(forecast)
    return [Outlook(forecast, curves.get(place)) for place, forecast in enumerate(forecasts)]


def _add_days(forecasts: Sequence[Forecast], cases: Sequence[Case], models: Models) -> Array:
    """Add the days, the chances and their findings to forecasts of working modules. Return their curves."""
    curves = models.field.curves(cases, models.calibration)
    curves -= curves[:, :1] * np.array([[_ruled_out_by_test(case)] for case in cases])
    if not models.life.is_shipped:
        _hold_to_surges(curves, forecasts, cases, models)
    quantiles = quantile_days(if_working(curves)).tolist()
    spans = (0, 30, 90, YEAR, np.array([case.limits.replace_days for case in cases]))
    chances = np.column_stack([chance_by(curves, days) for days in spans]).clip(1e-4, 0.99).round(4).tolist()
    for forecast, case, days, (unseen, month, quarter, year, soon) in zip(
        forecasts, cases, quantiles, chances, strict=True
    ):
        p05, p50, p95 = (max(round(each, 1), 0.1) if each < 10 else round(each) for each in days)
        forecast["remaining_days"] = {"p05": p05, "p50": p50, "p95": p95}
        forecast["failure_chance"] = {"days_30": month, "days_90": quarter, "days_365": year}
        forecast["failed_unseen_chance"] = unseen
        forecast["field_model"], forecast["failures_learnt_from"] = models.field.reference, models.calibration.failures
        forecast["findings"] += _risk_findings(forecast, case, (p05, p50), unseen, soon, year)
        if (factor := models.calibration.batch_factor(case)) >= _WEAK_BATCH_FACTOR:
            forecast["findings"].append(finding("weak_batch", batch=case.groups.batch, factor=factor))
        if (age := case.age_days // YEAR) > models.field.oldest_years and case.installed_at:
            forecast["outside_training_range"] = True
            forecast["findings"].append(finding("older_than_trained", years=age, oldest=models.field.oldest_years))
        if forecast["remaining_surges"] and surges_a_day(case.summary):
            _note_ageing(forecast, case, days, may_cut_surges=models.life.is_shipped)
    return curves


def _ruled_out_by_test(case: Case) -> float:
    """Return how far the last test rules out a failure unseen: 1 on its day, and 0 after some weeks or a surge."""
    summary = case.summary
    is_hit = summary.surges_seen > summary.surges_at_test or summary.untested_surge
    return 0 if is_hit else max(1 - case.untested_days / _TEST_HOLDS_DAYS, 0)


def _risk_findings(
    forecast: Forecast, case: Case, days: tuple[float, float], unseen: float, soon: float, year: float
) -> list[Finding]:
    """Return the findings that the risk of failure calls for.

    A module needs replacing if it shows wear and is at risk even if it still works. One that may have failed unseen
    needs a test. `days` is (p05, p50), and the others are the chances of having failed by today, within `replace_days`
    and within a year.
    """
    (p05, p50), found = days, []
    if p05 <= case.limits.replace_days and _is_worn(forecast, case, p50):
        found.append(finding("few_days_left", p05=max(round(p05), 1), p50=max(round(p50), 1)))
    if soon >= 0.05 and unseen >= _UNSEEN_FAILURE_CHANCE:
        found.append(finding("may_have_failed", chance=unseen))
    if not found and (soon >= 0.05 or year >= case.limits.watch_chance):
        found.append(finding("likely_to_fail", chance=year))
    return found


def _hold_to_surges(curves: Array, forecasts: Sequence[Forecast], cases: Sequence[Case], models: Models) -> None:
    """Bound the curves, in place, by the days that a life model trained on the user's own runs implies."""
    rows = [row for row, forecast in enumerate(forecasts) if forecast["remaining_surges"]]
    if not rows:
        return
    by_surges = np.array([_days_by_surges(forecasts[row], cases[row]) for row in rows])
    # That model decides how alpha wears with surges, but knows nothing of ageing in time.
    by_ageing = models.field.curves([cases[row] for row in rows], models.calibration, ("alpha", "surge_count", "dose"))
    most = np.maximum(from_quantiles(by_surges / _OWN_SLACK), if_working(by_ageing))
    most[[not surges_a_day(cases[row].summary) for row in rows]] = np.inf
    ahead = np.maximum(if_working(curves[rows]), from_quantiles(by_surges * _OWN_SLACK))
    curves[rows] = curves[rows, :1] + np.minimum(ahead, most)


def _days_by_surges(forecast: Forecast, case: Case) -> tuple[float, float, float]:
    """Convert the remaining surges to days. Without a rate of its own, use the usual one and add a finding."""
    surges = forecast["remaining_surges"]
    assert surges
    life = surges["p05"], surges["p50"], surges["p95"]
    if days := remaining_days(case.summary, *life):
        return days
    forecast["findings"].append(finding("no_surge_rate", surge_days=MIN_SURGE_DAYS, span_days=MIN_SPAN_DAYS))
    return days_at_usual_rate(*life)


def _is_worn(forecast: Forecast, case: Case, p50: float) -> bool:
    """Whether its wear was measured on more than one day, and is plain enough to send somebody out to replace it.

    It is plain if a finding shows it, or if it has begun and the median life ends within `replace_days`. Age, count and
    dose alone never are.
    """
    if not any(case.summary.indicators[name].by_day.points > 1 for name in case.measured):
        return False
    health, drift = forecast["health"], abs(forecast["u_1ma_drift"] or 0) / case.limits.u_1ma_drift_limit
    has_begun = max(0 if health is None else 1 - health, drift) >= _FIRST_WEAR
    is_found = any(each["code"] in _WEAR_CODES for each in forecast["findings"])
    return is_found or (has_begun and p50 <= case.limits.replace_days)


def _note_ageing(forecast: Forecast, case: Case, days: list[float], may_cut_surges: bool) -> None:
    """Add a finding if the module will fail of age before it has had its remaining surges.

    With `may_cut_surges`, also cut those surges to _SLACK times the number that will come in its remaining days, but
    never to `replace_surges` or fewer: those would call for a status that the module does not have.
    """
    surges, rate, projection = forecast["remaining_surges"], surges_a_day(case.summary), forecast["projection"]
    assert surges and rate and projection
    fewest = int(case.limits.replace_surges) + 1
    most = [max(fewest, round(_SLACK * rate * (each + case.quiet_days))) for each in days]  # from the last reading
    if most[1] < surges["p50"]:
        forecast["findings"].append(finding("ages_out_first"))
    if may_cut_surges:
        p05, p50, p95 = map(min, most, (surges["p05"], surges["p50"], surges["p95"]))
        forecast["remaining_surges"] = {"p05": p05, "p50": p50, "p95": p95}
        *ahead, _ = projection["surges_ahead"]
        projection["surges_ahead"] = [each * p50 / ahead[-1] for each in ahead] + [p95]
        for each in forecast["findings"]:
            if each["code"] in ("surges_in_doubt", "few_surges_left"):
                each["values"].update(p05=p05, p50=p50)

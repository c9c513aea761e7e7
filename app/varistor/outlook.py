"""The whole forecast: remaining days and chances from the field model, held in agreement with the remaining surges."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.times import DAY, iso
from app.varistor.calibration import Calibration
from app.varistor.curves import DAYS, chance_by, from_quantiles, hazard_by, quantile_days, widen_for_silence
from app.varistor.days import MIN_SPAN_DAYS, MIN_SURGE_DAYS, days_at_usual_rate, remaining_days, surges_a_day
from app.varistor.field import OLDEST_YEARS, Case, FieldModel
from app.varistor.field_features import YEAR, Evidence, age_days
from app.varistor.forecast import Forecast, finish_forecast, start_forecasts
from app.varistor.life import LifeModel
from app.varistor.wear import WEARING

# With the shipped life model, the days may exceed those that the surges imply by this factor, and the other way round.
_SLACK = 1.5
# With a life model trained on the user's own runs, the days stay within this factor of those that the surges imply.
_OWN_SLACK = 1.2
_UNSEEN_FAILURE_CHANCE, _WEAK_BATCH_FACTOR = 0.025, 1.8
_WEAR_CODES = {"alpha_fallen", "u_1ma_drifting", "leakage_doubled", "online_leakage_risen"}
_WEAR_CODES |= {"alpha_near_limit", "u_1ma_near_limit", "leakage_over_limit"}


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
    by_surges = {
        place: _days_by_surges(forecast, case)
        for place, (forecast, case) in enumerate(zip(forecasts, cases, strict=True))
        if forecast["remaining_surges"]
    }
    curves = _curves(cases, by_surges, models)
    quantiles = quantile_days(curves).tolist()
    chances = np.column_stack([chance_by(curves, days) for days in (30, 90, 365)]).clip(1e-4, 0.99).round(4).tolist()
    # The first interval is mostly the chance that it has failed since it was last heard of.
    unseen = chance_by(curves, DAYS[1]).round(3).tolist()
    spans = DAYS[1] + np.array([case.limits.replace_days for case in cases])
    ahead = (-np.expm1(curves[:, 1] - hazard_by(curves, spans))).tolist()
    for place, (forecast, case) in enumerate(zip(forecasts, cases, strict=True)):
        p05, p50, p95 = (max(round(days, 1), 0.1) if days < 10 else round(days) for days in quantiles[place])
        forecast["remaining_days"] = {"p05": p05, "p50": p50, "p95": p95}
        month, quarter, year = chances[place]
        forecast["failure_chance"] = {"days_30": month, "days_90": quarter, "days_365": year}
        forecast["field_model"], forecast["failures_learnt_from"] = models.field.reference, models.calibration.failures
        has_rate = place in by_surges and surges_a_day(case.summary)
        is_worn = bool(has_rate and by_surges[place][0] <= case.limits.replace_days) or _shows_wear(forecast, case)
        forecast["findings"] += _risk_findings(case, (p05, p50), year, unseen[place], ahead[place], is_worn)
        if (factor := models.calibration.batch_factor(case.groups)) >= _WEAK_BATCH_FACTOR:
            forecast["findings"].append(finding("weak_batch", batch=case.groups.batch, factor=factor))
        if (age := age_days(case.summary, case.installed_at, case.at) // YEAR) > OLDEST_YEARS:
            forecast["outside_training_range"] = True
            forecast["findings"].append(finding("older_than_trained", years=age, oldest=OLDEST_YEARS))
        if has_rate:
            _note_ageing(forecast, case, quantiles[place], may_cut_surges=models.life.is_shipped)
    return curves


def _risk_findings(
    case: Case, days: tuple[float, float], year: float, unseen: float, ahead: float, is_worn: bool
) -> list[Finding]:
    """Return the finding, if any, that the risk of failure calls for.

    A module needs replacing if it shows wear and would be at risk even after passing a test. One that may have failed
    unseen needs that test. `days` is (p05, p50). `year` is the chance of failing within a year, `unseen` that of having
    failed already, and `ahead` that of failing within `replace_days` if it has not.
    """
    (p05, p50), soon = days, case.limits.replace_days
    if p05 <= soon and is_worn and (ahead >= 0.05 or p50 <= soon):
        return [finding("few_days_left", p05=max(round(p05), 1), p50=max(round(p50), 1))]
    if p05 <= soon and unseen >= _UNSEEN_FAILURE_CHANCE:
        return [finding("may_have_failed", chance=unseen)]
    return [finding("likely_to_fail", chance=year)] if p05 <= soon or year >= case.limits.watch_chance else []


def _curves(cases: Sequence[Case], by_surges: dict[int, tuple[float, float, float]], models: Models) -> Array:
    """Compute the field model's curves, bounded by `by_surges`: the days that each row's remaining surges imply."""

    def field_curves(some: Sequence[Case], hidden: Collection[Evidence] = ()) -> Array:
        return models.field.curves(
            [each.seen(hidden) for each in some], [each.groups for each in some], models.calibration
        )

    curves, slack = field_curves(cases), _SLACK if models.life.is_shipped else _OWN_SLACK
    if rows := list(by_surges):
        curves[rows] = np.maximum(curves[rows], from_quantiles(np.array([by_surges[row] for row in rows]) * slack))
    if not models.life.is_shipped and (rows := [row for row in by_surges if surges_a_day(cases[row].summary)]):
        # The user's bundle decides how alpha wears with surges, but knows nothing of ageing in time.
        by_ageing = field_curves([cases[row] for row in rows], ("alpha", "surge_count", "dose"))
        most = np.maximum(from_quantiles(np.array([by_surges[row] for row in rows]) / slack), by_ageing)
        curves[rows] = np.minimum(curves[rows], most)
    return widen_for_silence(curves, np.array([case.quiet_days for case in cases]))


def _days_by_surges(forecast: Forecast, case: Case) -> tuple[float, float, float]:
    """Convert the remaining surges to days. Without a rate of its own, use the usual one and add a finding."""
    surges = forecast["remaining_surges"]
    assert surges
    life = surges["p05"], surges["p50"], surges["p95"]
    if days := remaining_days(case.summary, *life):
        return days
    forecast["findings"].append(finding("no_surge_rate", surge_days=MIN_SURGE_DAYS, span_days=MIN_SPAN_DAYS))
    return days_at_usual_rate(*life)


def _shows_wear(forecast: Forecast, case: Case) -> bool:
    """Whether a finding shows wear, and some indicator of wear was measured on more than one day.

    Age, count and dose alone are no reason to send somebody out to replace a module.
    """
    indicators = case.summary.indicators
    is_followed = any(indicators[name].by_day.points > 1 for name in WEARING if name in indicators)
    return is_followed and any(each["code"] in _WEAR_CODES for each in forecast["findings"])


def _note_ageing(forecast: Forecast, case: Case, days: list[float], may_cut_surges: bool) -> None:
    """Add a finding if the module will fail of age before it has had its remaining surges.

    With `may_cut_surges`, also cut those surges to _SLACK times the number that will come in its remaining days.
    """
    surges, rate, projection = forecast["remaining_surges"], surges_a_day(case.summary), forecast["projection"]
    assert surges and rate and projection
    most = [max(1, round(_SLACK * rate * (each + case.quiet_days))) for each in days]  # from the last reading
    if most[1] >= surges["p50"]:
        return
    forecast["findings"].append(finding("ages_out_first"))
    if may_cut_surges:
        p05, p50, p95 = map(min, most, (surges["p05"], surges["p50"], surges["p95"]))
        forecast["remaining_surges"] = {"p05": p05, "p50": p50, "p95": p95}
        *ahead, _ = projection["surges_ahead"]
        projection["surges_ahead"] = [each * p50 / ahead[-1] for each in ahead] + [p95]
        for each in forecast["findings"]:
            if each["code"] in ("surges_in_doubt", "few_surges_left"):
                each["values"].update(p05=p05, p50=p50)

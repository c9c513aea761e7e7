"""The forecast in surges for many modules: the rules, then one call of the life model. `outlook` adds the days."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from app.findings import Finding, Status, finding
from app.times import iso
from app.varistor.alpha_history import MIN_POINTS
from app.varistor.case import Evidence
from app.varistor.life import LifeModel, next_alpha, projection, remaining_surges
from app.varistor.reading import Limits
from app.varistor.rules import CALLS_FOR, assess, most_urgent_first, status_of
from app.varistor.summary import Summary
from app.varistor.technologies import shows_wear
from app.wording import reasons

# A value may lie this factor beyond the model's training range before that is reported.
_RANGE_SLACK = 1.25
# A module counts as young while its p50 is over this share of its surges so far, and its health over this value.
_YOUNG_LIFE_RATIO, _YOUNG_HEALTH = 0.5, 0.2


class Quantiles(TypedDict):
    p05: float
    p50: float
    p95: float


class Chances(TypedDict):
    """Of having failed within so many days of `as_of`. Each includes `failed_unseen_chance`."""

    days_30: float
    days_90: float
    days_365: float


class Projection(TypedDict):
    """Alpha ahead of the latest reading, with a band, down to the limit."""

    surges_ahead: list[float]
    low: list[float]
    alpha: list[float]
    high: list[float]


class Forecast(TypedDict):
    """What cannot be known yet is null, with a reason for each finding. A `stale` one will soon be made again."""

    status: Status
    reasons: list[str]
    findings: list[Finding]
    alpha: float | None
    health: float | None
    u_1ma_drift: float | None
    next_alpha: float | None
    remaining_surges: Quantiles | None
    remaining_days: Quantiles | None
    failure_chance: Chances | None
    failed_unseen_chance: float | None  # that it has failed already; the remaining days assume that it has not
    basis: list[Evidence]
    projection: Projection | None
    outside_training_range: bool
    stale: bool
    as_of: str | None
    last_reading_at: str | None
    model: dict[str, str] | None
    field_model: dict[str, str] | None
    failures_learnt_from: int


def forecast_modules(modules: Sequence[tuple[Summary, Limits]], model: LifeModel | None) -> list[Forecast]:
    """Forecast each module's status and remaining surges, without the field model.

    Without a life model the rules alone set the status, and every forecast is marked stale.
    """
    forecasts = start_forecasts(modules, model)
    for forecast in forecasts:
        finish_forecast(forecast)
    return forecasts


def start_forecasts(modules: Sequence[tuple[Summary, Limits]], model: LifeModel | None) -> list[Forecast]:
    """Apply the rules and the life model, leaving forecasts to which a caller may add findings.

    Call `finish_forecast` on each afterwards. A failed module has the status `failed` already.
    """
    forecasts = [_by_rules(summary, limits, model) for summary, limits in modules]
    wanted = [
        (forecast, summary, limits)
        for forecast, (summary, limits) in zip(forecasts, modules, strict=True)
        if _can_be_modelled(forecast, summary, limits, model)
    ]
    if model and wanted:
        _by_model(wanted, model)
    return forecasts


def finish_forecast(forecast: Forecast) -> None:
    """Sort the findings by urgency, and set the status and the reasons from them, in place."""
    findings = forecast["findings"] = most_urgent_first(forecast["findings"])
    forecast["reasons"] = reasons(findings)
    if findings and (status := CALLS_FOR.get(findings[0]["code"])):
        forecast["status"] = status


def _by_rules(summary: Summary, limits: Limits, model: LifeModel | None) -> Forecast:
    found = assess(summary, limits)
    is_measured = bool(summary.indicators.keys() - {"temperature_c"} or summary.checks)
    status = status_of(found.findings)
    if (
        summary.mid_life
        and any(shows_wear(name, limits) for name in summary.indicators)
        and not (limits.alpha_new if "alpha" in summary.indicators else limits.u_1ma_new_v)
    ):
        found.note("first_seen_in_mid_life", surge_count=summary.first_position)
    if summary.leap:
        before, after = summary.leap
        if after - before > 10 * (before + 1):
            found.note("counter_leapt", before=before, after=after)
    none_left: Quantiles | None = {"p05": 0, "p50": 0, "p95": 0} if status == "failed" else None
    return {
        "status": "unknown" if status == "ok" and not is_measured else status,
        "reasons": [],
        "findings": found.findings,
        "alpha": None if summary.sweep_state == "shorted" else summary.latest("alpha"),
        "health": None if found.health is None else round(found.health, 3),
        "u_1ma_drift": None if found.u_1ma_drift is None else round(found.u_1ma_drift, 4),
        "next_alpha": None,
        "remaining_surges": none_left,
        "remaining_days": none_left,
        "failure_chance": {"days_30": 1, "days_90": 1, "days_365": 1} if none_left else None,
        "failed_unseen_chance": None,
        "basis": [],
        "projection": None,
        "outside_training_range": False,
        "stale": model is None,
        "as_of": None,
        "last_reading_at": iso(summary.last_reading_at) if summary.readings else None,
        "model": model.reference if model else None,
        "field_model": None,
        "failures_learnt_from": 0,
    }


def _can_be_modelled(forecast: Forecast, summary: Summary, limits: Limits, model: LifeModel | None) -> bool:
    """Whether the life model can forecast this module. If not, and it has not failed, add a finding why."""
    if forecast["status"] == "failed":
        return False
    points = summary.alphas.points
    if summary.readings and not shows_wear("alpha", limits):
        why = finding("technology_without_alpha")
    elif not points:
        why = finding("no_alpha" if summary.readings else "no_readings")
    elif points < MIN_POINTS:
        why = finding("too_few_alphas", needed=MIN_POINTS, points=points)
    elif summary.sweep_state or forecast["health"] is None:
        why = finding("readings_in_doubt")
    elif model is None:
        why = finding("model_failed")
    else:
        return True
    forecast["findings"].append(why)
    return False


def _by_model(modules: Sequence[tuple[Forecast, Summary, Limits]], model: LifeModel) -> None:
    """Add the life model's remaining surges, next alpha and projection to each forecast."""
    features = model.features([(summary, limits) for _, summary, limits in modules])
    outputs = model.predict(features.matrix)
    limit = np.array([limits.alpha_end_of_life for _, _, limits in modules])
    ahead, band = projection(features, outputs, limit)
    lives = remaining_surges(outputs).astype(int).tolist()
    following = next_alpha(features, outputs, limit).round(2).tolist()
    for (forecast, summary, limits), life, alpha, steps, (low, middle, high), wild in zip(
        modules, lives, following, ahead.tolist(), band.round(1).tolist(), features.wild.tolist(), strict=True
    ):
        forecast["next_alpha"] = alpha
        forecast["projection"] = {"surges_ahead": steps, "low": low, "alpha": middle, "high": high}
        _add_life(forecast, summary, limits, life)
        _note_training_range(forecast, summary, model, life[1])
        if wild:
            forecast["findings"].append(finding("latest_alpha_wild"))


def _add_life(forecast: Forecast, summary: Summary, limits: Limits, life: list[int]) -> None:
    findings = forecast["findings"]
    # The model counts from the last reading that had an alpha.
    if since := summary.position - summary.alphas.recent[-1].place:
        life = [max(1, surges - since) for surges in life]
        findings.append(finding("alpha_not_recent", surges=since))
    p05, p50, p95 = life
    forecast["remaining_surges"] = {"p05": p05, "p50": p50, "p95": p95}
    if p05 <= limits.replace_surges:
        # The range of a young module is wide for want of readings, which is no cause to replace it.
        is_young = (
            p50 > max(_YOUNG_LIFE_RATIO * summary.position, limits.replace_surges)
            and (forecast["health"] or 0) > _YOUNG_HEALTH
        )
        findings.append(finding("surges_in_doubt" if is_young else "few_surges_left", p05=p05, p50=p50))


def _note_training_range(forecast: Forecast, summary: Summary, model: LifeModel, p50: int) -> None:
    """Add a finding if the module's whole life or its typical surge lies outside the training range."""
    life: float = summary.position - summary.first_position + p50
    if summary.mid_life and model.life_range:  # how long it lived before is not known
        life = max(life, model.life_range[0])
    checks = (
        ("life", life, model.life_range, "surges"),
        ("typical surge", summary.typical_current_ka, model.current_range_ka, "kA"),
    )
    for quantity, value, trained, unit in checks:
        if value and trained and not trained[0] / _RANGE_SLACK <= value <= trained[1] * _RANGE_SLACK:
            forecast["outside_training_range"] = True
            forecast["findings"].append(
                finding(
                    "outside_training_range", quantity=quantity, value=value, unit=unit, low=trained[0], high=trained[1]
                )
            )

"""The forecast of each of many modules: the rules, and one call of the life model."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from app.times import iso
from app.varistor.baselines import ALPHA_NOISE, starts_wild
from app.varistor.days import MIN_SPAN_DAYS, MIN_SURGE_DAYS, remaining_days
from app.varistor.features import MIN_POINTS, compute_features, snapshot
from app.varistor.life import LifeModel, next_alpha, projection, remaining_surges
from app.varistor.reading import Limits
from app.varistor.rules import STATUSES, Status, assess
from app.varistor.summary import Summary

_RANGE_SLACK = 1.25


class Quantiles(TypedDict):
    p05: float
    p50: float
    p95: float


class Projection(TypedDict):
    """Alpha ahead of the latest reading, with a band, down to the limit."""

    surges_ahead: list[float]
    low: list[float]
    alpha: list[float]
    high: list[float]


class Forecast(TypedDict):
    """What cannot be known yet is null, with a reason. `stale` marks one made by the rules alone, for now."""

    status: Status
    reasons: list[str]
    alpha: float | None
    health: float | None
    u_1ma_drift: float | None
    next_alpha: float | None
    remaining_surges: Quantiles | None
    remaining_days: Quantiles | None
    projection: Projection | None
    outside_training_range: bool
    stale: bool
    as_of: str | None
    model: dict[str, str] | None


def forecast_modules(modules: Sequence[tuple[Summary, Limits]], model: LifeModel | None) -> list[Forecast]:
    """Without a model, the rules alone judge and every forecast is marked stale."""
    forecasts = [_by_rules(summary, limits, model) for summary, limits in modules]
    wanted = [
        (forecast, summary, limits)
        for forecast, (summary, limits) in zip(forecasts, modules, strict=True)
        if _can_be_modelled(forecast, summary, model)
    ]
    if model is None or not wanted:
        return forecasts
    features = compute_features([snapshot(summary, limits) for _, summary, limits in wanted])
    outputs = model.predict(features.matrix)
    limit = np.array([limits.alpha_end_of_life for _, _, limits in wanted])
    ahead, band = projection(features, outputs, limit)
    lives = remaining_surges(outputs).astype(int).tolist()
    following = next_alpha(features, outputs, limit).round(2).tolist()
    for (forecast, summary, limits), life, alpha, steps, (low, middle, high), wild in zip(
        wanted, lives, following, ahead.tolist(), band.round(1).tolist(), features.wild.tolist(), strict=True
    ):
        forecast["next_alpha"] = alpha
        forecast["projection"] = {"surges_ahead": steps, "low": low, "alpha": middle, "high": high}
        _add_life(forecast, summary, limits, life)
        _note_training_range(forecast, summary, model, life[1])
        if wild:
            forecast["reasons"].append(
                "the latest alpha is far from those before it: void it if it is wrong, or record a new module"
            )
    return forecasts


def _by_rules(summary: Summary, limits: Limits, model: LifeModel | None) -> Forecast:
    condition = assess(summary, limits)
    condition.findings.sort(key=lambda finding: STATUSES.index(finding[0]))
    judged = summary.points or summary.last_u_1ma or summary.leakage_ua is not None
    status = condition.findings[0][0] if condition.findings else "ok" if judged else "unknown"
    reasons = [reason for _, reason in condition.findings]
    if summary.mid_life and judged and not (limits.alpha_new if summary.points else limits.u_1ma_new_v):
        reasons.append(
            f"first seen in mid-life, at surge {summary.first_position}: its values when new are taken from then; "
            "set alpha_new and u_1ma_new_v if they are known"
        )
    if not limits.alpha_new and starts_wild(summary.first_alphas, ALPHA_NOISE):
        reasons.append(
            f"the first alpha, {summary.first_alphas[0]:.1f}, is far from the next two and was passed over: "
            "set alpha_new if it was right"
        )
    if summary.leap and summary.leap[1] - summary.leap[0] > 10 * (summary.leap[0] + 1):
        reasons.append(
            f"the counter leapt from {summary.leap[0]} to {summary.leap[1]}: if that is wrong, void the reading"
        )
    spent: Quantiles | None = {"p05": 0, "p50": 0, "p95": 0} if status == "failed" else None
    return {
        "status": status,
        "reasons": reasons,
        "alpha": None if summary.sweep_state == "shorted" else summary.alpha,
        "health": None if condition.health is None else round(condition.health, 3),
        "u_1ma_drift": None if condition.u_1ma_drift is None else round(condition.u_1ma_drift, 4),
        "next_alpha": None,
        "remaining_surges": spent,
        "remaining_days": spent,
        "projection": None,
        "outside_training_range": False,
        "stale": model is None,
        "as_of": iso(summary.as_of) if summary.readings else None,
        "model": model.reference if model else None,
    }


def _can_be_modelled(forecast: Forecast, summary: Summary, model: LifeModel | None) -> bool:
    """Adds the reason where it cannot."""
    if forecast["status"] == "failed":
        return False
    if not summary.readings:
        why = "no readings from this module yet"
    elif not summary.points:
        why = "no life forecast: the readings carry no alpha"
    elif summary.points < MIN_POINTS:
        why = f"no life forecast yet: it needs alpha at {MIN_POINTS} surge counts, and has {summary.points}"
    elif summary.sweep_state or forecast["health"] is None:
        why = "no life forecast until the readings are in order"
    elif model is None:
        why = "the life model failed, so the rules alone judged this reading; the forecast will be refreshed"
    else:
        return True
    forecast["reasons"].append(why)
    return False


def _add_life(forecast: Forecast, summary: Summary, limits: Limits, life: list[int]) -> None:
    reasons = forecast["reasons"]
    # The model counts from the last reading that had an alpha.
    since = summary.position - int(summary.recent[-3])
    if since:
        life = [max(1, surges - since) for surges in life]
        reasons.append(f"alpha was last measured {since} surges ago")
    p05, p50, p95 = life
    forecast["remaining_surges"] = {"p05": p05, "p50": p50, "p95": p95}
    days = remaining_days(summary, p05, p50, p95)
    if days is None:
        reasons.append(
            f"no forecast in days yet: it needs timed surges on {MIN_SURGE_DAYS} days over {MIN_SPAN_DAYS} or more"
        )
    else:
        soon, likely, late = (round(value, 1) if value < 10 else round(value) for value in days)
        forecast["remaining_days"] = {"p05": soon, "p50": likely, "p95": late}
        if soon <= limits.replace_days:
            forecast["status"] = "replace"
            reasons.insert(0, f"it may fail within {soon:g} days; the best estimate is {likely:g}")
    if p05 <= limits.replace_surges:
        forecast["status"] = "replace"
        reasons.insert(0, f"it may fail within {p05} surge{'s' * (p05 > 1)}; the best estimate is {p50}")


def _note_training_range(forecast: Forecast, summary: Summary, model: LifeModel, p50: int) -> None:
    life: float = summary.position - summary.first_position + p50
    if summary.mid_life and model.life_range:  # how long it lived before is not known
        life = max(life, model.life_range[0])
    checks = (
        ("a life of", life, model.life_range, "surges"),
        ("a typical surge of", summary.typical_current_ka, model.current_range_ka, "kA"),
    )
    for what, value, trained, unit in checks:
        if value and trained and not trained[0] / _RANGE_SLACK <= value <= trained[1] * _RANGE_SLACK:
            forecast["outside_training_range"] = True
            forecast["reasons"].append(
                f"{what} {value:.5g} {unit} is outside the range the model was trained on "
                f"({trained[0]:g} to {trained[1]:g} {unit}): the forecast is an extrapolation"
            )

"""Keep each varistor's summary, forecast and place in the worklist up to date. Callers hold the devices' locks."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import orjson
import sqlalchemy as sa
import structlog

from app.services.alerts.book import AlertBook, Occasion
from app.services.context import Context
from app.storage import devices, readings
from app.storage.devices import URGENCY_BAND, Device
from app.varistor.forecast import Forecast, forecast_modules
from app.varistor.margins import nearly
from app.varistor.reading import Limits
from app.varistor.rules import STATUSES
from app.varistor.summary import SUMMARY_VERSION, Summary, summarise

_log = structlog.get_logger()
_DAYS_PER_SURGE = 30  # only to rank a module with no surge rate among those that have one


@lru_cache(maxsize=1024)
def limits_of(fleet: Limits, own: str | None) -> Limits:
    return replace(fleet, **orjson.loads(own)) if own else fleet


@lru_cache(maxsize=64)
def judge_name(bundle_id: str, fleet: Limits) -> str:
    """Changes whenever a stored forecast would."""
    return f"{bundle_id}/{hashlib.sha256(repr((fleet, SUMMARY_VERSION)).encode()).hexdigest()[:8]}"


def stored_summary(device: Device) -> Summary | None:
    values = orjson.loads(device.summary) if device.summary else {}
    if values.get("version") != SUMMARY_VERSION:
        return None
    summary = Summary.__new__(Summary)  # passing thirty keywords takes longer than parsing them
    summary.__dict__ = values
    return summary


def rebuilt_summary(connection: sa.Connection, device: Device) -> Summary:
    stored = readings.of_device(connection, device.id, device.module_since) if device.last_reading_id else []
    return summarise([each.reading for each in stored if each.voided_at is None], seen_from_new=device.module > 1)


def current_summary(connection: sa.Connection, device: Device) -> Summary:
    return stored_summary(device) or rebuilt_summary(connection, device)


def judge(
    connection: sa.Connection,
    context: Context,
    modules: Sequence[tuple[Device, Summary]],
    book: AlertBook,
    occasion: Occasion,
) -> None:
    """Forecast with one inference call for each bundle, follow with the alerts, and set the devices' state."""
    if not modules:
        return
    fleet_limits = context.settings.limits
    fleet_bundle, by_part_number = context.models.live_ids(connection, "life")
    groups = defaultdict(list)
    for device, summary in modules:
        groups[by_part_number.get(device.part_number or "", fleet_bundle)].append((device, summary))
    for bundle_id, group in groups.items():
        limits_for = {own: limits_of(fleet_limits, own) for own in {device.limits for device, _ in group}}
        inputs = [(summary, limits_for[device.limits]) for device, summary in group]
        judged_by: str | None = judge_name(bundle_id, fleet_limits)
        try:
            forecasts = forecast_modules(inputs, context.models.load(connection, bundle_id).life_model)
        except sa.exc.SQLAlchemyError:
            raise
        except Exception as error:  # whatever went wrong in the model, the readings must be kept
            _log.error("life model failed", bundle=bundle_id, error=repr(error))
            forecasts, judged_by = forecast_modules(inputs, None), None
        for (device, _), (summary, limits), forecast in zip(group, inputs, forecasts, strict=True):
            book.follow_forecast(device, forecast, nearly(forecast, summary, limits), occasion)
            _set_state(device, summary, forecast, judged_by)


def rejudge(
    connection: sa.Connection, context: Context, modules: Sequence[tuple[Device, Summary]], occasion: Occasion
) -> None:
    book = AlertBook(connection, [device.id for device, _ in modules])
    judge(connection, context, modules, book, occasion)
    devices.save_state(connection, [device for device, _ in modules])
    book.save()


def _set_state(device: Device, summary: Summary, forecast: Forecast, judged_by: str | None) -> None:
    device.summary, device.latest, device.judged_by = orjson.dumps(summary), orjson.dumps(forecast), judged_by
    surges, days = forecast["remaining_surges"], forecast["remaining_days"]
    device.days_p05, device.days_p50, device.days_p95 = (
        (days["p05"], days["p50"], days["p95"]) if days else (None, None, None)
    )
    health = 1.0 if forecast["health"] is None else forecast["health"]
    soonest = days["p05"] if days else _DAYS_PER_SURGE * (surges["p05"] if surges else 100 * health)
    order = min(int(soonest * 10), URGENCY_BAND // 1000 - 2) * 1000 + int(999 * health)
    device.urgency = STATUSES.index(forecast["status"]) * URGENCY_BAND + order

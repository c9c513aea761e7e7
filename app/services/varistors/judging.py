"""Keep each varistor's forecast, alert and place in the worklist up to date. Callers hold the devices' locks."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import orjson
import sqlalchemy as sa
import structlog

from app.errors import Unavailable
from app.services.alerts.book import AlertBook
from app.services.alerts.rules import LEVELS, standing_after
from app.services.context import Context
from app.services.varistors.observing import observation, past_observations
from app.services.varistors.summaries import current_summary, module_readings, rebuilt_summary
from app.storage import checkpoints, devices
from app.storage.database import chunks
from app.storage.devices import Device, urgency_of
from app.varistor.features import MIN_POINTS
from app.varistor.forecast import Forecast, forecast_modules
from app.varistor.life import LifeModel
from app.varistor.reading import Limits
from app.varistor.summary import SUMMARY_VERSION, Summary, pack

_log = structlog.get_logger()
_DAYS_PER_SURGE = 30  # only to rank a module with no surge rate among those that have one


class _Judged(NamedTuple):
    device: Device
    summary: Summary
    limits: Limits
    forecast: Forecast
    model: LifeModel | None


@lru_cache(maxsize=1024)
def limits_of(fleet: Limits, own: str | None) -> Limits:
    return replace(fleet, **orjson.loads(own)) if own else fleet


@lru_cache(maxsize=64)
def judge_name(bundle_id: str, fleet: Limits) -> str:
    """Changes whenever a stored forecast would."""
    return f"{bundle_id}/{hashlib.sha256(repr((fleet, SUMMARY_VERSION)).encode()).hexdigest()[:8]}"


def judge_arrivals(
    connection: sa.Connection, context: Context, modules: Sequence[tuple[Device, Summary]], book: AlertBook, at: int
) -> None:
    """After new readings. The caller saves the devices and the book."""
    for each in _forecast(connection, context, modules):
        book.observe(each.device, "life", observation(each.forecast, each.summary, each.limits, at))


def rejudge(
    connection: sa.Connection, context: Context, varistors: Sequence[Device], because: str, record_changed: bool = False
) -> None:
    """After a correction, or with another model or limit: all stands as if it had always been so."""
    summary_of = rebuilt_summary if record_changed else current_summary
    for some in chunks(varistors):
        ids = [device.id for device in some]
        if record_changed:
            checkpoints.forget(connection, ids)
        book = AlertBook(connection, ids)
        for each in _forecast(connection, context, [(device, summary_of(connection, device)) for device in some]):
            _settle_alert(connection, book, each, because)
        devices.save_state(connection, some)
        book.save()


def _settle_alert(connection: sa.Connection, book: AlertBook, judged: _Judged, because: str) -> None:
    device, is_due = judged.device, bool(LEVELS[judged.forecast["status"]])
    if not is_due and not book.has_had(device, "life", device.module_since or 0):
        return
    before = book.standing(device, "life")
    if judged.model is None and before and before.model and judged.summary.alphas.points >= MIN_POINTS and not is_due:
        return  # only the model can say that its alert is over, and the refresh will ask it
    history = (module_readings(connection, device), device.module > 1, judged.limits)
    try:
        standing = standing_after(past_observations(*history, judged.model))
    except Unavailable:
        standing, device.judged_by = standing_after(past_observations(*history, None)), None
    first_heard = min((each.received_at for each in history[0]), default=0) if device.module > 1 else 0
    book.settle(device, "life", standing, because, may_open=is_due, first_heard=first_heard)


def _forecast(
    connection: sa.Connection, context: Context, modules: Sequence[tuple[Device, Summary]]
) -> Iterator[_Judged]:
    """With one inference call for each bundle. Sets each device's state."""
    if not modules:
        return
    fleet_limits = context.settings.limits
    fleet_bundle, by_part_number = context.bundles.live_ids(connection, "life")
    groups = defaultdict(list)
    for device, summary in modules:
        groups[by_part_number.get(device.part_number or "", fleet_bundle)].append((device, summary))
    for bundle_id, group in groups.items():
        limits_for = {own: limits_of(fleet_limits, own) for own in {device.limits for device, _ in group}}
        inputs = [(summary, limits_for[device.limits]) for device, summary in group]
        try:
            model: LifeModel | None = context.bundles.load(connection, bundle_id).life_model
            forecasts = forecast_modules(inputs, model)
        except sa.exc.SQLAlchemyError:
            raise
        except Exception as error:  # whatever went wrong in the model, the readings must be kept
            _log.error("life model failed", bundle=bundle_id, error=repr(error))
            model, forecasts = None, forecast_modules(inputs, None)
        judged_by = judge_name(bundle_id, fleet_limits) if model else None
        for (device, _), (summary, limits), forecast in zip(group, inputs, forecasts, strict=True):
            _set_state(device, summary, forecast, judged_by)
            yield _Judged(device, summary, limits, forecast, model)


def _set_state(device: Device, summary: Summary, forecast: Forecast, judged_by: str | None) -> None:
    device.summary, device.latest, device.judged_by = pack(summary), orjson.dumps(forecast), judged_by
    surges, days = forecast["remaining_surges"], forecast["remaining_days"]
    device.days_p05, device.days_p50, device.days_p95 = (
        (days["p05"], days["p50"], days["p95"]) if days else (None, None, None)
    )
    health = 1.0 if forecast["health"] is None else forecast["health"]
    soonest = days["p05"] if days else _DAYS_PER_SURGE * (surges["p05"] if surges else 100 * health)
    device.status = forecast["status"]
    device.urgency = urgency_of(device.status, int(soonest * 10) * 1000 + int(999 * health))

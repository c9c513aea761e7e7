"""Keep each varistor's forecast, alert and place in the worklist up to date. Callers hold the devices' locks."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa
import structlog

from app.services.alerts.repository import AlertRepository
from app.services.alerts.rules import LEVELS, standing_after
from app.services.context import Context
from app.services.varistors.falling_behind import Budget, fall_behind, mark_caught_up, mark_stale, outdate_replays
from app.services.varistors.observing import MOST_FORECASTS, Past, observation, past_of
from app.services.varistors.policy import Policy, case_of, limits_in_force
from app.services.varistors.summaries import current_summary, rebuilt_summary, stored_summary
from app.storage import checkpoints, devices, forecasts
from app.storage.database import chunks
from app.storage.devices import Device, urgency_of
from app.times import iso
from app.varistor.field import Case
from app.varistor.forecast import Forecast
from app.varistor.outlook import Models, Outlook, outlooks
from app.varistor.summary import Summary, pack
from app.varistor.track_record import strongest, told_of

_CORRECTIONS = 1000  # each moves the time at which a device fell behind on by a microsecond
_log = structlog.get_logger()


class _Judged(NamedTuple):
    device: Device
    case: Case
    forecast: Forecast
    models: Models | None


def judge_arrivals(
    connection: sa.Connection,
    context: Context,
    modules: Sequence[tuple[Device, Summary]],
    book: AlertRepository,
    at: int,
) -> None:
    """After new readings. A device that is behind stays so. The caller saves the devices and the book."""
    for each in _forecast(connection, context, modules):
        seen = observation(each.forecast, each.case, at)
        if seen.level or each.device.behind_since != at:  # or its replay would count the post as calm a second time
            book.observe(each.device, "life", seen)


def rejudge(
    connection: sa.Connection, context: Context, varistors: Sequence[Device], because: str, record_changed: bool = False
) -> None:
    """After a correction, or with another model or limit: all stands as if it had always been so.

    While there are others to serve, what is too much to replay here is left to `catching_up`.
    """
    budget = Budget(connection, context)
    for some in chunks(varistors):
        ids = [device.id for device in some]
        if record_changed:
            checkpoints.forget(connection, ids)
        book, modules = AlertRepository(connection, ids), []
        for device in some:
            summary = None if record_changed else stored_summary(device)
            if summary or budget.spend(device):
                modules.append((device, summary or rebuilt_summary(connection, device)))
                mark_caught_up(device)
            else:
                fall_behind(device, because)
        for each in _forecast(connection, context, modules):
            if not _may_change_alert(book, each):
                continue
            if budget.spend(each.device, MOST_FORECASTS):
                _settle_alert(book, each, past_of(connection, each.device, each.case, each.models), because)
            else:
                fall_behind(each.device, because)
        devices.save_state(connection, some)
        book.save()


def judge_replayed(
    connection: sa.Connection,
    context: Context,
    modules: Sequence[tuple[Device, Summary]],
    pasts: Mapping[str, Past],
    unfinished: Container[str],
) -> None:
    """Devices that were behind; with a past after a correction or unjudged posts. The caller saves the devices."""
    causes = {device.id: (device.behind_because, device.behind_since or 0) for device, _ in modules}
    for device, _ in modules:
        if device.id in unfinished:
            outdate_replays(device)
        else:
            mark_caught_up(device)
    book = AlertRepository(connection, list(causes))
    for each in _forecast(connection, context, modules):
        because, since = causes[each.device.id]
        if not because or not (past := pasts.get(each.device.id)):
            book.observe(each.device, "life", observation(each.forecast, each.case, since))
            continue
        earlier = sum(seen.at <= since - _CORRECTIONS for seen in past.observations)
        has_news = any(seen.level for seen in past.observations[max(earlier - 1, 0) :])  # when it fell, or since
        if has_news or _may_change_alert(book, each):
            _settle_alert(book, each, past, because, has_news)
    book.save()


def move_on(connection: sa.Connection, context: Context, varistors: Sequence[Device]) -> None:
    """A new day or new lessons are news, not a correction: they may raise an alert, and rewrite none of its past."""
    book = AlertRepository(connection, [device.id for device in varistors])
    for each in _forecast(connection, context, [(device, current_summary(connection, device)) for device in varistors]):
        seen, before = observation(each.forecast, each.case, each.case.at), book.standing(each.device, "life")
        # Only readings clear what readings have raised.
        if seen.level > (before.level if before else 0) or (before and before.finding["code"] == "few_days_left"):
            book.observe(each.device, "life", seen)
    devices.save_state(connection, varistors)
    book.save()


def _may_change_alert(book: AlertRepository, judged: _Judged) -> bool:
    device = judged.device
    if LEVELS[judged.forecast["status"]]:
        return True
    before = book.standing(device, "life")
    if judged.models is None and before and before.model and judged.case.summary.indicators:
        return False  # only the model can say that its alert is over, and the refresh will ask it
    return book.has_had(device, "life", device.module_since or 0)


def _settle_alert(book: AlertRepository, judged: _Judged, past: Past, because: str, has_news: bool = False) -> None:
    device, seen = judged.device, past.observations
    if past.needs_refresh:
        device.judged_by = None
    if seen and (today := observation(judged.forecast, judged.case, seen[-1].at)).level > seen[-1].level:
        seen = [*seen, today]  # the calendar has made it due since
    is_due = has_news or bool(LEVELS[judged.forecast["status"]])
    book.settle(device, "life", standing_after(seen), because, may_open=is_due, first_heard=past.first_heard)


def _forecast(connection: sa.Connection, context: Context, modules: Sequence[tuple[Device, Summary]]) -> list[_Judged]:
    """With one inference call for each bundle. Sets each device's state."""
    if not modules:
        return []
    policy = Policy(connection, context)
    in_force = limits_in_force(connection, context, [device for device, _ in modules])
    groups, judged = defaultdict(list), []
    for (device, summary), limits in zip(modules, in_force, strict=True):
        groups[policy.bundle_ids(device.part_number)].append((device, case_of(device, summary, limits, policy.moment)))
    for bundle_ids, group in groups.items():
        cases, part_number = [case for _, case in group], group[0][0].part_number
        try:
            models: Models | None = policy.models(part_number)
            found = outlooks(cases, models)
        except sa.exc.SQLAlchemyError:
            raise
        except Exception as error:  # whatever went wrong in a model, the readings must be kept
            _log.error("life model failed", bundles=bundle_ids, error=repr(error))
            models, found = None, outlooks(cases, None)
        judged_by = policy.judged_by(part_number) if models else None
        for (device, case), outlook in zip(group, found, strict=True):
            device.judged_by, device.dated_by = judged_by, policy.dated_by
            _set_state(device, case.summary, outlook)
            judged.append(_Judged(device, case, outlook.forecast, models))
    _keep_news(connection, judged, policy.moment)
    return judged


def _set_state(device: Device, summary: Summary, outlook: Outlook) -> None:
    forecast, curve = outlook
    device.summary, device.latest, device.status = pack(summary), orjson.dumps(forecast), forecast["status"]
    device.tested_at = summary.tested_at
    if device.behind_since:
        mark_stale(device)
    device.curve = None if curve is None else curve.astype(np.dtype("<f4")).tobytes()
    chances, days = forecast["failure_chance"], forecast["remaining_days"]
    device.urgency = urgency_of(
        device.status, int(10 * days["p05"]) if days else 0, chances["days_365"] if chances else 0
    )


def _keep_news(connection: sa.Connection, judged: Sequence[_Judged], moment: int) -> None:
    month, news = iso(moment)[:7], []
    for device, _, forecast, _ in judged:
        kept = f"{month}/{device.module}/{device.status}/{strongest(forecast['basis'])}"
        if kept != device.kept and device.curve and not device.retired_at:
            device.kept = kept
            news.append((device, told_of(forecast, moment)))
    forecasts.keep(connection, news)

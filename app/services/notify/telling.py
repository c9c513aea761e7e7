"""When a subscription gets a message: soon after the first news, and ever more seldom while a storm lasts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import orjson
import sqlalchemy as sa
import structlog

from app.schemas.alerts import AlertView
from app.services.alerts.views import alert_view
from app.services.context import Context
from app.services.notify import courier
from app.services.notify.courier import Message
from app.services.notify.messages import Writer
from app.services.notify.outbox import GATHER, RETRY_AFTER_S, concerns, delivery, with_jitter
from app.storage import alerts, deliveries, subscriptions
from app.storage.subscriptions import Subscription
from app.times import DAY, SECOND, now, to_micros

_FIRST_PAUSE, _GROWTH, _LONGEST_PAUSE = 20 * SECOND, 3, 600 * SECOND
_CALM = 120 * SECOND  # after a pause has ended, by which a storm counts as over
_LONGEST_RETRY_S, _GIVE_UP_AFTER = 600, 4 * DAY
_SORTS = ("alert", "reminder", "digest")
_PER_MESSAGE = 20_000
_HOUR, _DIGEST_HOUR = 3600 * SECOND, 7
_log = structlog.get_logger()


def send_to(context: Context, subscription: Subscription) -> None:
    """One message, of all the news of one sort that waits: alerts before a reminder, and that before a digest."""
    with context.database.write() as connection:
        if not subscriptions.claim(connection, subscription, "paused_until", now() + 2 * courier.DEADLINE_S * SECOND):
            return
        waiting = deliveries.due(connection, subscription.id, now() + GATHER, _PER_MESSAGE)
    payloads = {each.id: orjson.loads(each.payload) for each in waiting}
    sort = min((each["type"].partition(".")[0] for each in payloads.values()), key=_SORTS.index, default="alert")
    taken = [each for each in waiting if payloads[each.id]["type"].startswith(sort)]
    message = _message(context, subscription, sort, [payloads[each.id].get("alert") for each in taken])
    went, problem = courier.send(subscription.url, message) if message else (True, None)
    with context.database.write() as connection:
        if not went:
            _record_failure(connection, subscription, taken, problem or "")
        else:
            result = {"last_result": "sent", "delivered_at": now()} if message else {"last_result": "no longer news"}
            deliveries.record(connection, [each.id for each in taken], True, next_attempt_at=None, **result)
            sent = {"last_sent_at": now(), "problem": problem} if message else {}
            paced = (
                _pacing(subscription) if message and sort == "alert" else {"paused_until": subscription.paused_until}
            )
            subscriptions.change(connection, subscription.id, **sent, **paced)


def _message(context: Context, subscription: Subscription, sort: str, alert_ids: list[str]) -> Message | None:
    """Of alerts as they stand now: one that has closed or been shelved meanwhile is no news."""
    if sort == "digest":
        return digest_for(context, subscription)
    with context.database.read() as connection:
        if sort == "reminder":
            told = _left_lying(connection, subscription, _unacknowledged(connection, only_failed=True))
        else:
            still_open = alerts.among(connection, alert_ids, alerts.matching("open", None, None, now()))
            views = (alert_view(each.alert, each.place) for each in still_open)
            told = [each for each in views if concerns(connection, subscription, each)]
    return Writer(context, subscription).alerts(told, sort == "reminder") if told else None


def digest_for(context: Context, subscription: Subscription) -> Message:
    with context.database.read() as connection:
        own = [each for each in _unacknowledged(connection) if concerns(connection, subscription, each)]
    return Writer(context, subscription).digest(own)


def _pacing(subscription: Subscription) -> dict[str, int]:
    is_storm = subscription.pause and now() < subscription.paused_until + _CALM
    pause = min(_GROWTH * subscription.pause, _LONGEST_PAUSE) if is_storm else _FIRST_PAUSE
    return {"pause": pause, "paused_until": now() + pause}


def _record_failure(connection: sa.Connection, subscription: Subscription, taken: Sequence[Any], problem: str) -> None:
    _log.warning("message not delivered", subscription=subscription.id, result=problem)
    deliveries.record(connection, [each.id for each in taken], True, last_result=problem)
    deliveries.record(
        connection, [each.id for each in taken if each.created_at < now() - _GIVE_UP_AFTER], next_attempt_at=None
    )
    wait_s = min((*RETRY_AFTER_S[max(each.attempts for each in taken) :], _LONGEST_RETRY_S))
    subscriptions.change(
        connection, subscription.id, problem=problem, pause=0, paused_until=now() + with_jitter(wait_s)
    )


def _unacknowledged(connection: sa.Connection, only_failed: bool = False) -> list[AlertView]:
    views = (alert_view(each.alert, each.place) for each in alerts.all_open(connection, now(), only_failed))
    return [each for each in views if not each["acknowledged_at"]]


def _due_at(subscription: Subscription, alert: AlertView) -> int:
    return to_micros(datetime.fromisoformat(alert["raised_at"])) + round(subscription.remind_after_hours * _HOUR)


def _left_lying(connection: sa.Connection, subscription: Subscription, found: Sequence[AlertView]) -> list[AlertView]:
    old = (each for each in found if _due_at(subscription, each) <= now())
    return [each for each in old if concerns(connection, subscription, each)]


def next_digest_at(zone: str) -> int:
    local = datetime.fromtimestamp(now() / SECOND, ZoneInfo(zone))
    monday = local.replace(hour=_DIGEST_HOUR, minute=0, second=0, microsecond=0) - timedelta(days=local.weekday())
    return to_micros(monday if monday > local else monday + timedelta(weeks=1))


def plan_messages(context: Context) -> None:
    """Puts the digests and the reminders that are due into the outbox."""
    with context.database.read() as connection:
        every = subscriptions.every(connection)
        reminding = [each for each in every if each.remind_after_hours]
        failures = _unacknowledged(connection, only_failed=True) if reminding else []
        due = [
            (each, "reminder", "reminded_at", now())
            for each in reminding
            if _is_time_to_remind(connection, each, failures)
        ]
    due += [
        (each, "digest", "digest_at", next_digest_at(each.timezone))
        for each in every
        if each.digest and each.digest_at <= now()
    ]
    for subscription, sort, name, time in due:
        with context.database.write() as connection:
            if subscriptions.claim(connection, subscription, name, time):
                deliveries.enqueue(connection, [delivery(subscription.id, {"type": sort}, now())])


def _is_time_to_remind(connection: sa.Connection, subscription: Subscription, failures: Sequence[AlertView]) -> bool:
    """Once in each period; and for a failure that is newly due, after a quarter of one."""
    period, since = subscription.remind_after_hours * _HOUR, now() - subscription.reminded_at
    if since < period / 4 or not (lying := _left_lying(connection, subscription, failures)):
        return False
    return since >= period or any(_due_at(subscription, each) > subscription.reminded_at for each in lying)

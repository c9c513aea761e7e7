"""Alerts as people handle them."""

from collections.abc import Callable

from app.errors import Conflict, NotFound
from app.schemas.alerts import AcknowledgeIn, AlertQuery, AlertView, ShelveIn
from app.schemas.base import Page
from app.services.access.principals import Principal, lock_device
from app.services.alerts.book import alert_view, place_of
from app.services.context import Context
from app.services.paging import page_of, read_cursor
from app.storage import alerts
from app.storage.alerts import Alert
from app.times import DAY, now


def list_alerts(context: Context, who: Principal, query: AlertQuery) -> Page[AlertView]:
    condition = alerts.matching(query.state, who.prefix, query.device_id, now()) & alerts.at_site(query.site)
    with context.database.read() as connection:
        rows = alerts.most_urgent(connection, condition, read_cursor(query.cursor), query.limit + 1)
    return page_of(rows, query.limit, lambda row: (alerts.urgency(row[0]), row[0].id), lambda row: alert_view(*row))


def count_open(context: Context, who: Principal) -> int:
    with context.database.read() as connection:
        return alerts.count(connection, alerts.matching("open", who.prefix, None, now()))


def acknowledge(context: Context, who: Principal, alert_id: str, given: AcknowledgeIn) -> AlertView:
    def change(alert: Alert) -> None:
        if alert.acknowledged_at is None:
            alert.acknowledged_at, alert.acknowledged_by = now(), who.name

    return _handle(context, who, alert_id, given.note, change)


def shelve(context: Context, who: Principal, alert_id: str, given: ShelveIn) -> AlertView:
    def change(alert: Alert) -> None:
        shelf = (now(), who.name, now() + int(given.days * DAY)) if given.days else (None, None, None)
        alert.shelved_at, alert.shelved_by, alert.shelved_until = shelf

    return _handle(context, who, alert_id, given.note, change)


def _handle(
    context: Context, who: Principal, alert_id: str, note: str | None, change: Callable[[Alert], None]
) -> AlertView:
    with context.database.write() as connection:
        alert = alerts.get(connection, alert_id)
        if alert is None or not who.covers(alert.device_id):
            raise NotFound("there is no such alert", "alert_id")
        device = lock_device(connection, who, alert.device_id)
        alert = alerts.get(connection, alert_id) or alert  # as it is under the lock
        if alert.closed_at is not None:
            raise Conflict("the alert is closed", "alert_id")
        change(alert)
        alert.note = note or alert.note
        alerts.save(connection, [alert])
    return alert_view(alert, place_of(device))

"""Alerts as people list and handle them."""

from app.errors import Conflict, NotFound
from app.schemas.alerts import AcknowledgeIn, AlertQuery, AlertView, ShelveIn
from app.schemas.base import Page
from app.services.access.principals import Principal, lock_device
from app.services.alerts.rules import handling_of, shelving
from app.services.alerts.views import alert_view, place_of
from app.services.context import Context
from app.services.events import Journal, filled
from app.services.paging import page_of, read_cursor
from app.storage import alerts, gateways
from app.storage.alerts import Action
from app.times import DAY, iso_or_none, now, to_micros


def list_alerts(context: Context, who: Principal, query: AlertQuery) -> Page[AlertView]:
    condition = alerts.matching(query.state, who.prefix, query.device_id, now()) & alerts.at_site(query.site)
    with context.database.read() as connection:
        rows = alerts.most_urgent(connection, condition, read_cursor(query.cursor), query.limit + 1)
    return page_of(
        rows, query.limit, lambda row: (row.urgency, row.alert.id), lambda row: alert_view(row.alert, row.place)
    )


def count_open(context: Context, who: Principal) -> int:
    with context.database.read() as connection:
        return alerts.count(connection, alerts.matching("open", who.prefix, None, now()))


def acknowledge(context: Context, who: Principal, alert_id: str, given: AcknowledgeIn) -> AlertView:
    return _handle(context, who, alert_id, given, "acknowledge", "alert.acknowledged")


def unacknowledge(context: Context, who: Principal, alert_id: str) -> AlertView:
    return _handle(context, who, alert_id, AcknowledgeIn(), "unacknowledge", "alert.unacknowledged")


def add_note(context: Context, who: Principal, alert_id: str, text: str) -> AlertView:
    return _handle(context, who, alert_id, AcknowledgeIn(note=text), "note", "alert.noted")


def shelve(context: Context, who: Principal, alert_id: str, given: ShelveIn) -> AlertView:
    until = now() + int(given.days * DAY) if given.days else None
    return _handle(context, who, alert_id, given, "shelve", "alert.shelved" if until else "alert.unshelved", until)


def _handle(
    context: Context,
    who: Principal,
    alert_id: str,
    given: AcknowledgeIn,
    action: Action,
    kind: str,
    until: int | None = None,
) -> AlertView:
    with context.database.write() as connection, Journal(connection, who) as journal:
        alert = alerts.get(connection, alert_id)
        if alert is None or not who.covers(alert.device_id):
            raise NotFound("there is no such alert", "alert_id")
        device = gateways.lock(connection, alert.device_id) or lock_device(connection, who, alert.device_id)
        alert = alerts.get(connection, alert_id) or alert  # as it is under the lock
        if alert.closed_at is not None:
            raise Conflict("the alert is closed", "alert_id")
        if given.raised_at and alert.raised_at > to_micros(given.raised_at):
            message = alert_view(alert, place_of(device))["message"]
            raise Conflict(f"the alert has got worse since you saw it: {message}. Look again first")
        alert.handlings.append(handling_of(alert, action, now(), who.name, until, given.note or None))
        alert.shelved_until = shelved.until if (shelved := shelving(alert)) else None
        alerts.save(connection, [alert])
        journal.add(kind, device.id, after=filled({"alert": alert.id, "until": iso_or_none(until), "note": given.note}))
    return alert_view(alert, place_of(device))

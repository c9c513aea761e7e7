"""An alert as lists and webhooks show it."""

from app.findings import finding
from app.schemas.alerts import AlertView, Note
from app.services.alerts.rules import CLEAR, acknowledgement, shelving
from app.storage.alerts import Alert, Place, Subject
from app.storage.gateways import is_gateway
from app.times import iso, iso_or_none, now
from app.wording import reasons


def place_of(device: Subject) -> Place:
    return Place(device.site, device.cabinet, device.slot)


def alert_view(alert: Alert, place: Place) -> AlertView:
    standing, acknowledged, shelved = alert.standing, acknowledgement(alert), shelving(alert)
    shelved = shelved if shelved and (shelved.until or 0) > (alert.closed_at or now()) else None
    notes = [Note(at=iso(each.at), by=each.by, text=each.note) for each in alert.handlings if each.note]
    told = finding("clear_since", earlier=standing.finding) if standing.level == CLEAR else standing.finding
    first = finding("near_since", earlier=told) if standing.is_held and standing.level != CLEAR else told
    return {
        "id": alert.id,
        "about": "gateway" if is_gateway(alert.device_id) else "device",
        "device_id": alert.device_id,
        "site": place.site,
        "cabinet": place.cabinet,
        "slot": place.slot,
        "cause": alert.cause,
        "severity": standing.severity,
        "message": "; ".join(reasons([first, *standing.others])),
        "finding": told,
        "model": standing.model,
        "opened_at": iso(alert.opened_at),
        "raised_at": iso(alert.raised_at),
        "acknowledged_at": iso(acknowledged.at) if acknowledged else None,
        "acknowledged_by": acknowledged.by if acknowledged else None,
        "shelved_at": iso(shelved.at) if shelved else None,
        "shelved_by": shelved.by if shelved else None,
        "shelved_until": iso_or_none(shelved.until) if shelved else None,
        "note": notes[-1]["text"] if notes else None,
        "notes": notes,
        "closed_at": iso_or_none(alert.closed_at),
        "closed_because": alert.closed_because,
    }

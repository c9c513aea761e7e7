"""When alerts open, get worse and close. Runs inside the transaction that holds the devices' locks."""

from collections.abc import Sequence
from typing import Literal

import orjson
import sqlalchemy as sa

from app.schemas.alerts import AlertView, Cause, Severity
from app.schemas.waveforms import DiagnosisView
from app.services.ids import new_id
from app.storage import alerts, webhooks
from app.storage.alerts import Alert, Place
from app.storage.devices import Device
from app.times import iso, iso_or_none, now
from app.varistor.forecast import Forecast
from app.varistor.rules import Status

# Why a forecast was made: a reading came, the model or a setting changed, or a person corrected the record.
Occasion = Literal["reading", "refresh", "correction"]
CALM_READINGS = 5
_RANK: dict[str | None, int] = {None: 0, "replace": 1, "failed": 2}


def alert_view(alert: Alert, place: Place) -> AlertView:
    return {
        "id": alert.id,
        "device_id": alert.device_id,
        "site": place[0],
        "cabinet": place[1],
        "slot": place[2],
        "cause": alert.cause,
        "severity": alert.severity,
        "message": alert.message,
        "model": alert.model,
        "opened_at": iso(alert.opened_at),
        "raised_at": iso(alert.raised_at),
        "acknowledged_at": iso_or_none(alert.acknowledged_at),
        "acknowledged_by": alert.acknowledged_by,
        "shelved_at": iso_or_none(alert.shelved_at),
        "shelved_by": alert.shelved_by,
        "shelved_until": iso_or_none(alert.shelved_until),
        "note": alert.note,
        "closed_at": iso_or_none(alert.closed_at),
        "closed_because": alert.closed_because,
    }


def place_of(device: Device) -> Place:
    return device.site, device.cabinet, device.slot


class AlertBook:
    """The open alerts of some locked devices. `save` writes the changes, with a delivery for each webhook."""

    def __init__(self, connection: sa.Connection, device_ids: Sequence[str]) -> None:
        self._connection = connection
        self._open = alerts.open_of(connection, device_ids)
        self._changed: dict[str, Alert] = {}
        self._new: dict[str, Alert] = {}
        self._events: list[tuple[str, AlertView]] = []

    def follow_forecast(self, device: Device, forecast: Forecast, nearly: Status, occasion: Occasion) -> None:
        """Call it while the device still has its earlier status."""
        alert = self._open.get((device.id, "life"))
        status = forecast["status"]
        severity: Severity | None = status if status == "replace" or status == "failed" else None
        if severity and (alert is None or _RANK[severity] > _RANK[alert.severity]):
            model = forecast["model"] if forecast["projection"] else None  # the rules need no model
            self._raise(device, "life", severity, forecast["reasons"][0], model)
        elif alert and not forecast["stale"]:
            corrected = occasion == "correction" and status != device.status
            held = severity if corrected else nearly if nearly == "replace" or nearly == "failed" else None
            calm = alert.calm_count + 1 if _RANK[held] < _RANK[alert.severity] else 0
            if calm and (calm >= CALM_READINGS or occasion != "reading"):
                self._ease(device, alert, held, forecast, occasion)
            elif calm != alert.calm_count:
                alert.calm_count = calm
                self._changed[alert.id] = alert

    def follow_fault(self, device: Device, diagnosis: DiagnosisView) -> None:
        """Raises again only when a switch is named that was not before."""
        alert = self._open.get((device.id, "fault"))
        known = set(alert.switches.split()) if alert else set()
        if alert is None or set(diagnosis["open_switches"]) - known:
            candidates = " or ".join(candidate["label"] for candidate in diagnosis["candidates"])
            message = "; ".join([f"open switch: {diagnosis['label'] or candidates}", *diagnosis["reasons"][:1]])
            alert = self._raise(device, "fault", "failed", message, diagnosis["model"])
            alert.switches = " ".join(sorted(known | set(diagnosis["open_switches"])))

    def note_silence(self, device: Device) -> None:
        if (device.id, "silent") not in self._open:
            since = f"since {iso(device.last_seen_at)[:16]}Z" if device.last_seen_at else "since it was added"
            self._raise(device, "silent", "silent", f"nothing heard {since}", None)

    def close(self, device: Device, cause: Cause, because: str) -> None:
        if alert := self._open.pop((device.id, cause), None):
            alert.closed_at, alert.closed_because = now(), because
            self._record("alert.closed", alert, device)

    def save(self) -> None:
        changed = [alert for alert in self._changed.values() if alert.id not in self._new]
        alerts.save(self._connection, changed, list(self._new.values()))
        if self._events:
            moment = now()
            common = {"created_at": moment, "attempts": 0, "next_attempt_at": moment}
            payloads = [
                orjson.dumps({"type": kind, "timestamp": iso(moment), "data": view}).decode()
                for kind, view in self._events
            ]
            hooks = webhooks.every(self._connection)
            rows = [
                common | {"id": new_id(), "webhook_id": hook.id, "payload": each} for hook in hooks for each in payloads
            ]
            webhooks.enqueue(self._connection, rows)

    def _raise(
        self, device: Device, cause: Cause, severity: Severity, message: str, model: dict[str, str] | None
    ) -> Alert:
        """Open an alert, or make the open one new again: acknowledged and shelved was a milder state."""
        before, moment = self._open.get((device.id, cause)), now()
        alert_id, opened_at = (before.id, before.opened_at) if before else (new_id(), moment)
        alert = self._open[device.id, cause] = Alert(
            device.id, alert_id, cause, severity, message, opened_at, moment, model
        )
        if before:
            alert.note = before.note
        if before is None or alert_id in self._new:
            self._new[alert_id] = alert
        self._record("alert.worsened" if before else "alert.opened", alert, device)
        return alert

    def _ease(
        self, device: Device, alert: Alert, held: Severity | None, forecast: Forecast, occasion: Occasion
    ) -> None:
        if held is None:
            because = {
                "reading": f"{CALM_READINGS} readings in a row were well clear of the limits",
                "refresh": "a new model or setting puts it well clear of the limits",
                "correction": "the record was corrected",
            }
            self.close(device, "life", because[occasion])
        else:
            alert.severity, alert.calm_count = held, 0
            alert.message = forecast["reasons"][0] if forecast["status"] == held else "still close to its limits"
            self._changed[alert.id] = alert

    def _record(self, kind: str, alert: Alert, device: Device) -> None:
        self._changed[alert.id] = alert
        self._events.append((kind, alert_view(alert, place_of(device))))

"""What people are sent: alerts, reminders and the digest, as plain text that fits the service."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode

from app.schemas.alerts import AlertView
from app.schemas.devices import DeviceFilter
from app.schemas.reports import ReportQuery
from app.services.access.principals import SERVICE
from app.services.context import Context
from app.services.fleet import planning, reporting, worklist
from app.services.notify.chat_text import encoded_size
from app.services.notify.outbox import SEVERITIES
from app.services.notify.sender import Message
from app.services.offload import offload_if_large
from app.storage.subscriptions import Subscription
from app.times import in_zone, with_times_in

_HEADINGS = {"failed": "FAILED", "replace": "REPLACE", "test": "TEST", "silent": "SILENT"}
_COUNTED = {"failed": "failed", "replace": "to replace", "test": "to test", "silent": "silent"}
_PLAN_DAYS, _IN_A_DIGEST, _NAMED = 90, 20, 3


@dataclass(frozen=True)
class Writer:
    context: Context
    subscription: Subscription

    def test(self) -> Message:
        where = self.subscription.site or "all sites"
        return Message("Surgewatch: a test", f"Alerts of {where} will come to this address.\n{self._link('/alerts')}")

    def alerts(self, alerts: Sequence[AlertView], is_reminder: bool = False) -> Message:
        counts, sites = Counter(each["severity"] for each in alerts), {each["site"] for each in alerts}
        summary = ", ".join(f"{counts[name]} {_COUNTED[name]}" for name in reversed(SEVERITIES) if counts[name])
        where = f" at {len(sites)} sites" if len(sites) > 1 else f" at {site[:60]}" if (site := sites.pop()) else ""
        title = f"Surgewatch: {summary}{where}" + ", not yet acknowledged" * is_reminder
        return Message(title, self._listed(alerts, title, ""), "failure" if counts["failed"] else "warning")

    def unknown_trips(self, device_ids: Sequence[str]) -> Message:
        more = f" and {len(device_ids) - _NAMED} more" if len(device_ids) > _NAMED else ""
        return Message(
            "Surgewatch: a trip at a device that nobody has created",
            f"A terminal reports a trip at {', '.join(device_ids[:_NAMED])}{more}, but there is no such device, so "
            f"the trip is not stored. Check the module, and adopt the id.\n{self._base}/gateways#unknown",
            "failure",
        )

    def digest(self, unacknowledged: Sequence[AlertView]) -> Message:
        context, site, until = self.context, self.subscription.site, datetime.now(UTC)
        wanted, since = DeviceFilter(site=site), until - timedelta(days=7)
        counts = worklist.count_by_status(context, SERVICE, wanted)
        overdue = sum(worklist.count_by_status(context, SERVICE, DeviceFilter(site=site, overdue=True)).values())
        week = offload_if_large(
            context, None, reporting.report, SERVICE, ReportQuery(site=site, since=since, until=until)
        )["total"]
        plan = planning.Plans(context).get(SERVICE, wanted)
        parts = next(each for each in plan["total"]["horizons"] if each["days"] == _PLAN_DAYS)
        is_simulated = any("simulated" in each["trained_on"] for each in plan["models"])
        lines = [
            "Now: " + ", ".join(f"{count} {status}" for status, count in counts.items()) + ".",
            f"In the last 7 days: failures {week['failures']}, replacements {week['replacements']}, "
            f"surges {week['surges']}.",
            f"Parts to order for {_PLAN_DAYS} days: about {parts['expected']:.0f} ({parts['low']} to {parts['high']})"
            + ", by a model trained on simulation" * is_simulated
            + ".",
            f"Overdue for a test: {overdue}. Alerts that nobody has acknowledged: {len(unacknowledged)}.",
            self._link("/report", since=f"{since:%Y-%m-%d}"),
        ]
        title = f"Surgewatch: the week at {site[:60] if site else 'all sites'}"
        return Message(title, self._listed(unacknowledged, title, "\n".join(lines), _IN_A_DIGEST))

    def _listed(self, alerts: Sequence[AlertView], title: str, opening: str, most: int | None = None) -> str:
        """The worst first, as many as there is room for, and then how many more there are."""
        alerts = sorted(alerts, key=lambda each: (-SEVERITIES.index(each["severity"]), worklist.in_walking_order(each)))
        paragraphs, link = [opening] * bool(opening), self._link("/alerts")
        # Some services put the title into the body, and some count what surrounds the text in the request.
        room = 0.95 * self.subscription.room - encoded_size(f"{title}{opening}And 99999 more: {link}")
        for alert in alerts[:most]:
            paragraph = self._paragraph(alert)
            if (room := room - encoded_size(f"{paragraph}\n\n")) < 0 and paragraphs:
                break
            paragraphs.append(paragraph)
        if more := len(alerts) - len(paragraphs) + bool(opening):
            paragraphs.append(f"And {more} more: {link}")
        return "\n\n".join(paragraphs)

    def _paragraph(self, alert: AlertView) -> str:
        zone, key = self.subscription.timezone, quote(alert["device_id"], safe="")
        place = [
            alert["site"],
            alert["cabinet"] and f"cabinet {alert['cabinet']}",
            alert["slot"] and f"slot {alert['slot']}",
        ]
        is_simulated = "simulated" in (alert["model"] or {}).get("trained_on", "")
        return "\n".join(
            [
                f"{_HEADINGS[alert['severity']]}: {', '.join(filter(None, [*place, alert['device_id']]))}",
                with_times_in(zone, alert["message"])
                + " (by a model trained on simulation)" * is_simulated
                + f". Raised {in_zone(alert['raised_at'], zone)} {zone}.",
                f"{self._base}/devices/{key}" if alert["about"] == "device" else f"{self._base}/gateways",
            ]
        )

    @property
    def _base(self) -> str:
        return str(self.context.settings.public_url or self.subscription.base_url).rstrip("/")

    def _link(self, path: str, **query: str) -> str:
        query |= {"site": self.subscription.site} if self.subscription.site else {}
        return f"{self._base}{path}?{urlencode(query)}".rstrip("?")

"""What people are sent: alerts, storms, reminders and the digest, as plain text that fits the service."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import quote, urlencode

from app.schemas.alerts import AlertView
from app.schemas.devices import DeviceFilter
from app.schemas.reports import ReportQuery
from app.schemas.storms import StormDevice, StormView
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
        where = _at(sites)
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

    def storms(self, storms: Sequence[StormView]) -> Message:
        """One summary of storms that have calmed together, as when a front has passed several sites."""
        sites, link = {each["site"] for each in storms}, self._link("/storms", needs_checks="true")
        where = _at(sites)
        found = [(storm["site"], each) for storm in storms for each in storm["devices"] if each["needs_check"]]
        if storms[1:]:
            found.sort(key=lambda pair: -(pair[1]["dose"] or 0))
        title = f"Surgewatch: {len(found)} to check after {f'{len(storms)} storms' if storms[1:] else 'a storm'}{where}"
        opening = link if storms[1:] else self._storm_overview(storms[0])
        entries = (_to_check(*each) for each in found[:_IN_A_DIGEST])
        return Message(title, self._fitted(title, opening, entries, len(found), link), "warning")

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
        """The worst first."""
        alerts = sorted(alerts, key=lambda each: (-SEVERITIES.index(each["severity"]), worklist.in_walking_order(each)))
        return self._fitted(title, opening, map(self._paragraph, alerts[:most]), len(alerts), self._link("/alerts"))

    def _fitted(self, title: str, opening: str, entries: Iterable[str], total: int, link: str) -> str:
        """As many entries as there is room for, and then how many more of the total there are."""
        paragraphs = [opening] * bool(opening)
        # Some services put the title into the body, and some count what surrounds the text in the request.
        room = 0.95 * self.subscription.room - encoded_size(f"{title}{opening}And 99999 more: {link}")
        for paragraph in entries:
            if (room := room - encoded_size(f"{paragraph}\n\n")) < 0 and paragraphs:
                break
            paragraphs.append(paragraph)
        if more := total - len(paragraphs) + bool(opening):
            paragraphs.append(f"And {more} more: {link}")
        return "\n\n".join(paragraphs)

    def _storm_overview(self, storm: StormView) -> str:
        zone = self.subscription.timezone
        start, end = in_zone(storm["started_at"], zone), in_zone(storm["ended_at"], zone)
        when = "Some time between {} and {}" if storm["timing"] == "between_readings" else "From {} to {}"
        return (
            f"{when.format(start, end)} {zone}. Surges: {storm['surges']}. Modules hit: {storm['modules_hit']}.\n"
            f"{self._base}/storms/{storm['id']}"
        )

    def _paragraph(self, alert: AlertView) -> str:
        zone, key = self.subscription.timezone, quote(alert["device_id"], safe="")
        is_simulated = "simulated" in (alert["model"] or {}).get("trained_on", "")
        return "\n".join(
            [
                f"{_HEADINGS[alert['severity']]}: {_place(alert['site'], alert)}",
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


def _at(sites: set[str | None]) -> str:
    return f" at {len(sites)} sites" if len(sites) > 1 else f" at {site[:60]}" if (site := next(iter(sites))) else ""


def _place(site: str | None, item: AlertView | StormDevice) -> str:
    cabinet, slot = item["cabinet"], item["slot"]
    return ", ".join(filter(None, [site, cabinet and f"cabinet {cabinet}", slot and f"slot {slot}", item["device_id"]]))


def _to_check(site: str | None, module: StormDevice) -> str:
    dose = f" Its dose is that of {module['dose']:.3g} surges at In, or more." if (module["dose"] or 0) >= 1 else ""
    return f"CHECK: {_place(site, module)}\n{'; '.join(module['reasons'])}.{dose}"

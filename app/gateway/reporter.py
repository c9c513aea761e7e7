"""Tells the service that the gateway lives and how it is, and takes a person's orders from there."""

import re
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import product
from typing import NamedTuple, get_args

from app.gateway.components import Component, Link
from app.gateway.entries import Entry, State
from app.gateway.sender import Sender
from app.gateway.service import Service, ServiceAway
from app.gateway.settings import OwnSettings
from app.gateway.spool import Spool, SpoolFull
from app.schemas.gateways import (
    MOST_LISTED,
    MOST_NEW_DEVICES,
    GatewayReport,
    HeldDevice,
    HeldTrip,
    LinkReport,
    Order,
    SetAside,
    Trouble,
)
from app.times import SECOND, iso, now

_SHOWN_ASIDE = 20
_SOONEST_S = 2  # after a change, where that is sooner than the next report
_CLOCK_SLACK_S = 300


class _Contents(NamedTuple):
    counts: dict[State, int]
    oldest_queued_at: int | None
    held: list[tuple[str, int, str | None]]
    aside: list[Entry]
    trips: list[tuple[str | None, str | None]]


class Reporter(Component):
    def __init__(
        self, settings: OwnSettings, service: Service, spool: Spool, links: Sequence[Link], sender: Sender
    ) -> None:
        super().__init__("service")
        self._settings, self._service, self._spool, self._links, self._sender = settings, service, spool, links, sender
        with spool.reading() as session:
            self._name, self._order_done = settings.name or session.recall("name"), session.recall("order")
        if self._name is None:  # kept, since a container's host name is new at each start
            self._name = f"{re.sub('[^A-Za-z0-9]', '', socket.gethostname())[:40] or 'gateway'}-{spool.id[:4]}"
            with spool.writing() as session:
                session.remember("name", self._name)
        self._devices_told: dict[str, bool] = {}  # and whether the service knew them
        self._told: object = None
        self._contents = _Contents(dict.fromkeys(get_args(State), 0), None, [], [], [])  # as last read
        self._started = self._due = time.monotonic()
        self.clock_trouble: str | None = None

    def troubles(self) -> dict[str, str]:
        """Those of single devices come last."""
        found = {"spool": self._spool.trouble, "clock": self.clock_trouble, "sender": self._sender.trouble}
        found |= {link.name: link.trouble for link in self._links}
        for link in self._links:
            found |= {} if link.trouble else link.device_troubles.copy()
        return {about: cause for about, cause in found.items() if cause}

    def step(self) -> None:
        every_s = self._settings.report_every_s
        if not all(link.is_settled for link in self._links) and time.monotonic() < self._started + every_s:
            self.rest(0.1)
            return
        heard = [len(link.devices) for link in self._links]
        state = (self.troubles().keys(), self._sender.changes, self._spool.kept_back, heard, self._order_done)
        if state != self._told or time.monotonic() >= self._due:
            try:
                self._report()
                self._told, self.trouble, self._due = state, None, time.monotonic() + every_s
            except ServiceAway as away:
                self._told, self.trouble, self._due = state, str(away), time.monotonic() + min(every_s, 5)
        self.rest(min(_SOONEST_S, every_s))

    def _report(self) -> None:
        report = self._current()
        answer = self._service.post("gateway-reports", report.model_dump_json().encode(), "order")
        if answer.status != 200:
            raise ServiceAway(answer.cause)
        unknown = set(answer.document["unknown_devices"])
        earlier = {} if answer.document["is_new"] else self._devices_told
        self._devices_told = earlier | {key: key not in unknown for link in report.links for key in link.new_devices}
        for key, link in product(answer.document["new_modules"], self._links):
            link.note_new_module(key)
        ahead_s = (datetime.now(UTC) - datetime.fromisoformat(answer.document["at"])).total_seconds()
        is_off = abs(ahead_s) > _CLOCK_SLACK_S
        self.clock_trouble = f"it differs from the service's by {abs(ahead_s) / 60:,.0f} minutes" if is_off else None
        if order := answer.document["order"]:
            self._obey(order)

    def _obey(self, order: Order) -> None:
        if order["id"] != self._order_done:
            with suppress(SpoolFull):
                with self._spool.writing() as session:
                    (session.resend if order["action"] == "resend" else session.discard)(order["first"], order["last"])
                    session.discard_held(order["held_for"] or "")
                    session.remember("order", order["id"])
                self._order_done = order["id"]

    def _untold(self, link: Link) -> list[str]:
        untold = (key for key in link.devices.copy() if not self._devices_told.get(key))
        return sorted(untold, key=self._devices_told.__contains__)

    def _current(self) -> GatewayReport:
        with suppress(SpoolFull), self._spool.reading() as session:
            aside, trips = session.newest("aside", _SHOWN_ASIDE), session.trips_kept_back(MOST_LISTED)
            self._contents = _Contents(
                session.counts(), session.since("queued"), session.held_devices(_SHOWN_ASIDE), aside, trips
            )
        counts, oldest, held, aside, trips = self._contents
        room = MOST_NEW_DEVICES // len(self._links)
        return GatewayReport(
            name=self._name,
            spool_id=self._spool.id,
            site=self._settings.site,
            report_every_s=self._settings.report_every_s,
            quiet_after_s=self._settings.quiet_after_s,
            links=[
                LinkReport(
                    name=_plain(link.name, 200),
                    is_up=link.trouble is None,
                    new_devices=self._untold(link)[:room],
                )
                for link in self._links
            ],
            troubles=[
                Trouble(about=_plain(about, 200), cause=_plain(cause))
                for about, cause in list(self.troubles().items())[:MOST_LISTED]
            ],
            queued=counts["queued"] + counts["again"],
            behind_s=min(1e9, max(0, now() - oldest) / SECOND) if oldest else 0,
            held=counts["held"],
            most_held=[
                HeldDevice(device_id=key, entries=count, cause=_plain(cause or "")) for key, count, cause in held
            ],
            aside=counts["aside"],
            newest_aside=[
                SetAside(
                    id=each.id or 0,
                    received_at=datetime.fromisoformat(iso(each.received_at)),
                    device_id=each.device_id,
                    source=_plain(each.source, 200),
                    cause=_plain(each.cause or ""),
                    text=_plain(each.text, 200),
                )
                for each in aside
            ],
            trips=[
                HeldTrip(device_id=key, cause=_plain(cause or "its device is not taken yet")) for key, cause in trips
            ],
            order_done=self._order_done,
        )


def _plain(text: str, length: int = 500) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:length])

"""Puts messages into the spool, each once, and gives a reading without a time the gateway's."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import msgspec

from app.gateway.entries import Entry, reading_entry
from app.gateway.mqtt.messages import MOST_BYTES, Item, read_message
from app.gateway.mqtt.settings import MqttSettings
from app.gateway.mqtt.stamps import Arrival, is_news, is_redelivered, time_for
from app.gateway.parts import Link
from app.gateway.spool import Session
from app.times import SECOND, iso

_CLOCK_SLACK = 1800 * SECOND
_UNDATED_CAPTURE = "a retained capture has no time, so it may be from before a repair"
_UNDATED_TRIP = (
    "a retained message shows a trip but has no time, so it may be an earlier module's: "
    "look at the module, record what you find, and discard this"
)


class Arrivals:
    def __init__(self, link: Link, tables: Sequence[MqttSettings]) -> None:
        self._link, self._tables = link, tables
        self._paths_found: set[str] = set()

    def keep(self, session: Session, arrival: Arrival) -> str:
        """Returns what became of it."""
        if not arrival.payload:  # which is how a retained message is cleared
            return "empty"
        if is_redelivered(session, self._link.name, arrival):
            return "redelivered"
        entries = self._entries(session, arrival, read_message(self._tables, arrival.topic, arrival.payload), True)
        for entry in entries:
            session.add(entry)
        return "unreadable" if any(each.state == "aside" for each in entries) else "kept" if entries else "no_news"

    def reads(self, topic: str) -> bool:
        return any(each.matches(topic) for each in self._tables)

    def read_again(self, session: Session, entry: Entry) -> list[Entry]:
        """By today's file, and with the time at which it first came."""
        arrival = Arrival(entry.source, entry.message or b"", entry.received_at, is_retained=entry.is_retained)
        items = read_message(self._tables, arrival.topic, arrival.payload)
        own = [item for item in items if item.device_id == entry.device_id]  # its siblings have entries of their own
        return self._entries(session, arrival, own or items, False)

    def _entries(self, session: Session, arrival: Arrival, items: list[Item], is_fresh: bool) -> list[Entry]:
        entries, earlier = [], Counter[str | None]()
        for item in items:
            at = arrival.received_at + earlier[item.device_id]  # keeps the order within the message
            earlier[item.device_id] += 1
            if is_fresh:
                self._note(session, item, at)
            is_sound = not item.problem
            if item.is_empty or (is_sound and is_fresh and arrival.is_retained and not is_news(session, item, arrival)):
                continue
            if is_sound and item.time_field not in item.fields:
                if not arrival.is_retained:
                    at = time_for(session, item, arrival, at) if is_fresh else at
                    item.fields[item.time_field] = iso(at)
                elif item.shows_trip or item.is_capture:
                    item.problem = _UNDATED_CAPTURE if item.is_capture else _UNDATED_TRIP
                else:
                    continue
            entries.append(self._entry(item, arrival, at))
        return entries

    def _note(self, session: Session, item: Item, at: int) -> None:
        """What is amiss, though the reading may go on. A misspelt path would lose a trip in silence."""
        for path in set(item.has) - self._paths_found:
            self._paths_found.add(path)
            session.remember(f"found {self._link.name} {path}", True)
            self._link.note(f"path {path}", None)
        for path in () if item.is_foreign else set(item.lacks) - self._paths_found:
            if not session.recall(f"found {self._link.name} {path}"):
                self._link.note(f"path {path}", "no message has had it yet: check its spelling, or mark it optional")
        if item.device_id:
            stated, trouble = item.fields.get(item.time_field), None
            if item.is_empty:
                trouble = "its sender could read none of its values"
            elif stated and datetime.fromisoformat(stated).timestamp() * SECOND > at + _CLOCK_SLACK:
                trouble = f"it gave the time {stated}, which is still to come: check its clock and time zone"
            self._link.hear(item.device_id)
            self._link.note(item.device_id, trouble)

    def _entry(self, item: Item, arrival: Arrival, at: int) -> Entry:
        if item.problem or item.device_id is None:
            entry = Entry(arrival.topic, at, item.device_id, state="aside", cause=item.problem)
        elif item.is_capture:
            entry = Entry(arrival.topic, at, item.device_id, msgspec.json.encode(item.fields), is_capture=True)
        else:
            entry = reading_entry(item.device_id, item.fields, arrival.topic, at)
        if entry.body is None or len(item.message) <= MOST_BYTES:  # a large capture is not kept twice
            entry.message, entry.link = item.message, self._link.name
        entry.shows_trip, entry.is_retained = item.shows_trip, arrival.is_retained
        return entry

"""Puts messages into the spool, each once, and gives a reading without a time the gateway's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import msgspec

from app.gateway.components import Link
from app.gateway.entries import Entry, reading_entry
from app.gateway.mqtt.messages import MOST_BYTES, Item, read_message
from app.gateway.mqtt.settings import MqttSettings
from app.gateway.mqtt.stamps import Arrival, is_news, is_redelivered, is_repeated_surge, time_for
from app.gateway.spool import Session
from app.gateway.values import OF_LAST_SURGE, VALUE_NAMES
from app.times import DAY, SECOND, iso

_WORTH_A_TROUBLE = 1800 * SECOND  # of a terminal's clock being ahead
_SENT_KEPT = 400 * DAY
_UNHEARD_TOPIC = (
    "the broker grants it, but nothing has come on it yet: check its spelling, and that the broker lets this user "
    "read it; or mark its table optional"
)
_UNDATED_CAPTURE = "a retained capture has no time, so it may be from before a repair"
_UNDATED_TRIP = (
    "a retained message shows a trip but has no time, so it may be an earlier module's: "
    "look at the module, record what you find, and discard this"
)


class Arrivals:
    def __init__(self, link: Link, tables: Sequence[MqttSettings]) -> None:
        self._link, self._tables = link, tables
        self._found: set[str] = set()  # the topics and paths that have come
        self._bad_values: dict[str, set[str]] = {}

    def keep(self, session: Session, arrival: Arrival) -> str:
        """Returns what became of it."""
        for table in self._tables:
            if f"topic {table.topic}" not in self._found and table.matches(arrival.topic):
                self._note_found(session, f"topic {table.topic}")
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
        """By today's file, and with the time at which it first came. What was sent of it then is left out."""
        arrival = Arrival(entry.source, entry.message or b"", entry.received_at, is_retained=entry.is_retained)
        items = read_message(self._tables, arrival.topic, arrival.payload)
        own = [item for item in items if item.device_id == entry.device_id]  # its siblings have entries of their own
        if len(own) == 1 and entry.body is None:
            for name in session.recall(_sent_key(entry)) or ():
                own[0].fields.pop(name, None)
        return self._entries(session, arrival, own or items, False)

    def _entries(self, session: Session, arrival: Arrival, items: list[Item], is_fresh: bool) -> list[Entry]:
        entries, earlier = [], Counter[str | None]()
        for item in items:
            at = arrival.received_at + earlier[item.device_id]  # keeps the order within the message
            earlier[item.device_id] += 1
            if is_fresh:
                self._note(session, item, at)
            if is_fresh and not item.problem:
                if arrival.is_retained and not is_news(session, item, arrival):
                    continue
                if not item.is_capture and is_repeated_surge(session, item):
                    item.fields = {name: value for name, value in item.fields.items() if name not in OF_LAST_SURGE}
            is_wanted = not item.is_empty
            if is_wanted and not item.problem and item.time_field not in item.fields:
                if not arrival.is_retained:
                    at = time_for(session, item, arrival, at) if is_fresh else at
                    item.fields[item.time_field] = iso(at)
                elif item.shows_trip or item.is_capture:
                    item.problem = _UNDATED_CAPTURE if item.is_capture else _UNDATED_TRIP
                else:
                    is_wanted = False
            if is_wanted:
                entries.append(self._entry(item, arrival, at))
            if item.may_hide_trip and not item.problem:
                entries.append(self._unread_part(session, item, arrival, at, is_wanted))
        return entries

    def _unread_part(self, session: Session, item: Item, arrival: Arrival, at: int, is_rest_sent: bool) -> Entry:
        """The message is set aside too, to be read again when the gateway's file has been mended."""
        unread = replace(item, problem=f"{item.left_out_in_words}; its other values were read", shows_trip=False)
        entry = self._entry(unread, arrival, at)
        if is_rest_sent:
            sent = item.fields.keys() - {"measured_at", "surge_count", "counter_epoch"}
            session.remember(_sent_key(entry), [*sent, *(session.recall(_sent_key(entry)) or ())], at + _SENT_KEPT)
        return entry

    def note_unheard_topics(self, session: Session) -> None:
        """A broker may grant a topic and then deliver nothing, as Mosquitto does where its ACL forbids reading."""
        for table in self._tables:
            if not table.optional and not self._has_come(session, f"topic {table.topic}"):
                self._link.note(f"topic {table.topic}", _UNHEARD_TOPIC)

    def _has_come(self, session: Session, what: str) -> bool:
        return what in self._found or bool(session.recall(f"found {self._link.name} {what.removeprefix('path ')}"))

    def _note_found(self, session: Session, what: str) -> None:
        if what not in self._found:
            self._found.add(what)
            session.remember(f"found {self._link.name} {what.removeprefix('path ')}", True)
            self._link.note(what, None)

    def _note(self, session: Session, item: Item, at: int) -> None:
        """What is amiss, though the reading may go on. A misspelt path would lose a trip in silence."""
        for path in item.has:
            self._note_found(session, f"path {path}")
        for path in () if item.is_foreign else item.lacks:
            if not self._has_come(session, f"path {path}"):
                self._link.note(f"path {path}", "no message has had it yet: check its spelling, or mark it optional")
        if item.device_id:
            stated, trouble = item.fields.get(item.time_field), None
            if item.left_out and not item.problem:
                trouble = f"left out: {item.left_out_in_words}"
            elif item.lacks_contact:
                trouble = "its sender could not read its contact"
            elif item.is_empty:
                trouble = "its sender could read or decode none of its values"
            elif stated and datetime.fromisoformat(stated).timestamp() * SECOND > at + _WORTH_A_TROUBLE:
                trouble = f"it gave the time {stated}, which is still to come: check its clock and time zone"
            self._link.hear(item.device_id)
            self._note_device(item, trouble)

    def _note_device(self, item: Item, trouble: str | None) -> None:
        """A value that was left out stays a trouble until a good one comes, though others come between."""
        key = item.device_id or ""
        bad = (self._bad_values.pop(key, set()) - item.fields.keys()) | (item.left_out.keys() & set(VALUE_NAMES))
        if item.lacks_contact:
            bad.add("disconnected")
        if bad:
            self._bad_values[key] = bad
        if trouble or not bad:
            self._link.note(key, trouble)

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


def _sent_key(entry: Entry) -> str:
    return f"sent of {entry.device_id} {entry.received_at}"

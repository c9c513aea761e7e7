"""Puts messages into the spool, each once, and gives a reading without a time the gateway's."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from app.gateway.entries import Entry, reading_entry
from app.gateway.mqtt.messages import MOST_BYTES, Item, read_message
from app.gateway.mqtt.settings import MqttSettings
from app.gateway.parts import Link
from app.gateway.spool import Session
from app.times import SECOND, iso

_REPEAT = 600 * SECOND  # the same message again within this time is a resend, and after it a heartbeat
_REPLAY = 3600 * SECOND  # how far back a terminal, or a broker that was restored, may start again
_UNDATED_CAPTURE = "a retained capture has no time, so it may be from before a repair"
_UNDATED_TRIP = (
    "a retained message shows a trip but has no time, so it may be an earlier module's: "
    "look at the module, record what you find, and discard this"
)


@dataclass
class Arrival:
    topic: str
    payload: bytes
    received_at: int
    packet_id: int = 0  # none at QoS 0
    is_retained: bool = False
    is_duplicate: bool = False
    needs_ack: bool = True


class _Stamp(NamedTuple):
    """The time that a message without one was given."""

    digest: str
    at: int
    surge_count: int | None
    packet_id: int


class Arrivals:
    def __init__(self, link: Link, tables: Sequence[MqttSettings]) -> None:
        self._link, self._tables = link, tables

    def keep(self, session: Session, arrival: Arrival) -> str:
        """Returns what became of it."""
        if not arrival.payload:  # which is how a retained message is cleared
            return "empty"
        if self._is_redelivered(session, arrival):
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
        return self._entries(session, arrival, read_message(self._tables, arrival.topic, arrival.payload), False)

    def _is_redelivered(self, session: Session, arrival: Arrival) -> bool:
        """A broker sends again, under the same packet id, what it has had no acknowledgement for."""
        if not arrival.packet_id:
            return False
        key, digest = f"packet {self._link.name} {arrival.packet_id}", _digest(arrival.topic, arrival.payload)
        if arrival.is_duplicate and session.recall(key) == digest:
            return True
        session.remember(key, digest)
        return False

    def _entries(self, session: Session, arrival: Arrival, items: list[Item], is_fresh: bool) -> list[Entry]:
        entries, earlier = [], Counter[str | None]()
        for item in items:
            at = arrival.received_at + earlier[item.device_id]  # keeps the order within the message
            earlier[item.device_id] += 1
            if item.device_id and is_fresh:
                self._link.hear(item.device_id)
                self._link.note(item.device_id, "its sender could read none of its values" if item.is_empty else None)
            if item.is_empty:
                continue
            if not item.problem and item.time_field not in item.fields:
                if not arrival.is_retained:
                    at = _time_for(session, item, arrival, at) if is_fresh else at
                    item.fields[item.time_field] = iso(at)
                elif (not is_fresh or _is_news(session, item, arrival)) and (item.shows_trip or item.is_capture):
                    item.problem = _UNDATED_CAPTURE if item.is_capture else _UNDATED_TRIP
                else:
                    continue
            entries.append(self._entry(item, arrival, at))
        return entries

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


def _digest(topic: str, payload: bytes) -> str:
    digest = hashlib.blake2b(topic.encode() + b"\0", digest_size=12)
    digest.update(payload)
    return digest.hexdigest()


def _stamp(item: Item, arrival: Arrival, at: int) -> _Stamp:
    count = None if item.is_capture else item.fields.get("surge_count")
    return _Stamp(_digest(arrival.topic, item.message), at, count, arrival.packet_id)


def _recall(session: Session, key: str) -> _Stamp | None:
    return _Stamp(*kept) if (kept := session.recall(key)) else None


def _is_news(session: Session, item: Item, arrival: Arrival) -> bool:
    """Whether a retained message differs from the last that was seen of its device on this topic."""
    key, digest = f"seen {item.device_id} {arrival.topic}", _digest(arrival.topic, item.message)
    if session.recall(key) == digest:
        return False
    session.remember(key, digest)
    return True


def _time_for(session: Session, item: Item, arrival: Arrival, at: int) -> int:
    """A resend gets the time that it got before, by which the service knows it."""
    new = _stamp(item, arrival, at)
    last_key, own_key = f"last {item.device_id}", f"stamp {item.device_id} {new.digest}"
    last, earlier = _recall(session, last_key), _recall(session, own_key)
    if last and last.digest == new.digest and abs(at - last.at) < _REPEAT:
        return last.at
    if last and earlier and new.surge_count is not None and new.surge_count < (last.surge_count or 0):
        # An old count with a new time would read as a counter reset. But a 0 may be one, and a trip must not be lost.
        is_same_packet = bool(new.packet_id) and new.packet_id == earlier.packet_id
        if is_same_packet or not (new.surge_count == 0 or item.shows_trip):
            return earlier.at
    _is_news(session, item, arrival)
    session.remember(last_key, list(new))
    session.remember(own_key, list(new), at + _REPLAY)
    return at

"""The gateway's time for a message that has none. A resend gets the same again, by which the service knows it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from app.gateway.entries import PARTS_WITHIN_S
from app.gateway.mqtt.messages import Item
from app.gateway.spool import Session
from app.times import DAY, SECOND

_REPEAT = 600 * SECOND  # the same message again within this time is a resend, and after it a heartbeat
_REPLAY = 3600 * SECOND  # how far back a terminal may start again
_REMEMBERED = 3650 * DAY


@dataclass(slots=True)
class Arrival:
    topic: str
    payload: bytes
    received_at: int
    packet_id: int = 0  # none at QoS 0
    is_retained: bool = False
    is_duplicate: bool = False
    needs_ack: bool = True
    first_came_at: int | None = None  # under this packet id, as from a broker that was restored from its disk


class _Stamp(NamedTuple):
    digest: str
    at: int
    surge_count: int | None
    names: Sequence[str] = ()  # of the values that have this time


def is_redelivered(session: Session, link: str, arrival: Arrival) -> bool:
    """A broker sends again, under the same packet id, what it has had no acknowledgement for."""
    arrival.first_came_at = None
    if not arrival.packet_id:
        return False
    key, digest = f"packet {link} {arrival.packet_id}", _digest(arrival.topic, arrival.payload)
    earlier = _recall(session, key)
    if earlier and earlier.digest == digest:
        arrival.first_came_at = earlier.at
        return arrival.is_duplicate
    session.remember(key, [digest, arrival.received_at, None])
    return False


def is_news(session: Session, item: Item, arrival: Arrival) -> bool:
    """Whether it differs from the last that was seen of its device on this topic."""
    key, digest = f"seen {item.device_id} {arrival.topic}", _digest(arrival.topic, item.message)
    if session.recall(key) == digest:
        return False
    session.remember(key, digest, arrival.received_at + _REMEMBERED)
    return True


def time_for(session: Session, item: Item, arrival: Arrival, at: int) -> int:
    """A terminal's own word of a trip is never taken for a resend: the module may be another by now."""
    count = None if item.is_capture else item.fields.get("surge_count")
    new = _Stamp(_digest(arrival.topic, item.message), at, count, list(item.fields))
    last_key, own_key = f"last {item.device_id}", f"stamp {item.device_id} {new.digest}"
    last, earlier = _recall(session, last_key), _recall(session, own_key)
    if last and last.digest == new.digest and abs(at - last.at) < _REPEAT and not item.shows_trip:
        return last.at
    if last and new.surge_count is not None and new.surge_count < (last.surge_count or 0):
        # An old count with a new time would read as a counter reset. A 0 may well be one.
        if earlier and (arrival.first_came_at or not (new.surge_count == 0 or item.shows_trip)):
            return earlier.at
        if arrival.first_came_at:
            return arrival.first_came_at + at - arrival.received_at
    if (
        last
        and last.names
        and 0 <= at - last.at < PARTS_WITHIN_S * SECOND
        and item.fields.keys().isdisjoint(last.names)
    ):
        # Values that come one at a time get one time, and so make one reading.
        at = last.at
        new = _Stamp(new.digest, at, last.surge_count if count is None else count, [*last.names, *new.names])
    is_news(session, item, arrival)
    session.remember(last_key, list(new), at + _REMEMBERED)
    session.remember(own_key, list(new), at + _REPLAY)
    return at


def is_repeated_peak(session: Session, item: Item) -> bool:
    """Whether its peak is the device's last one again, with no surge counted since. It remembers both.

    A poller repeats the terminal's last peak, which would count against a module that was fitted since.
    """
    key, count, peak = f"peak {item.device_id}", item.fields.get("surge_count"), item.fields.get("peak_current_ka")
    last = session.recall(key)
    if peak is None:
        if last and count not in (None, 0, last["count"]):
            session.remember(key, None)  # the peak that follows is this surge's, whatever its size
        return False
    if last and peak == last["peak"] and count in (None, 0, last["count"]):
        return True
    session.remember(key, {"count": count, "peak": peak})
    return False


def _digest(topic: str, payload: bytes) -> str:
    digest = hashlib.blake2b(topic.encode() + b"\0", digest_size=12)
    digest.update(payload)
    return digest.hexdigest()


def _recall(session: Session, key: str) -> _Stamp | None:
    return _Stamp(*kept) if (kept := session.recall(key)) else None

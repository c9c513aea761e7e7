"""The gateway's time for a message that has none. A resend gets the same again, by which the service knows it."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

from app.gateway.entries import PARTS_WITHIN_S
from app.gateway.mqtt.messages import Item
from app.gateway.spool import Session
from app.gateway.values import OF_LAST_SURGE
from app.times import DAY, SECOND

_REPEAT = 600 * SECOND  # the same message again within this time is a resend, and after it a heartbeat
_REPLAY = 3600 * SECOND  # how far back a terminal may start again
_SURGES_KEPT = 10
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


class _SurgeValue(NamedTuple):
    """One value of a surge."""

    surge_count: int | None
    value: float
    measured_at: str | None  # of the message that first told of it
    name: str = "peak_current_ka"


def is_repeated_surge(session: Session, item: Item) -> bool:
    """Whether all that it says of a surge was told by other messages. It remembers the latest surges.

    A poller repeats the terminal's last surge, which would count against a module that was fitted since.
    """
    key, time = f"surges {item.device_id}", item.fields.get("measured_at")
    last_count, kept = session.recall(key) or (None, [])
    count, by_name = item.fields.get("surge_count", last_count), defaultdict[str, list[_SurgeValue]](list)
    for each in starmap(_SurgeValue, kept):
        by_name[each.name].append(each)
    for name, earlier in by_name.items():
        if name not in item.fields and earlier[-1].surge_count is None:  # its count has followed it
            earlier[-1] = earlier[-1]._replace(surge_count=count)
    told = [_SurgeValue(count, item.fields[name], time, name) for name in item.fields.keys() & OF_LAST_SURGE]
    repeats = [_add_unless_repeated(by_name[each.name], each) for each in told]
    if by_name or item.lacks:  # what it lacks may be the peak, which then comes apart
        session.remember(key, [count, [list(each) for some in by_name.values() for each in some[-_SURGES_KEPT:]]])
    return bool(repeats) and all(repeats)


def _add_unless_repeated(earlier: list[_SurgeValue], new: _SurgeValue) -> bool:
    """Return whether a message of another time has told this value."""
    # A counter at 0 was reset. A terminal that replays its messages goes back to an earlier surge.
    last, time = earlier[-1] if earlier else None, new.measured_at
    is_last = last is not None and last.value == new.value and new.surge_count in (None, 0, last.surge_count)
    is_replay = time is not None and last is not None and time < (last.measured_at or "")
    same = earlier[-1:] if is_last else [each for each in earlier if is_replay and each[:2] == new[:2]]
    earlier += [] if same or is_replay else [new]
    return bool(same) and not (time and any(each.measured_at == time for each in same))


def _digest(topic: str, payload: bytes) -> str:
    digest = hashlib.blake2b(topic.encode() + b"\0", digest_size=12)
    digest.update(payload)
    return digest.hexdigest()


def _recall(session: Session, key: str) -> _Stamp | None:
    return _Stamp(*kept) if (kept := session.recall(key)) else None

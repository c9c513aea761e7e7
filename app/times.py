"""Times are whole microseconds since 1970 inside, and ISO 8601 in UTC outside."""

import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

SECOND = 1_000_000
DAY = 86_400 * SECOND
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_TICK = timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _TICK


@lru_cache(maxsize=4096)  # a batch shares its time of receipt, and a forecast its reading's time
def iso(micros: int) -> str:
    return (_NAIVE_EPOCH + _TICK * micros).isoformat() + "Z"


def iso_or_none(micros: int | None) -> str | None:
    return None if micros is None else iso(micros)

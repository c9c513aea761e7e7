"""Times as terminals write them."""

import math
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from app.gateway.mqtt.settings import TimeUnit

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_FAR_FUTURE_S = 10**10  # the year 2286; a larger number must be in a smaller unit
_NUMBER = re.compile(r"\d+(\.\d+)?", re.ASCII)
_HAS_A_CLOCK = re.compile(r"\d{4}-?\d\d-?\d\d[T ]\d\d.*", re.ASCII)
_SEPARATED = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)[T ,]+(\d\d?):", re.ASCII)  # 2026/7/14 3:12:09
# 20260714031209, also without its century or its seconds, or with milliseconds. As a count of milliseconds since
# 1970, any of these would lie before 1990.
_MONTH_TO_MINUTE = r"((?:0[1-9]|1[0-2])[0-3]\d)([0-2]\d[0-5]\d)"
_COMPACT = re.compile(rf"(?:20(\d\d)|([2-5]\d)(?=\d{{10}}$)){_MONTH_TO_MINUTE}(?:([0-5]\d)(\d{{3}})?)?", re.ASCII)


def read_time(raw: object, unit: TimeUnit | None, zone: str | None) -> datetime | None:
    """None where there is none, for which terminals also write 0."""
    if raw in (None, "", "0", 0):
        return None
    text = str(raw).strip()
    try:
        if not unit and (compact := _COMPACT.fullmatch(text)):
            year, short_year, day, minute, seconds, milliseconds = compact.groups("")
            text = f"20{year or short_year}{day}T{minute}{seconds or '00'}.{milliseconds or 0}"
        text = _SEPARATED.sub(lambda found: "{}-{:0>2}-{:0>2}T{:0>2}:".format(*found.groups()), text)
        if _NUMBER.fullmatch(text) and math.isfinite(number := float(text) if "." in text else int(text)):
            fitting = (each for each in _PER_SECOND.values() if number < _FAR_FUTURE_S * each)
            per_second = _PER_SECOND[unit] if unit else next(fitting, 1)
            return _EPOCH + timedelta(microseconds=number * 10**6 // per_second)
        moment = datetime.fromisoformat(text if _HAS_A_CLOCK.fullmatch(text) else "")
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is no time in {unit or 'seconds, milliseconds or ISO 8601'}") from None
    if moment.tzinfo:
        return moment
    if zone is None:
        raise ValueError(f"{text[:40]!r} names no zone: give this topic a timezone")
    local = moment.replace(tzinfo=ZoneInfo(zone))
    # Of an hour that comes twice, the later one that is not still to come.
    later = local.replace(fold=1)
    return later if later.timestamp() <= datetime.now(UTC).timestamp() + 600 else local

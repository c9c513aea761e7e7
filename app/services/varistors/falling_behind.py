"""How much may be replayed under a lock, and the mark on a device that needs more."""

import math
import time

import orjson
import sqlalchemy as sa

from app.findings import finding
from app.services.context import Context
from app.services.offload import MANY_READINGS
from app.storage import readings
from app.storage.devices import Device
from app.times import now
from app.wording import in_words

_WORTH_COUNTING = 100  # readings, of which most may be earlier modules'


class Allowance:
    """How many readings the writer may replay itself, while others wait. It grows with time and with work done."""

    _MOST, _A_SECOND, _FOR_EACH_READING = 3000, 1000, 40

    def __init__(self) -> None:
        self._left, self._counted_at = float(self._MOST), time.monotonic()

    def begin(self, incoming: int) -> None:
        since, self._counted_at = self._counted_at, time.monotonic()
        saved = min(self._MOST, self._left + self._A_SECOND * (self._counted_at - since))
        self._left = saved + self._FOR_EACH_READING * incoming

    def spend(self, device: Device, replayed: int) -> bool:
        cost = replayed + device.last_reading_id // 25  # all of its readings are looked through
        if cost > self._left:
            return False
        self._left -= cost
        return True


class Budget:
    """How many readings one transaction may go through while there are others to serve."""

    _FOR_EACH_FORECAST = 5

    def __init__(self, connection: sa.Connection, context: Context) -> None:
        self._connection, self._left = connection, 2 * MANY_READINGS if context.is_serving else math.inf

    def spend(self, device: Device, forecasts: int = 0) -> bool:
        if self._left == math.inf:
            return True
        size = device.last_reading_id
        if size > _WORTH_COUNTING and device.module_since:
            size = readings.count(self._connection, device.id, device.module_since)
        cost = size + self._FOR_EACH_FORECAST * min(size, forecasts)
        if size > MANY_READINGS or cost > self._left:
            return False
        self._left -= cost
        return True


def fall_behind(device: Device, because: str | None = None, at: int | None = None) -> None:
    """Its forecast is marked stale until its history has been replayed. A correction outdates a replay under way."""
    if not device.behind_since:
        mark_stale(device)
        device.behind_since = at or now()
    elif because:
        outdate_replays(device)
    device.behind_because = because or device.behind_because


def outdate_replays(device: Device) -> None:
    """A replay counts only while this is what it was at its start."""
    device.behind_since = (device.behind_since or 0) + 1


def mark_caught_up(device: Device) -> None:
    device.behind_since = device.behind_because = None


def mark_stale(device: Device) -> None:
    if device.latest:
        forecast, note = orjson.loads(device.latest), finding("catching_up")
        forecast |= {"stale": True, "findings": [*forecast.get("findings", ()), note]}
        forecast["reasons"].append(in_words(note))
        device.latest = orjson.dumps(forecast)

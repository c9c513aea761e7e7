"""The one way in for readings: a single post, a batch and an import all come through `store_readings`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.errors import Conflict, Refusal, Unavailable
from app.schemas.readings import ReadingIn
from app.services.access.principals import require_kind
from app.services.alerts.book import AlertBook
from app.services.context import Context
from app.services.varistors.judging import current_summary, judge, rebuilt_summary, stored_summary
from app.storage import devices, readings, work
from app.storage.devices import Device
from app.storage.readings import StoredReading
from app.times import now, to_micros
from app.varistor.identity import Counter, counter_of, is_close, is_remeasurement, repeats
from app.varistor.ordering import rank
from app.varistor.summary import Summary, extend


class Incoming(NamedTuple):
    device_id: str
    posted: ReadingIn
    placed_at: int | None = None  # for a reading with no trusted time that an import assigns to an earlier module
    in_any_module: bool = False  # a file that names no modules may repeat readings from before a replacement


class Taken(NamedTuple):
    is_new: bool
    stored: StoredReading
    module: int
    device: Device


Outcome = Taken | Refusal


class DeviceBusy(Unavailable):
    """Another transaction holds the device."""


def ingest(context: Context, items: Sequence[Incoming]) -> list[Outcome]:
    """Returns only after the commit. A device that is locked, as by a long import, must not hold up the others."""
    with context.database.write() as connection:
        ids = {item.device_id for item in items}
        locked = devices.lock(connection, ids, wait=False)
        busy = devices.get_many(connection, list(ids - set(locked))) if len(locked) < len(ids) else {}
        outcomes = store_readings(connection, context, locked, items, live=True)
    return [
        DeviceBusy(f"{item.device_id} is busy; try again") if item.device_id in busy else outcome
        for item, outcome in zip(items, outcomes, strict=True)
    ]


def store_readings(
    connection: sa.Connection, context: Context, locked: dict[str, Device], items: Sequence[Incoming], live: bool
) -> list[Outcome]:
    """Store, forecast once per device, and raise alerts. A `live` post, unlike an import, is a sign of life."""
    moment = now()
    places = defaultdict(list)
    for place, item in enumerate(items):
        places[item.device_id].append(place)
    outcomes: dict[int, Outcome] = {}
    intakes = []
    for device_id, own in places.items():
        try:
            intake = _Intake(connection, require_kind(locked.get(device_id), device_id, "varistor"), moment)
        except Refusal as refusal:
            outcomes |= dict.fromkeys(own, refusal)
            continue
        intake.recall([items[place].posted for place in own])
        for place in own:
            outcomes[place] = intake.take(items[place])
        if live or intake.new:
            intakes.append(intake)

    readings.insert(connection, [stored for intake in intakes for stored in intake.new])
    book = AlertBook(connection, [intake.device.id for intake in intakes])
    changed = [(intake.device, summary) for intake in intakes if (summary := intake.summary())]
    judge(connection, context, changed, book, "reading")
    for intake in intakes:
        heard = moment if live else min(moment, max(stored.placed_at for stored in intake.new))
        intake.device.last_seen_at = max(intake.device.last_seen_at or 0, heard)
        if live:
            book.close(intake.device, "silent", "the device is heard again")
    devices.save_state(connection, [intake.device for intake in intakes])
    book.save()
    return [outcomes[place] for place in range(len(items))]


class _Intake:
    """One device's share of a transaction."""

    def __init__(self, connection: sa.Connection, device: Device, moment: int) -> None:
        self._connection, self.device, self._moment = connection, device, moment
        self._known: dict[tuple[object, ...], list[StoredReading]] = {}
        self._replacements: list[int] | None = None
        self._highest_new: dict[int, Counter] = {}  # by module
        self.new: list[StoredReading] = []

    def recall(self, posted: list[ReadingIn]) -> None:
        """Load the stored readings that the incoming ones could repeat."""
        if reached := [each for each in posted if each.surge_count <= self.device.highest_count]:
            keys = {(each.surge_count, to_micros(each.measured_at) if each.measured_at else None) for each in reached}
            for stored in readings.at_counts_and_times(self._connection, self.device.id, keys):
                self._known.setdefault(self._identity(stored), []).append(stored)

    def take(self, item: Incoming) -> Outcome:
        device, posted = self.device, item.posted
        reading, fit = posted.derive(self._moment)
        placed_at = device.place_in_time(reading.measured_at, self._moment, item.placed_at)
        stored = StoredReading(reading, device.id, device.last_reading_id + 1, placed_at, posted.u_0_1ma_v)
        if fit and posted.sweep:
            stored.constant_c = fit.constant_c
            stored.sweep = {"voltage_v": posted.sweep.voltage_v, "current_a": posted.sweep.current_a}
        twins = self._known.setdefault(self._identity(stored), [])
        if item.in_any_module and reading.measured_at is None:
            for earlier in range(1, device.module):
                for twin in self._known.get((*reading.identity, earlier), []):
                    if _repeats(stored, twin):
                        return Taken(False, twin, earlier, device)
        module = self._module_at(placed_at)
        if twins:
            if same := next((twin for twin in twins if _repeats(stored, twin)), None):
                return Taken(False, same, self._module_at(same.placed_at), device)
            rival = next((twin for twin in twins if twin.voided_at is None), None)
            if rival and not is_remeasurement(reading, self._latest_counter(module)):
                return _conflict(rival)
        self._highest_new[module] = max(counter_of(reading), self._highest_new.get(module, (0, 0)))
        twins.append(stored)
        self.new.append(stored)
        device.last_reading_id, device.highest_count = stored.id, max(device.highest_count, reading.surge_count)
        return Taken(True, stored, module, device)

    def _latest_counter(self, module: int) -> Counter | None:
        counters = [self._highest_new[module]] if module in self._highest_new else []
        if module == self.device.module and (summary := current_summary(self._connection, self.device)).readings:
            counters.append((summary.epoch, summary.last_rank[0]))
        return max(counters, default=None)

    def summary(self) -> Summary | None:
        """The installed module's summary, if it changed. The new readings must be in the database by now."""
        since = self.device.module_since
        added = [stored.reading for stored in self.new if since is None or stored.placed_at >= since]
        if not added:
            return None
        summary = stored_summary(self.device)
        if summary and all(extend(summary, reading) for reading in sorted(added, key=rank)):
            return summary
        return rebuilt_summary(self._connection, self.device)

    def _identity(self, stored: StoredReading) -> tuple[object, ...]:
        timed = stored.reading.measured_at is not None
        return *stored.reading.identity, None if timed else self._module_at(stored.placed_at)

    def _module_at(self, time: int) -> int:
        if self.device.module_since is None or time >= self.device.module_since:
            return self.device.module
        if self._replacements is None:
            self._replacements = work.times(self._connection, self.device.id)
        return work.module_at(self._replacements, time)


def _repeats(new: StoredReading, old: StoredReading) -> bool:
    """Two sweeps are compared as posted."""
    if new.sweep and old.sweep:
        return (
            new.sweep == old.sweep
            and new.reading.values[2:] == old.reading.values[2:]
            and is_close(new.reading.u_1ma_v, old.reading.u_1ma_v)
        )
    return repeats(new.reading, old.reading)


def _conflict(stored: StoredReading) -> Conflict:
    return Conflict(
        f"reading {stored.id} has the same surge_count ({stored.reading.surge_count}), counter_epoch and measured_at, "
        "but other values; give a re-measurement its own measured_at, raise counter_epoch after a counter restart, "
        "and record a replacement for a new module",
        "surge_count",
    )

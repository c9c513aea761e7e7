"""Derive the outcomes of one device's modules from its readings: by a replay, or by adding the newest."""

import sys
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
from msgspec import Struct

from app.storage import modules
from app.storage.modules import Module
from app.storage.outcomes import Varistor
from app.storage.readings import StoredReading
from app.varistor.failures import is_decades_old
from app.varistor.hits import HitLog
from app.varistor.ordering import Rank, order_readings, rank
from app.varistor.outcomes import Groups, ModuleRecord, Observed, observe, observe_next, summaries_at
from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.summary import Summary, pack, replay, summarise, unpack


class Snapshot(Struct, array_like=True, gc=False):
    """A module at the start of one of its spells. Its summary stays packed until it is used, since a fleet has many."""

    summary: bytes
    observed: Observed | None = None  # for a backtest to go on from; only where the module's readings are in order


Snapshots = dict[int, dict[int, Snapshot]]  # by module number and time


class DeviceOutcome(Struct, array_like=True, gc=False):
    """What is stored of a device's readings. `observed` and `summaries` have an entry for each module."""

    observed: list[Observed] = []
    summaries: list[bytes] = []
    surges: HitLog = msgspec.field(default_factory=HitLog)
    first_posted_at: int | None = None  # the earliest `known_at` of a reading that was not only imported
    last_snapshot_at: int = 0


@dataclass
class History:
    """A varistor's modules, with what their readings say."""

    device: Varistor
    modules: Sequence[Module]
    limits: Sequence[Limits]  # of each module
    outcome: DeviceOutcome = field(default_factory=DeviceOutcome)
    snapshots: Snapshots = field(default_factory=dict)
    until: int | None = None  # the readings that were known only later are left out
    is_changed: bool = False  # since it was stored

    @cached_property
    def records(self) -> list[ModuleRecord]:
        """One for each module, the oldest first, without readings."""
        return [self._record(number, (), each) for number, each in enumerate(self.outcome.observed, start=1)]

    @property
    def watched_from(self) -> int:
        """The time from which every failure at this position would be on record.

        That is since the device was listed, or since its first posted reading if that is dated earlier. Of a complete
        history it is the earliest date.
        """
        times = [self.device.created_at, self.outcome.first_posted_at]
        if self.device.history_complete:
            times += [each.installed_at for each in self.modules] + [each.first_at for each in self.outcome.observed]
        return min(time for time in times if time is not None)

    def known_at(self, time: int) -> list[ModuleRecord]:
        """Return the records as they stood at a time, after which the history must hold no readings."""
        return [known for record in self.records if (known := record.as_known_at(time))]

    def summary(self, number: int) -> Summary:
        return _unpacked(self.outcome.summaries[number - 1])

    def summary_at(self, number: int, time: int) -> Summary:
        """Return a module's summary at a time for which it has a snapshot."""
        return _unpacked(self.snapshots[number][time].summary)

    def rebuilt(self, stored: Sequence[StoredReading]) -> "History":
        """Derive it afresh from all of the device's readings."""
        valid, outcome = self._valid(stored), DeviceOutcome()
        _note_posts(outcome, valid)
        by_module = self._stored_by_module(valid)
        for number in range(1, len(self.modules) + 1):
            own, summary = by_module[number], summarise([], number > 1)
            readings = [each.reading for each in own]
            states = zip(order_readings(readings).indices, replay(readings, number > 1), strict=True)
            for index, (summary, reading) in states:
                outcome.surges.add(number, summary, reading, own[index].imported)
            outcome.observed.append(observe(self._record(number, readings), summary))
            outcome.summaries.append(pack(summary))
        return replace(self, outcome=outcome, snapshots={}, is_changed=True)

    def extended(self, added: Sequence[StoredReading]) -> "History | None":
        """Add readings to the installed module. None if one of them calls for a replay, which spoils this history."""
        number, outcome = len(self.modules), self.outcome
        record, summary = self._record(number, (), outcome.observed[-1]), self.summary(number)
        for each in sorted(added, key=lambda each: _by_time(each.reading)):
            reading = each.reading
            is_late = reading.known_at <= outcome.last_snapshot_at or (
                number > 1 and each.placed_at < self.modules[-1].done_at
            )
            # The surges before a module's first count depend on the module before it.
            is_first_count = reading.surge_count != NO_COUNT and not summary.counted
            if is_late or is_first_count or not observe_next(record, summary, reading):
                return None
            outcome.surges.add(number, summary, reading, each.imported)
        _note_posts(outcome, added)
        outcome.summaries[-1] = pack(summary)
        return replace(self, is_changed=True)

    def modules_read_after(self, time: int) -> list[int]:
        """Return the numbers of the modules that have a reading which was known only after a time."""
        return [number for number, each in enumerate(self.outcome.observed, start=1) if (each.last_at or 0) > time]

    def as_of_from_snapshot(self, recent: Sequence[StoredReading], since: int, time: int) -> "History | None":
        """Rewind it to `time`, from snapshots and the readings between `since` and then. None if it lacks one."""
        past = self._copy_until(time)
        by_module = past._by_module(past._valid(recent))
        for number in self.modules_read_after(time):
            states = self.snapshots.get(number, {})
            start = max((each for each in states if since <= each <= time), default=time)
            if start in states and (then := states[start].observed):
                observed, summary = copy(then), self.summary_at(number, start)
            elif (self.outcome.observed[number - 1].first_at or 0) > time:
                observed, summary = Observed(), summarise([], number > 1)
            else:
                return None
            record = self._record(number, (), observed)
            later = sorted((each for each in by_module[number] if each.known_at > start), key=_by_time)
            if not all(observe_next(record, summary, each) for each in later):
                return None
            past.outcome.observed[number - 1], past.outcome.summaries[number - 1] = observed, pack(summary)
        return past

    def as_of_time(self, stored: Sequence[StoredReading], time: int) -> "History":
        """Rewind it to a time, by a replay of those of the device's readings that were known by then."""
        past = self._copy_until(time)
        by_module = past._by_module(past._valid(stored))
        for number in self.modules_read_after(time):
            # The calibration of that day will most likely ask for the same times as today's.
            times = sorted(each for each in self.snapshots.get(number, ()) if each <= time)
            observed, summary, past.snapshots[number] = self._replay(number, by_module[number], times)
            past.outcome.observed[number - 1], past.outcome.summaries[number - 1] = observed, summary
        return past

    def take_snapshots(self, stored: Sequence[StoredReading], times: Mapping[int, Sequence[int]]) -> None:
        """Replace the snapshots of the modules with these numbers by those at the given times."""
        by_module = self._by_module(self._valid(stored))
        for number, own in times.items():
            in_order = self._in_order(number, by_module[number], own)
            self.snapshots[number] = in_order or self._replay(number, by_module[number], own)[2]
        self.outcome.last_snapshot_at = max((time for each in self.snapshots.values() for time in each), default=0)
        self.is_changed = True

    def _in_order(self, number: int, readings: Sequence[Reading], times: Sequence[int]) -> dict[int, Snapshot]:
        """Take a snapshot at each time. There is none if a later reading changes the order of earlier ones."""
        record, summary = self._record(number, (), Observed()), summarise([], number > 1)
        waiting, found = deque(sorted(readings, key=_by_time)), {}
        for time in (*times, sys.maxsize):
            while waiting and waiting[0].known_at <= time:
                if not observe_next(record, summary, waiting.popleft()):
                    return {}
            found[time] = Snapshot(pack(summary), copy(record.observed))
        return {time: found[time] for time in times}

    def _copy_until(self, time: int) -> "History":
        """Copy it to be rewound. The surges are left out."""
        outcome = DeviceOutcome(list(self.outcome.observed), list(self.outcome.summaries))
        if (self.outcome.first_posted_at or 0) <= time:
            outcome.first_posted_at = self.outcome.first_posted_at
        return replace(self, outcome=outcome, snapshots=dict(self.snapshots), until=time, is_changed=False)

    def _replay(
        self, number: int, readings: Sequence[Reading], times: Sequence[int]
    ) -> tuple[Observed, bytes, dict[int, Snapshot]]:
        record = self._record(number, readings)
        summaries = summaries_at(record, [*times, sys.maxsize])
        snapshots = {time: Snapshot(pack(next(summaries))) for time in times}
        return observe(record, summary := next(summaries)), pack(summary), snapshots

    def _valid(self, stored: Sequence[StoredReading]) -> list[StoredReading]:
        """Leave out what is voided, and what has come since the device was read."""
        last_id = self.device.last_reading_id
        valid = [each for each in stored if each.voided_at is None and each.id <= last_id]
        return valid if self.until is None else [each for each in valid if each.reading.known_at <= self.until]

    def _stored_by_module(self, valid: Sequence[StoredReading]) -> dict[int, list[StoredReading]]:
        times, found = modules.replacement_times(self.modules), defaultdict(list)
        for each in valid:
            found[modules.number_at(times, each.placed_at)].append(each)
        return found

    def _by_module(self, valid: Sequence[StoredReading]) -> dict[int, list[Reading]]:
        found = self._stored_by_module(valid).items()
        return defaultdict(list, {number: [each.reading for each in stored] for number, stored in found})

    def _record(self, number: int, readings: Sequence[Reading], stored: Observed | None = None) -> ModuleRecord:
        device, row = self.device, self.modules[number - 1]
        following = self.modules[number] if number < len(self.modules) else None
        return ModuleRecord(
            device.id,
            number,
            Groups(row.part_number, row.batch, device.site),
            self.limits[number - 1],
            readings,
            row.installed_at,
            following.installed_at if following else device.retired_at,
            following.reason if following else None,
            following.bench_result["verdict"] if following and following.bench_result else None,
            watched_from=self.watched_from,
            recorded_at=row.recorded_at,
            stored=stored,
        )


def _by_time(reading: Reading) -> tuple[int, Rank]:
    return reading.known_at, rank(reading)


def _unpacked(data: bytes) -> Summary:
    summary = unpack(data)
    assert summary  # the stored row's checksum and policy have been checked
    return summary


def _note_posts(outcome: DeviceOutcome, stored: Sequence[StoredReading]) -> None:
    # A clock that has restarted at the year 2000 would pass for decades without a failure.
    posted = (each.reading for each in stored if not (each.imported or is_decades_old(each.reading)))
    times = [outcome.first_posted_at, *(each.known_at for each in posted)]
    outcome.first_posted_at = min((time for time in times if time is not None), default=None)

"""Whether a reading is new, a resend, or at odds with one that is there. The service and the files both ask here."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from app.varistor.reading import NO_COUNT, Reading

Counter = tuple[int, int]  # (epoch, count)
Entry = TypeVar("Entry")


def counter_of(reading: Reading) -> Counter:
    return reading.counter_epoch or 0, reading.surge_count


def repeats(new: Reading, old: Reading) -> bool:
    """Derived values count, so that an export reads back in."""
    return all(map(is_close, new.values, old.values))


def is_close(one: float | None, other: float | None) -> bool:
    """Equal, but for the last digits, which a spreadsheet or another processor may round differently."""
    return one == other or (one is not None and other is not None and abs(one - other) <= 1e-12 * abs(other))


@dataclass(frozen=True)
class Ends:
    """Where a module's readings stop: at the last in surge order, and at the last that came."""

    highest: Counter
    newest: Counter


@dataclass
class Ledger(Generic[Entry]):
    """One device's readings by identity: count, epoch and time, and for one without a time its module too."""

    _entries: dict[Hashable, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    _new_ends: dict[int, Ends] = field(default_factory=dict)

    def twins(self, reading: Reading, module: int) -> list[Entry]:
        return self._entries[*counter_of(reading), reading.measured_at, module * (reading.measured_at is None)]

    def add(self, entry: Entry, reading: Reading, module: int) -> None:
        """A new reading. Those stored before go straight into their `twins`."""
        self.twins(reading, module).append(entry)
        counter, before = counter_of(reading), self._new_ends.get(module)
        if reading.surge_count != NO_COUNT:
            self._new_ends[module] = Ends(max(counter, before.highest) if before else counter, counter)

    def is_remeasurement(self, reading: Reading, module: int, stored: Ends | None = None) -> bool:
        """For other values under a known identity. Without a clock, only the order of arrival tells them apart."""
        ends = [each for each in (stored, self._new_ends.get(module)) if each]
        if reading.surge_count == NO_COUNT:
            return not reading.time_trusted
        if reading.time_trusted or not ends:
            return False
        # After a reset or a mistyped count, the counter stands below its highest; a trip there must not be lost.
        is_trip_where_it_stands = bool(reading.disconnected) and counter_of(reading) == ends[-1].newest
        return is_trip_where_it_stands or counter_of(reading) == max(each.highest for each in ends)

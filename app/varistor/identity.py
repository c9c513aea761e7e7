"""Whether a reading is new, a resend, or at odds with one that is there. The service and the files both ask here."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from app.varistor.reading import NO_COUNT, Reading

Counter = tuple[int, int]  # (epoch, count)
Entry = TypeVar("Entry")
_FEW = 32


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


class _Twins(Generic[Entry]):
    """The readings of one identity. A terminal without a clock may send very many, so they are found by size."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._unsized: list[Reading] = []
        self._sizes: list[tuple[float, int]] = []

    def add(self, entry: Entry, reading: Reading) -> None:
        self.entries.append(entry)
        self._unsized.append(reading)

    def like(self, reading: Reading) -> Sequence[Entry]:
        if len(self.entries) <= _FEW:
            return self.entries
        for each in self._unsized:
            insort(self._sizes, (_size(each), len(self._sizes)))
        self._unsized.clear()
        low, high = (
            bisect_left(self._sizes, (_size(reading) * (1 + sign * 1e-11), sign * math.inf)) for sign in (-1, 1)
        )
        return [self.entries[place] for place in sorted(place for _, place in self._sizes[low:high])]


def _size(reading: Reading) -> float:
    """Readings that repeat each other have nearly the same."""
    return sum(abs(value or 0) * math.sqrt(place) for place, value in enumerate(reading.values, 2))


class Ledger(Generic[Entry]):
    """One device's readings by identity: count, epoch and time, and for one without a time its module too."""

    def __init__(self) -> None:
        self._by_module: dict[Hashable, dict[int, _Twins[Entry]]] = defaultdict(dict)
        self._new_ends: dict[int, Ends] = {}

    def _find(self, reading: Reading, module: int) -> tuple[dict[int, _Twins[Entry]], int]:
        key = reading.counter_epoch or 0, reading.surge_count, reading.measured_at
        return self._by_module[key], module * (reading.measured_at is None)

    def twins(self, reading: Reading, module: int) -> Sequence[Entry]:
        known, module = self._find(reading, module)
        return known[module].entries if module in known else ()

    def alike(self, reading: Reading, module: int, earlier_too: bool = False) -> Sequence[Entry]:
        """At least those of its twins that it repeats; also in earlier modules, the latest first, if asked."""
        known, module = self._find(reading, module)
        if not earlier_too:
            return known[module].like(reading) if module in known else ()
        numbers = sorted((each for each in known if each <= module), reverse=True)
        return [entry for number in numbers for entry in known[number].like(reading)]

    def recall(self, entry: Entry, reading: Reading, module: int) -> None:
        """A reading that was stored before."""
        known, module = self._find(reading, module)
        (known.get(module) or known.setdefault(module, _Twins())).add(entry, reading)

    def add(self, entry: Entry, reading: Reading, module: int) -> None:
        self.recall(entry, reading, module)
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

"""Whether a reading is new, a resend, or at odds with one that is there. The service and the files both ask here."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

from app.varistor.reading import NO_COUNT, Reading

Counter = tuple[int, int]  # (epoch, count)
Entry = TypeVar("Entry")
_FEW = 32


def counter_of(reading: Reading) -> Counter:
    return reading.counter_epoch or 0, reading.surge_count


def is_undated_trip(reading: Reading) -> bool:
    return bool(reading.disconnected) and not reading.time_trusted


def repeats(new: Reading, old: Reading) -> bool:
    """Derived values count, so that an export reads back in."""
    return all(map(is_close, new.values, old.values))


def contradicts(new: Reading, old: Reading) -> bool:
    """Whether two readings of one identity cannot both be stored.

    They can if only one shows a trip, or if they complete each other, like a temperature and a peak sent apart.
    A sweep and the values of the surge before it complete each other even if both state the temperature.
    """
    if bool(new.disconnected) != bool(old.disconnected):
        return False
    if any(one.sweep_state and other.peak_current_ka is not None for one, other in ((new, old), (old, new))):
        new = new._replace(temperature_c=None)
    is_same = new.measurements == old.measurements and new.disconnected == old.disconnected
    share_a_value = any(None not in pair for pair in zip(new.measurements, old.measurements, strict=True))
    return is_same or share_a_value or bool(new.sweep_state and old.sweep_state)


def is_part_of(new: Reading, old: Reading) -> bool:
    """Whether the old reading holds every value of the new one."""
    pairs = zip(new.measurements, old.measurements, strict=True)
    return new.disconnected in (None, old.disconnected) and all(
        is_close(*pair) for pair in pairs if pair[0] is not None
    )


def is_close(one: float | None, other: float | None) -> bool:
    """Equal, but for the last digits, which a spreadsheet or another processor may round differently."""
    return one == other or (one is not None and other is not None and abs(one - other) <= 1e-12 * abs(other))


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
        self._highest: dict[int, Counter] = {}
        self._contact: dict[int, bool] = {}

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
        if reading.surge_count != NO_COUNT:
            self._highest[module] = max(counter_of(reading), self._highest.get(module, (0, 0)))
        if reading.disconnected is False or is_undated_trip(reading):
            self._contact[module] = bool(reading.disconnected)

    def is_new_trip(self, reading: Reading, module: int, was_tripped: bool) -> bool:
        """Whether it is a trip that counts as news even if it repeats an earlier reading.

        Without a trusted time, a second trip looks like a resend of the first. It is one only while the module is
        still tripped: by the readings added here, or else as `was_tripped` says.
        """
        return is_undated_trip(reading) and not self._contact.get(module, was_tripped)

    def is_remeasurement(self, reading: Reading, module: int, stored: Counter | None = None) -> bool:
        """Whether other values under a known identity are a later measurement. `stored` is the module's counter.

        Without a trusted time they are if they come at the highest count, at no count, or show a trip.
        """
        if reading.time_trusted:
            return False
        highest = max(filter(None, (stored, self._highest.get(module))), default=None)
        return bool(reading.disconnected) or reading.surge_count == NO_COUNT or counter_of(reading) == highest

"""Put one module's readings in surge order. The result depends on the set of readings, not on their arrival."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from app.varistor.reading import Reading

_COUNTER_SIZES = (256, 65_536)
_CLOCK_JITTER = 3  # counts; a fall this small to a count not seen yet is a clock that stepped back


@dataclass(frozen=True)
class Ordering:
    indices: list[int]  # into the readings given
    positions: list[int]  # the count that a counter without wraps or resets would show
    last_epoch_fell: bool
    last_epoch_has_untimed: bool


def order_readings(readings: Sequence[Reading]) -> Ordering:
    epochs = defaultdict(list)
    for index, reading in enumerate(readings):
        epochs[reading.counter_epoch or 0].append(index)
    indices: list[int] = []
    positions: list[int] = []
    fell = has_untimed = False
    for epoch in sorted(epochs):
        stretches = _stretches(readings, epochs[epoch])
        fell = len(stretches) > 1
        has_untimed = not all(readings[index].time_trusted for index in epochs[epoch])
        for stretch in stretches:
            stretch.sort(key=lambda index: rank(readings[index]))
            offset = 0
            if indices:
                top = readings[indices[-1]].surge_count
                offset = positions[-1] + _surges_before_zero(top, readings[stretch[0]].surge_count)
            indices += stretch
            positions += [offset + readings[index].surge_count for index in stretch]
    return Ordering(indices, positions, fell, has_untimed)


def rank(reading: Reading) -> tuple[int, int, int]:
    """Order within a stretch. At one count trusted times come first, then untrusted ones, then none."""
    if reading.measured_at is None:
        return reading.surge_count, 2, reading.received_at
    return reading.surge_count, 0 if reading.time_trusted else 1, reading.measured_at


def _surges_before_zero(top: int, then: int) -> int:
    """A wrap passes the rest of the counter's range; a reset passes nothing."""
    for size in _COUNTER_SIZES:
        if top < size and then < top and size - top + then <= min(size // 4, 1024):
            return size - top
    return 0


def _stretches(readings: Sequence[Reading], members: list[int]) -> list[list[int]]:
    """Split an epoch where the counter falls back along trusted times; other readings join the nearest stretch."""
    timed = sorted((readings[k].measured_at, readings[k].surge_count, k) for k in members if readings[k].time_trusted)
    stretches: list[list[int]] = []
    counts: list[list[int]] = []
    for _, count, index in timed:
        if not counts or not _continues(counts[-1], count):
            stretches.append([])
            counts.append([])
        stretches[-1].append(index)
        counts[-1].insert(bisect_left(counts[-1], count + 1), count)
    if len(stretches) < 2:
        return [list(members)]
    for index in members:
        if not readings[index].time_trusted:
            count = readings[index].surge_count
            # Of two stretches that both span the count, one that lacks it is the likelier; then the later.
            _, _, latest = min(
                (max(seen[0] - count, count - seen[-1], 0), _holds(seen, count), -k) for k, seen in enumerate(counts)
            )
            stretches[-latest].append(index)
    return stretches


def _holds(counts: list[int], count: int) -> bool:
    place = bisect_left(counts, count)
    return place < len(counts) and counts[place] == count


def _continues(counts: list[int], count: int) -> bool:
    if count >= counts[-1]:
        return True
    return count > max(counts[0], _CLOCK_JITTER) and counts[-1] - count <= _CLOCK_JITTER and not _holds(counts, count)

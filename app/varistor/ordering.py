"""Put one module's readings in surge order. The result depends on the set of readings, not on their arrival.

Counters wrap and are reset. So the readings of each counter epoch are split into stretches, between which the counter
fell. Each stretch is sorted by count, and the stretches are joined end to end.
"""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush, merge
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from app.times import DAY
from app.varistor.reading import NO_COUNT, Reading

IMPOSSIBLE_PAUSE = 3650 * DAY
_COUNTER_SIZES = (256, 65_536)
_CLOCK_JITTER = 3  # counts; a fall this small to a count not seen yet is a clock that stepped back


class Rank(NamedTuple):
    """The sort key of a reading within a stretch."""

    surge_count: int
    clock: int  # 0 for a trusted time, 1 for an untrusted one, 2 for none
    measured_at: int
    received_at: int


@dataclass(frozen=True)
class Ordering:
    """The readings' order, and the position of each in that order."""

    readings: Sequence[Reading]  # those given, without the times and counts that the others show to be false
    indices: list[int]  # into the readings given
    positions: list[int]  # the count that a counter without wraps or resets would show
    # Whether the last stretch began with a fall of the counter.
    last_epoch_fell: bool = False
    # A new reading at this count or above could draw an untimed reading into the last stretch, so all must be ordered
    # again.
    rebuild_from_count: int | None = None


@dataclass
class _Stretch:
    """Readings between two falls of the counter."""

    members: list[int] = field(default_factory=list)
    timed_counts: list[int] = field(default_factory=list)  # sorted
    first_time: int | None = None
    follows_a_fall: bool = False
    # Once this stretch reaches this count, it may be the nearest to an untimed reading that is now in another.
    contested_from: int | None = None


def order_readings(readings: Sequence[Reading]) -> Ordering:
    """Sort readings into surge order, and give each its position.

    For example, the counts 254, 255, 0, 1 at rising trusted times are a wrap, with positions 254 to 257. The counts 40,
    41, 0, 1 are a reset, with positions 40, 41, 41, 42.
    """
    readings = _without_false_zeros(_without_false_times(readings))
    epochs, uncounted = defaultdict[int, list[int]](list), list[int]()
    for index, reading in enumerate(readings):
        (uncounted if reading.surge_count == NO_COUNT else epochs[reading.counter_epoch or 0]).append(index)
    stretches = [stretch for epoch in sorted(epochs) for stretch in _stretches(readings, epochs[epoch])]
    # A new terminal starts its epochs afresh, so where stretches have trusted times, those decide.
    by_time = iter(sorted((each for each in stretches if each.timed_counts), key=lambda each: each.first_time or 0))
    stretches = [next(by_time) if each.timed_counts else each for each in stretches]
    indices: list[int] = []
    positions: list[int] = []
    for stretch in stretches:
        members = _in_order(readings, stretch.members)
        offset = 0
        if indices:
            top = readings[indices[-1]].surge_count
            offset = positions[-1] + _surges_before_zero(top, readings[members[0]].surge_count)
        indices += members
        positions += [offset + readings[index].surge_count for index in members]
    if uncounted:
        indices, positions = _with_uncounted(readings, dict(zip(indices, positions, strict=True)), uncounted)
    last = stretches[-1] if stretches else _Stretch()
    return Ordering(readings, indices, positions, last.follows_a_fall, last.contested_from)


def _with_uncounted(
    readings: Sequence[Reading], counted: dict[int, int], uncounted: list[int]
) -> tuple[list[int], list[int]]:
    """Insert the readings without a count by their times, each at the position reached by then."""
    uncounted.sort(key=lambda index: (readings[index].known_at, rank(readings[index])))
    indices, waiting = [], deque(uncounted)
    for index in counted:
        while waiting and _comes_before(readings[waiting[0]], readings[index]):
            indices.append(waiting.popleft())
        indices.append(index)
    indices += waiting
    positions = accumulate(
        indices, lambda before, index: counted.get(index, before), initial=next(iter(counted.values()), 0)
    )
    return indices, list(positions)[1:]


def _comes_before(uncounted: Reading, counted: Reading) -> bool:
    """Whether a reading without a count sorts before a counted one.

    A counted reading without a trusted time may be far older than its receipt, as in a file. Then the order of arrival
    decides.
    """
    return (
        uncounted.known_at < counted.known_at if counted.time_trusted else uncounted.received_at < counted.received_at
    )


def _without_false_zeros(readings: Sequence[Reading]) -> Sequence[Reading]:
    """Remove the count from zeros after which the counter goes on from where it was.

    In 41, 0, 42 the 0 is no reset: somebody had to type a count.
    """
    false: set[int] = set()
    zeros, before = [], 0
    timed = ((each.measured_at, each.surge_count, k) for k, each in enumerate(readings) if each.time_trusted)
    for _, count, index in sorted(timed):
        if count == 0:
            zeros.append(index)
        elif count != NO_COUNT:
            false.update(zeros if _CLOCK_JITTER < before <= count else ())
            zeros, before = [], count
    return (
        [each._replace(surge_count=NO_COUNT) if k in false else each for k, each in enumerate(readings)]
        if false
        else readings
    )


def _without_false_times(readings: Sequence[Reading]) -> Sequence[Reading]:
    """Stop trusting the times before a gap of over ten years.

    Such times come from a clock that restarted at the year 2000, or from a GPS week that rolled over.
    """
    times = sorted(reading.measured_at or 0 for reading in readings if reading.time_trusted)
    real_from = max((later for earlier, later in pairwise(times) if later - earlier > IMPOSSIBLE_PAUSE), default=None)
    if real_from is None:
        return readings
    return [each._replace(time_trusted=False) if (each.measured_at or 0) < real_from else each for each in readings]


def rank(reading: Reading) -> Rank:
    """Return a reading's sort key: its count, then its kind of clock, its time and its receipt."""
    clock = 2 if reading.measured_at is None else 0 if reading.time_trusted else 1
    return Rank(reading.surge_count, clock, reading.measured_at or 0, reading.received_at)


def _in_order(readings: Sequence[Reading], members: list[int]) -> list[int]:
    """Sort a stretch by rank. At one count, readings with and without trusted times are merged by `known_at`."""
    ranked = sorted(members, key=lambda index: rank(readings[index]))
    if len({readings[index].time_trusted for index in ranked}) < 2:
        return ranked
    ordered: list[int] = []
    for _, at_count in groupby(ranked, lambda index: readings[index].surge_count):
        by_trust = [list(run) for _, run in groupby(at_count, lambda index: readings[index].time_trusted)]
        ordered += merge(*by_trust, key=lambda index: readings[index].known_at)
    return ordered


def _surges_before_zero(top: int, then: int) -> int:
    """Count the surges from `top` to 0 when a counter falls from `top` to `then`.

    A wrap passes the rest of the counter's range, so a fall from 250 to 3 gives 6. A reset gives 0.
    """
    for size in _COUNTER_SIZES:
        if top < size and then < top and size - top + then <= min(size // 4, 1024):
            return size - top
    return 0


def _stretches(readings: Sequence[Reading], members: list[int]) -> list[_Stretch]:
    """Split an epoch where the counter falls back along trusted times; other readings join the nearest stretch."""
    timed = sorted((readings[k].measured_at, readings[k].surge_count, k) for k in members if readings[k].time_trusted)
    stretches: list[_Stretch] = []
    for time, count, index in timed:
        if not stretches or not _continues(stretches[-1].timed_counts, count):
            stretches.append(_Stretch(first_time=time, follows_a_fall=bool(stretches)))
        stretches[-1].members.append(index)
        insort(stretches[-1].timed_counts, count)
    if len(stretches) < 2:
        return [replace(stretches[0] if stretches else _Stretch(), members=members)]
    contested, untimed = [], [index for index in members if not readings[index].time_trusted]
    nearest = _nearest([each.timed_counts for each in stretches], {readings[index].surge_count for index in untimed})
    for index in untimed:
        count = readings[index].surge_count
        distance, place = nearest[count]
        stretches[place].members.append(index)
        if count > stretches[-1].timed_counts[-1]:
            contested.append(count - distance)
    stretches[-1].contested_from = min(contested, default=None)
    return stretches


def _nearest(seen: Sequence[list[int]], counts: set[int]) -> dict[int, tuple[int, int]]:
    """Map each count to (distance, index) of the nearest stretch. `seen` has the sorted counts of each stretch.

    Of several stretches that span the count, one that lacks it is preferred, and then the latest.
    """
    coming = sorted(range(len(seen)), key=lambda place: (-seen[place][0], place))
    ending: list[tuple[int, int]] = []
    spanning: list[int] = []
    passed, found = None, {}
    for count in sorted(counts):
        while coming and seen[coming[-1]][0] <= count:
            heappush(ending, (seen[coming[-1]][-1], coming[-1]))
            insort(spanning, coming.pop())
        while ending and ending[0][0] < count:
            passed = heappop(ending)
            del spanning[bisect_left(spanning, passed[1])]
        if spanning:
            found[count] = 0, next((each for each in reversed(spanning) if not _holds(seen[each], count)), spanning[-1])
        else:
            sides = [(count - passed[0], passed[1])] if passed else []
            sides += [(seen[place][0] - count, place) for place in coming[-1:]]
            found[count] = min(sides, key=lambda side: (side[0], -side[1]))
    return found


def _holds(counts: list[int], count: int) -> bool:
    place = bisect_left(counts, count)
    return place < len(counts) and counts[place] == count


def _continues(counts: list[int], count: int) -> bool:
    """Whether a count belongs to the stretch with these sorted counts, rather than starting a new one."""
    if count >= counts[-1]:
        return True
    return count > max(counts[0], _CLOCK_JITTER) and counts[-1] - count <= _CLOCK_JITTER and not _holds(counts, count)

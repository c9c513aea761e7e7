"""Put one module's readings in surge order. The result depends on the set of readings, not on their arrival."""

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
    """Order within a stretch."""

    surge_count: int
    clock: int  # trusted, untrusted, none
    measured_at: int
    received_at: int


@dataclass(frozen=True)
class Ordering:
    readings: Sequence[Reading]  # those given, less the times and counts that the others show to be false
    indices: list[int]  # into the readings given
    positions: list[int]  # the count that a counter without wraps or resets would show
    last_epoch_fell: bool = False
    rebuild_from_count: int | None = None


@dataclass
class _Stretch:
    """Readings between two falls of the counter."""

    members: list[int] = field(default_factory=list)
    timed_counts: list[int] = field(default_factory=list)  # sorted
    first_time: int | None = None
    follows_a_fall: bool = False
    contested_from: int | None = None  # the count from which it would be nearest to another's untimed reading


def order_readings(readings: Sequence[Reading]) -> Ordering:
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
    """A reading without a count goes where its time puts it, at the position reached by then."""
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
    """One without a time may be far older than its receipt, as in a file, so there the order of arrival decides."""
    return (
        uncounted.known_at < counted.known_at if counted.time_trusted else uncounted.received_at < counted.received_at
    )


def _without_false_zeros(readings: Sequence[Reading]) -> Sequence[Reading]:
    """A 0 after which the counter goes on from where it was is no reset: somebody had to type a count."""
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
    """A clock that restarts at 2000, or a GPS week that rolls over, gives times decades before the module's others."""
    times = sorted(reading.measured_at or 0 for reading in readings if reading.time_trusted)
    real_from = max((later for earlier, later in pairwise(times) if later - earlier > IMPOSSIBLE_PAUSE), default=None)
    if real_from is None:
        return readings
    return [each._replace(time_trusted=False) if (each.measured_at or 0) < real_from else each for each in readings]


def rank(reading: Reading) -> Rank:
    clock = 2 if reading.measured_at is None else 0 if reading.time_trusted else 1
    return Rank(reading.surge_count, clock, reading.measured_at or 0, reading.received_at)


def _in_order(readings: Sequence[Reading], members: list[int]) -> list[int]:
    """By rank, except that at one count a reading with a trusted time follows the others received before it."""
    ranked = sorted(members, key=lambda index: rank(readings[index]))
    if len({readings[index].time_trusted for index in ranked}) < 2:
        return ranked
    ordered: list[int] = []
    for _, at_count in groupby(ranked, lambda index: readings[index].surge_count):
        by_trust = [list(run) for _, run in groupby(at_count, lambda index: readings[index].time_trusted)]
        ordered += merge(*by_trust, key=lambda index: readings[index].known_at)
    return ordered


def _surges_before_zero(top: int, then: int) -> int:
    """A wrap passes the rest of the counter's range; a reset passes nothing."""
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
    """For each count, how far off the nearest stretch is, and which. `seen` has the sorted counts of each stretch.

    Of two that both span the count, one that lacks it is the likelier; then the later.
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
    if count >= counts[-1]:
        return True
    return count > max(counts[0], _CLOCK_JITTER) and counts[-1] - count <= _CLOCK_JITTER and not _holds(counts, count)

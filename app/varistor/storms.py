"""Group one site's hits into storms.

Hits are taken from the best timed to the worst, so that a vague one can join a storm but never blur it.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

from app.times import DAY, SECOND
from app.varistor.hits import UNKNOWN_TIME, Hit, Timing

_HOUR = 3600 * SECOND
LONGEST_LULL = 6 * _HOUR  # between two surges of one storm
# How far apart two readings may be for the step between them to count as timed, as daily, and as a storm at all.
_TIMED, _DAILY, _MONTHLY = _HOUR, 2 * DAY, 35 * DAY
_FOLLOW_UP = 7 * DAY  # a rarely read counter is put down to a storm only if it was read this soon after it
_START, _END = attrgetter("started_at"), attrgetter("ended_at")
_BEST_FIRST: tuple[Timing, ...] = ("measured", "received", "between_readings")


@dataclass(eq=False)
class Storm:
    """Surges at one site. If counters alone show it, the two times are the bounds between which it came."""

    started_at: int
    ended_at: int
    shown_at: int  # the time of the reading that began it
    is_timed: bool
    timing: Timing = "between_readings"
    surges: int = 0
    hits: dict[str, list[Hit]] = field(default_factory=lambda: defaultdict(list))  # by device
    doubtful: set[str] = field(default_factory=set)  # devices with a step that may be from another time

    def add(self, device_id: str, hit: Hit) -> None:
        self.hits[device_id].append(hit)
        self.surges += hit.surges
        if hit.timing != self.timing:
            self.timing = min(self.timing, hit.timing, key=_BEST_FIRST.index)

    def is_under_way_at(self, time: int) -> bool:
        return self.is_timed and self.started_at - _TIMED <= time <= self.ended_at + _TIMED


def group_into_storms(hits: Mapping[str, Sequence[Hit]]) -> list[Storm]:
    """Return the storms in the order of time, given each device's hits.

    A step over more than 35 days begins no storm, and nor does a trip. Either is left out unless it fits a storm.
    """
    tiers: tuple[list[tuple[str, Hit]], ...] = ([], [], [], [])
    for key, own in hits.items():
        for hit in own:
            if hit.surges or hit.tripped:
                tiers[bisect_left((_TIMED, _DAILY, _MONTHLY), hit.width) if hit.surges else -1].append((key, hit))
    timed, *vague = (sorted(each, key=lambda pair: (pair[1].at, pair[0])) for each in tiers)
    storms: list[Storm] = []
    for key, hit in timed:
        if not storms or hit.at - storms[-1].ended_at > LONGEST_LULL:
            storms.append(Storm(hit.earliest, hit.at, hit.at, is_timed=True))
        storm = storms[-1]
        storm.started_at, storm.ended_at = min(storm.started_at, hit.earliest), hit.at
        storm.add(key, hit)
    for tier in vague:
        for key, hit in tier:
            _place(storms, key, hit)
    return storms


def _place(storms: list[Storm], device_id: str, hit: Hit) -> None:
    """Add a vague hit to the storm during which it was read, or else to the largest that fits, or else to a new one."""
    is_rare = hit.width > _MONTHLY
    since = hit.at if hit.earliest == UNKNOWN_TIME else hit.at - _FOLLOW_UP if is_rare else hit.earliest
    since = max(since, hit.earliest)
    near = storms[bisect_left(storms, since - _TIMED, key=_END) : bisect_right(storms, hit.at + _TIMED, key=_START)]
    fitting = [each for each in near if each.started_at < hit.at and each.ended_at > since]
    if not (fitting := fitting or [each for each in near if each.is_timed]):
        if hit.surges and not is_rare:
            insort(storms, new := Storm(hit.earliest, hit.at, hit.at, is_timed=False), key=_START)
            new.add(device_id, hit)
        return
    storm = max(fitting, key=lambda each: (each.is_under_way_at(hit.at), each.surges))
    if hit.surges and not (storm.is_timed or is_rare):  # each counter that shares it narrows its bounds
        storm.started_at, storm.ended_at = max(storm.started_at, hit.earliest), min(storm.ended_at, hit.at)
    is_likely = len(fitting) == 1 and hit.width <= max(_DAILY, 2 * (storm.ended_at - storm.started_at))
    if not (is_likely or (storm.is_under_way_at(hit.at) and hit.surges <= 1)):
        storm.doubtful.add(device_id)
    storm.add(device_id, hit)


def storm_shown_at(storms: Sequence[Storm], time: int) -> Storm | None:
    """Find the storm that a reading of this time now belongs to, or else the nearest within a lull.

    Late surges may move a storm's start, narrow it or join two storms, and voids may shorten one.
    """
    near = storms[bisect_left(storms, time - _MONTHLY, key=_END) : bisect_right(storms, time + _MONTHLY, key=_START)]
    near = sorted(near, key=lambda each: (each.shown_at != time, _distance(each, time)))
    if near and (near[0].shown_at == time or not _distance(near[0], time)):
        return near[0]
    holding = (each for each in near if any(hit.at == time for own in each.hits.values() for hit in own))
    return next(holding, near[0] if near and _distance(near[0], time) <= LONGEST_LULL else None)


def _distance(storm: Storm, time: int) -> int:
    return max(storm.started_at - time, time - storm.ended_at, 0)

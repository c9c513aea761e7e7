"""How each module's life went: from when it was watched, until when, and whether it ended in a failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from app.times import DAY
from app.varistor.ordering import order_readings
from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.rules import assess, status_of
from app.varistor.summary import Summary, replay, summarise
from app.varistor.wear import WEARING

LOST_AFTER = 400 * DAY  # without a reading for this long, nobody knows whether a module still stands
_MIN_LOG = 3


class Groups(NamedTuple):
    part_number: str | None = None
    batch: str | None = None
    site: str | None = None


@dataclass(frozen=True)
class ModuleRecord:
    device_id: str
    number: int
    groups: Groups
    limits: Limits
    readings: Sequence[Reading]
    installed_at: int | None = None
    removed_at: int | None = None  # or its device was retired
    removal_reason: str | None = None
    bench_verdict: str | None = None
    watched_from: int | None = None  # a failure would have been recorded from then, even without readings
    recorded_at: int | None = None  # of the replacement that put it in

    def until(self, time: int) -> "ModuleRecord | None":
        """What was known of it then; None if nothing shows that it was there."""
        readings = [each for each in self.readings if each.known_at <= time]
        since = (self.watched_from, self.removed_at) if self.installed_at is None else (self.installed_at,)
        if not readings and not any(each is not None and each <= time for each in since):
            return None
        if self.removed_at is not None and self.removed_at <= time:
            return replace(self, readings=readings)
        return replace(self, readings=readings, removed_at=None, removal_reason=None, bench_verdict=None)


class Life(NamedTuple):
    """One that did not fail is unfinished, whether it was taken out as a precaution or still stands."""

    entered_at: int
    ended_at: int
    failed: bool
    failed_before: bool = False  # at some unknown time before it came into sight, so it tells nothing of rates


def log_starts(records: Iterable[ModuleRecord]) -> dict[str | None, int]:
    """For each site whose replacements were logged before it was watched, the first of them.

    From then on its modules that were not replaced count too. One or two backdated replacements are no log.
    """
    removals = defaultdict(list)
    for each in records:
        if each.removed_at and not each.readings and each.removed_at < (each.watched_from or 0):
            removals[each.groups.site].append(each.removed_at)
    return {site: min(times) for site, times in removals.items() if len(times) >= _MIN_LOG}


def life_of(record: ModuleRecord, now: int, logs: dict[str | None, int] | None = None) -> Life:
    """A position's first module enters when it is first watched: had it failed earlier, nobody here would know."""
    times = [each.known_at for each in record.readings]
    starts = (*times, record.watched_from, (logs or {}).get(record.groups.site))
    entered_at = min((each for each in starts if each is not None), default=now)
    if record.installed_at and (record.number > 1 or record.installed_at > entered_at):
        entered_at = min([record.installed_at, *times])
    failed_at = failure_found_at(record)
    failed_at_first_reading = bool(times) and failed_at == min(times) and entered_at != record.installed_at
    if failed_at is not None and (failed_at_first_reading or failed_at <= entered_at):
        return Life(min(entered_at, failed_at), min(entered_at, failed_at), False, True)
    if failed_at is not None:
        return Life(entered_at, failed_at, True)
    ended_at = record.removed_at or (max(times) if times and now - max(times) > LOST_AFTER else now)
    return Life(min(entered_at, ended_at), ended_at, False)


def last_sound_at(record: ModuleRecord, life: Life) -> int:
    """A failure is found some time after it happens. Only a counter's silence means that all is well."""
    if not life.failed and (life.failed_before or record.removed_at or all(map(_only_counts, record.readings))):
        return life.ended_at
    before = (each.known_at for each in record.readings if each.known_at < life.ended_at + (not life.failed))
    return max(before, default=life.entered_at if record.readings else life.ended_at)


def _only_counts(reading: Reading) -> bool:
    return reading.surge_count != NO_COUNT and all(getattr(reading, name) is None for name in WEARING)


def failure_found_at(record: ModuleRecord) -> int | None:
    by_readings = _failed_at(record)
    return (
        record.removed_at
        if by_readings is None and "failed" in (record.removal_reason, record.bench_verdict)
        else by_readings
    )


def _failed_at(record: ModuleRecord) -> int | None:
    """The first reading that the rules call failed, unless a later one is clear again or the bench found it sound."""
    at_the_end = status_of(assess(summarise(record.readings, record.number > 1), record.limits).findings)
    if at_the_end not in ("failed", "replace") or record.bench_verdict == "sound":
        return None
    failed_at = None
    for summary, reading in replay(record.readings, record.number > 1):
        status = status_of(assess(summary, record.limits).findings)
        if status == "failed":
            failed_at = failed_at or reading.known_at
        elif status != "replace":
            failed_at = None
    return failed_at


def summaries_at(record: ModuleRecord, times: Sequence[int]) -> Iterator[Summary]:
    """The one summary as it stood at each of these times, which ascend."""
    known = accumulate((record.readings[index].known_at for index in order_readings(record.readings).indices), max)
    states, summary = replay(record.readings, record.number > 1), summarise([], record.number > 1)
    upcoming = next(known, None)
    for time in times:
        while upcoming is not None and upcoming <= time:
            summary, upcoming = next(states)[0], next(known, None)
        yield summary

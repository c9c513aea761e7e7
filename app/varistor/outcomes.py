"""Each module's life for survival analysis: when observation began and ended, and whether it ended in a failure."""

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

LOST_AFTER = 400 * DAY  # after this long without a reading, nobody knows whether a module still works
_MIN_LOG = 3


class Groups(NamedTuple):
    """The groups whose modules share a calibration factor."""

    part_number: str | None = None
    batch: str | None = None
    site: str | None = None


@dataclass(frozen=True)
class ModuleRecord:
    """All that is recorded of one module. `number` counts a device's modules from 1."""

    device_id: str
    number: int
    groups: Groups
    limits: Limits
    readings: Sequence[Reading]
    installed_at: int | None = None
    removed_at: int | None = None  # or when its device was retired
    removal_reason: str | None = None
    bench_verdict: str | None = None
    watched_from: int | None = None  # a failure would have been recorded from then, even without readings
    recorded_at: int | None = None  # of the replacement that put it in

    def until(self, time: int) -> "ModuleRecord | None":
        """Return the record as it was known at `time`; None if nothing shows that the module was there by then."""
        readings = [each for each in self.readings if each.known_at <= time]
        since = (self.watched_from, self.removed_at) if self.installed_at is None else (self.installed_at,)
        if not readings and not any(each is not None and each <= time for each in since):
            return None
        if self.removed_at is not None and self.removed_at <= time:
            return replace(self, readings=readings)
        return replace(self, readings=readings, removed_at=None, removal_reason=None, bench_verdict=None)


class Life(NamedTuple):
    """The time for which a module was observed.

    A life that did not fail is unfinished (right-censored), whether the module was removed as a precaution or still
    works.
    """

    entered_at: int
    ended_at: int
    failed: bool
    failed_before: bool = False  # it failed at an unknown time before observation began, so it says nothing of rates


def replacement_log_starts(records: Iterable[ModuleRecord]) -> dict[str | None, int]:
    """Find the start of each site's replacement log: its first removal from before the site was monitored.

    From then on a failure would have been logged, so the site's modules that were not replaced count as observed too. A
    log needs three such removals; one or two are just backdated replacements.
    """
    removals = defaultdict(list)
    for each in records:
        if each.removed_at and not each.readings and each.removed_at < (each.watched_from or 0):
            removals[each.groups.site].append(each.removed_at)
    return {site: min(times) for site, times in removals.items() if len(times) >= _MIN_LOG}


def life_of(record: ModuleRecord, now: int, logs: dict[str | None, int] | None = None) -> Life:
    """Work out a module's life as of `now`. `logs` comes from `replacement_log_starts`.

    A replacement module is observed from its installation. A device's first module is observed only from when it was
    first monitored, since nobody would know of it had it failed earlier. The life ends at the failure, the removal or
    `now`, or at the last reading if that is over LOST_AFTER ago.
    """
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
    """Return the last time at which the module was known to work.

    A failure is found some time after it happens, so this is mostly the last reading before the life's end. It is the
    end itself for a module that was removed working, has no readings, or has not failed and only reports counts, since
    a counter's silence means that all is well.
    """
    if not life.failed and (life.failed_before or record.removed_at or all(map(_only_counts, record.readings))):
        return life.ended_at
    before = (each.known_at for each in record.readings if each.known_at < life.ended_at + (not life.failed))
    return max(before, default=life.entered_at if record.readings else life.ended_at)


def _only_counts(reading: Reading) -> bool:
    return reading.surge_count != NO_COUNT and all(getattr(reading, name) is None for name in WEARING)


def failure_found_at(record: ModuleRecord) -> int | None:
    """Return when the readings showed a failure, or else when the module was removed as failed; or None."""
    by_readings = _failed_at(record)
    return (
        record.removed_at
        if by_readings is None and "failed" in (record.removal_reason, record.bench_verdict)
        else by_readings
    )


def _failed_at(record: ModuleRecord) -> int | None:
    """Return the time of the first reading that the rules call failed.

    A failure does not count if a later reading is better than `replace`, or if the bench found the module sound.
    """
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
    """Yield the summary as it stood at each of these ascending times.

    The summary is changed in place from one time to the next, so use each before taking the next.
    """
    known = accumulate((record.readings[index].known_at for index in order_readings(record.readings).indices), max)
    states, summary = replay(record.readings, record.number > 1), summarise([], record.number > 1)
    upcoming = next(known, None)
    for time in times:
        while upcoming is not None and upcoming <= time:
            summary, upcoming = next(states)[0], next(known, None)
        yield summary

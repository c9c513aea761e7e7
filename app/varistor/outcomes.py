"""Each module's life for survival analysis: when observation began and ended, and whether it ended in a failure."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from app.times import DAY
from app.varistor.ordering import order_readings
from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.rules import assess, status_of
from app.varistor.summary import Summary, extend, replay, summarise

LOST_AFTER = 400 * DAY  # after this long without a reading, nobody knows whether a module still works
_MIN_LOG = 3
_BENCH_SURGES, _BENCH_SPAN = 15, 30 * DAY


class Groups(NamedTuple):
    """The groups whose modules share a calibration factor."""

    part_number: str | None = None
    batch: str | None = None
    site: str | None = None


class Observed(Struct, array_like=True, gc=False):
    """What a module's readings say about its life. Each time is a reading's `known_at`, or None if there is none."""

    first_at: int | None = None
    last_at: int | None = None
    before_last_at: int | None = None  # the latest that is earlier than `last_at`
    before_removal_at: int | None = None
    failed_at: int | None = None  # see `_failed_at_after`
    before_failure_at: int | None = None
    only_counts: bool = True  # no reading is an inspection, or measures wear
    surges: int = 0  # from its first reading to its last


@dataclass(frozen=True)
class ModuleRecord:
    """All that is recorded of one module. `number` counts a device's modules from 1.

    A record that has `stored` needs no readings, except for `summaries_at`.
    """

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
    stored: Observed | None = None

    @cached_property
    def observed(self) -> Observed:
        """What its readings say, from a replay unless it is stored."""
        return self.stored or observe(self, summarise(self.readings, self.number > 1))

    def as_known_at(self, time: int) -> "ModuleRecord | None":
        """Leave out a removal after `time`; None if nothing shows that the module was there by then.

        The record must hold only the readings that were known by then.
        """
        since = (self.watched_from, self.removed_at) if self.installed_at is None else (self.installed_at,)
        if self.observed.first_at is None and not any(each is not None and each <= time for each in since):
            return None
        if self.removed_at is None or self.removed_at <= time:
            return self
        return replace(self, removed_at=None, removal_reason=None, bench_verdict=None)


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
        if each.removed_at and each.observed.first_at is None and each.removed_at < (each.watched_from or 0):
            removals[each.groups.site].append(each.removed_at)
    return {site: min(times) for site, times in removals.items() if len(times) >= _MIN_LOG}


def life_of(record: ModuleRecord, now: int, logs: dict[str | None, int] | None = None) -> Life:
    """Work out a module's life as of `now`. `logs` comes from `replacement_log_starts`.

    A replacement module is observed from its installation. A device's first module is observed only from when it was
    first monitored, since nobody would know of it had it failed earlier. The life ends at the failure, the removal or
    `now`, or at the last reading if that is over LOST_AFTER ago.
    """
    times = [each for each in (record.observed.first_at, record.observed.last_at) if each is not None]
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


def is_bench_run(record: ModuleRecord) -> bool:
    """Whether a module's whole life is plainly a test on a bench: 15 surges or more, all within 30 days.

    Readings without times count as of their receipt, so a run that came in one file or one sitting is one too. A module
    that one storm destroyed is none, since its installation, its listing or a reading shows that it served before.
    """
    observed = record.observed
    if observed.surges < _BENCH_SURGES or observed.first_at is None or observed.last_at is None:
        return False
    began_at = min(observed.first_at, record.installed_at or record.watched_from or observed.first_at)
    return (observed.failed_at or record.removed_at or observed.last_at) - began_at <= _BENCH_SPAN


def last_sound_at(record: ModuleRecord, life: Life) -> int:
    """Return the last time at which the module was known to work.

    A failure is found some time after it happens, so this is mostly the last reading before the life's end. It is the
    end itself for a module that was removed working, has no readings, or has not failed and only reports counts, since
    a counter's silence means that all is well.
    """
    observed = record.observed
    if not life.failed and (life.failed_before or record.removed_at or observed.only_counts):
        return life.ended_at
    if observed.last_at is None:
        return life.ended_at
    if not life.failed:
        return observed.last_at
    before = observed.before_failure_at if life.ended_at == observed.failed_at else observed.before_removal_at
    return life.entered_at if before is None else before


def failure_found_at(record: ModuleRecord) -> int | None:
    """Return when the readings showed a failure, or else when the module was removed as failed; or None.

    What the readings showed does not count if the bench found the module sound.
    """
    if record.observed.failed_at is not None and record.bench_verdict != "sound":
        return record.observed.failed_at
    return record.removed_at if "failed" in (record.removal_reason, record.bench_verdict) else None


def observe(record: ModuleRecord, summary: Summary) -> Observed:
    """Work out what a record's readings say. `summary` is that of all of them."""
    observed = Observed(surges=summary.position - summary.first_position)
    for reading in sorted(record.readings, key=attrgetter("known_at")):
        _note_reading(observed, record, reading)
    # Most modules are sound at the end, and so need no look at the state after each reading.
    if status_of(assess(summary, record.limits).findings) in ("failed", "replace"):
        for state, reading in replay(record.readings, record.number > 1):
            observed.failed_at = _failed_at_after(observed.failed_at, state, reading, record.limits)
    if observed.failed_at is not None:
        before = (each.known_at for each in record.readings if each.known_at < observed.failed_at)
        observed.before_failure_at = max(before, default=None)
    return observed


def observe_next(record: ModuleRecord, summary: Summary, reading: Reading) -> bool:
    """Add a reading to `record.observed` and to the summary, in place.

    Returns False, and changes nothing, if it belongs before another reading: then all must be replayed.
    """
    observed = record.observed
    if reading.known_at < (observed.last_at or 0) or not extend(summary, reading):
        return False
    _note_reading(observed, record, reading)
    observed.surges = summary.position - summary.first_position
    failed_at = _failed_at_after(observed.failed_at, summary, reading, record.limits)
    if failed_at != observed.failed_at:
        observed.failed_at = failed_at
        observed.before_failure_at = None if failed_at is None else observed.before_last_at
    return True


def _note_reading(observed: Observed, record: ModuleRecord, reading: Reading) -> None:
    """Note the time and the kind of a reading that is no earlier than those noted before."""
    time = reading.known_at
    if observed.first_at is None:
        observed.first_at = time
    if time != observed.last_at:
        observed.before_last_at, observed.last_at = observed.last_at, time
    if record.removed_at and time < record.removed_at:
        observed.before_removal_at = time
    if observed.only_counts:
        observed.only_counts = (
            not (reading.surge_count == NO_COUNT or reading.is_test) and reading.online_leakage_ua is None
        )


def _failed_at_after(failed_at: int | None, summary: Summary, reading: Reading, limits: Limits) -> int | None:
    """Return the time of failure after one more reading, which the summary includes.

    It is that of the first reading that the rules call failed. A later one that is better than `replace` takes it back.
    """
    status = status_of(assess(summary, limits).findings)
    if status == "failed":
        return failed_at or reading.known_at
    return failed_at if status == "replace" else None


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

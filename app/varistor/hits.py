"""When a device's surges came, and how large they were, as far as its readings tell.

A *hit* is what one reading adds: a surge that it reports, the step of its counter, or a trip. Only a reported surge has
a time of its own. A step lies somewhere between two readings.
"""

from typing import Literal

from msgspec import Struct

from app.times import CLOCK_SLACK
from app.varistor.failures import is_decades_old
from app.varistor.outcomes import LOST_AFTER
from app.varistor.reading import NO_COUNT, Reading
from app.varistor.summary import LONGEST_STEP, Summary

# By the terminal's clock; by the server's, on receipt; or only as lying between two readings.
Timing = Literal["measured", "received", "between_readings"]
UNKNOWN_TIME = 0
_SCHEDULE_SLACK = 0.02  # of the pause between heartbeats


class Hit(Struct, array_like=True, gc=False):
    """Surges that came from `earliest` to `at`. One of them at most has a size; a value is 0 if it is unknown."""

    earliest: int  # or UNKNOWN_TIME
    at: int
    surges: int
    counted: int  # the counter's step, which may miss a surge or show it late
    timing: Timing = "between_readings"
    peak_ka: float = 0.0
    size_ka: float = 0.0
    clipped: bool = False
    tripped: bool = False

    @property
    def width(self) -> int:
        return self.at - self.earliest


class _Count(Struct, array_like=True, gc=False):
    """A reading of the counter."""

    value: int
    position: int
    module: int
    at: int  # or UNKNOWN_TIME
    was_sent_on_surge: bool
    heartbeat_pause: int = 0  # since the reading before, if the counter stood still
    repeats_peak: bool = False


class _Module(Struct, array_like=True, gc=False):
    """What a module's summary held after the reading before."""

    number: int = 0
    dosed_surges: int = 0
    missed_surges: int = 0
    is_broken: bool = False
    last_hit: int | None = None  # the index of that with its last surge


class HitLog(Struct, array_like=True, gc=False):
    """A device's hits through all its modules, and the spans of time in which its counter would have shown a surge."""

    hits: list[Hit] = []
    spans: list[tuple[int, int]] = []
    count: _Count | None = None
    module: _Module | None = None
    awaited: int = 0  # surges reported without a count, which the counter's next step may include

    def add(self, number: int, summary: Summary, reading: Reading, is_imported: bool) -> None:
        """Take the next reading in surge order. `summary` is that of module `number`, and includes the reading."""
        before = self.module if self.module and self.module.number == number else _Module(number)
        self.module = _Module(number, summary.dosed_surges, summary.missed_surges, summary.is_broken, before.last_hit)
        at, timing = _time_of(reading, is_imported)
        last, step = self.count, self._step(number, summary, reading)
        earliest = last.at if last and last.at <= at else UNKNOWN_TIME
        has_count, was_missed = reading.surge_count != NO_COUNT, summary.missed_surges > before.missed_surges
        # At a count that stands still, a first size belongs to the surge that was counted before.
        is_new = summary.dosed_surges > before.dosed_surges and (step != 0 or was_missed or not has_count)
        is_timed = is_new and self._is_sent_on_surge(reading, step, at)
        added = []
        if step and step > is_timed:
            added.append(Hit(earliest, at, max(step - self.awaited, is_new) - is_timed, step - is_timed))
        if is_timed:
            added.append(Hit(at, at, 1, min(step or 0, 1), timing))
        elif is_new and not step:
            added.append(Hit(UNKNOWN_TIME if step is None else earliest, at, 1, 0))
        if added or step is None:
            self.module.last_hit = len(self.hits) + len(added) - 1 if added and at else None
        if summary.is_broken and not before.is_broken:
            added = added or [Hit(earliest, at, 0, 0)]
            added[-1].tripped = True
        self.hits += added if at else []
        self._note_size(summary, reading)
        self.awaited = 0 if has_count else self.awaited + is_new
        if has_count:
            count = _Count(reading.surge_count, summary.position, number, at, is_timed and not is_imported)
            self._note_count(count, step, earliest, reading)

    def observed_spans(self, until: int) -> list[tuple[int, int]]:
        """Return the spans up to a time. A terminal that posts on each surge goes on counting while it is silent."""
        silence = [(self.count.at, self.count.at + LOST_AFTER)] if self.count and self.count.was_sent_on_surge else []
        return [(first, min(last, until)) for first, last in self.spans + silence if first <= until]

    def _step(self, number: int, summary: Summary, reading: Reading) -> int | None:
        """The counter's rise through wraps, resets and new modules. None at its first reading, and after a leap."""
        last, value = self.count, reading.surge_count
        if value == NO_COUNT:
            return 0
        if last is None:
            return None
        if last.module == number:
            step = summary.position - last.position
        else:
            step = value - last.value if value >= last.value else value
        return step if 0 <= step <= LONGEST_STEP else None

    def _is_sent_on_surge(self, reading: Reading, step: int | None, at: int) -> bool:
        """Whether a reading with a new surge's size was taken when it came, unlike a heartbeat or a visit's reading."""
        if step is None:  # the peak on a counter's display may be years old
            return self.count is None and reading.surge_count <= 1
        is_by_hand = reading.alpha is None and reading.half_time_us is None
        if reading.is_test and (step > 1 or is_by_hand):
            return False
        if not (self.count and (pause := self.count.heartbeat_pause)):
            return True
        return not (self.count.repeats_peak or abs(at - self.count.at - pause) <= _SCHEDULE_SLACK * pause)

    def _note_size(self, summary: Summary, reading: Reading) -> None:
        """The summary has joined all that the readings say of the last surge."""
        assert self.module
        index, surge = self.module.last_hit, summary.last_surge
        if surge and index is not None and summary.dosed_position == summary.position:
            hit = self.hits[index]
            hit.peak_ka, hit.size_ka = surge.peak_ka, surge.size_ka
            hit.clipped = hit.clipped or bool(reading.impulse_clipped)

    def _note_count(self, count: _Count, step: int | None, since: int, reading: Reading) -> None:
        self.count = count
        if step is None or since == UNKNOWN_TIME:
            return
        if step == 0 and not reading.is_test:
            count.heartbeat_pause, count.repeats_peak = count.at - since, bool(reading.peak_current_ka)
        if self.spans and self.spans[-1][1] == since:
            since = self.spans.pop()[0]
        self.spans.append((since, count.at))


def _time_of(reading: Reading, is_imported: bool) -> tuple[int, Timing]:
    """A post with a doubtful clock counts as of its receipt. The receipt of a file says nothing."""
    if reading.time_trusted and (is_imported or not is_decades_old(reading)):
        return reading.known_at, "received" if reading.lead > CLOCK_SLACK else "measured"
    return UNKNOWN_TIME if is_imported else reading.received_at, "received"

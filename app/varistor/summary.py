"""A fixed-size account of one module's readings, so that a forecast costs the same however long the history is.

`summarise` builds it with the same step, `_absorb`, that `extend` applies to a reading that arrives in order.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from app.times import DAY
from app.varistor.ordering import IMPOSSIBLE_PAUSE, order_readings, rank
from app.varistor.reading import Reading, SweepState

SUMMARY_VERSION = 2
RECENT = 12  # points kept as they are
OLDER = 16  # means of the points before those
BASELINE = 3  # first values, which give the value when new
MID_LIFE_COUNT = 5
_LONGEST_STEP = 200  # counts between two readings that are no cause for doubt
DOSE_EXPONENT = 2.8  # rated pulse counts fall with peak current to this power
ROOM_TEMPERATURE_C = 25.0


@dataclass
class Summary:
    """Holds JSON types only. A point is (position, alpha, dose), one for each surge count that has an alpha."""

    seen_from_new: bool = False
    version: int = SUMMARY_VERSION
    readings: int = 0
    first_position: int = 0
    position: int = 0

    epoch: int = 0
    last_rank: list[int] = field(default_factory=list)
    mixed_clocks: bool = False  # among the readings at the last count
    epoch_fell: bool = False
    rebuild_from_count: int | None = None  # where the last stretch may start to attract a reading with no trusted time
    leap: list[int] = field(default_factory=list)  # the counts on both sides of the last one
    before_break: list[float] = field(default_factory=list)  # (lowest alpha, or 0 if broken; its count)

    points: int = 0
    first_alphas: list[float] = field(default_factory=list)
    recent: list[float] = field(default_factory=list)  # points, flat
    older: list[float] = field(default_factory=list)  # sums of points, flat
    older_counts: list[int] = field(default_factory=list)
    older_width: int = 1
    roughness: float = 0.0  # sum of how far each older point lies from the line through its neighbours

    first_u_1ma: list[list[float]] = field(default_factory=list)  # (volts, degrees)
    last_u_1ma: list[float] = field(default_factory=list)
    first_leakages: list[float] = field(default_factory=list)
    leakage_ua: float | None = None
    disconnected: bool = False
    sweep_state: SweepState | None = None  # unless it is a varistor's curve
    broken_at: list[int] = field(
        default_factory=list
    )  # (position, time of receipt) of a trip or short not surely undone
    last_temperature_c: float | None = None
    temperature_c: float | None = None  # at the last alpha
    mean_temperature_c: float | None = None

    dose: float = 0.0
    dosed_surges: int = 0
    dosed_position: int = -1

    as_of: int = 0
    first_timed: list[int] = field(default_factory=list)  # (time, position)
    last_timed: list[int] = field(default_factory=list)
    surge_days: int = 0
    last_surge_day: int = 0

    @property
    def alpha(self) -> float | None:
        return self.recent[-2] if self.recent else None

    @property
    def mid_life(self) -> bool:
        return not self.seen_from_new and self.first_position > MID_LIFE_COUNT

    @property
    def typical_current_ka(self) -> float | None:
        """The size at which equal surges would do the same damage."""
        return float((self.dose / self.dosed_surges) ** (1 / DOSE_EXPONENT)) if self.dosed_surges else None


def summarise(readings: Sequence[Reading], seen_from_new: bool = False) -> Summary:
    """`seen_from_new` says that the module was installed by a replacement, whatever the counter then showed."""
    summary = Summary(seen_from_new)
    for summary, _ in replay(readings, seen_from_new):  # noqa: B007
        pass
    return summary


def replay(readings: Sequence[Reading], seen_from_new: bool = False) -> Iterator[tuple[Summary, Reading]]:
    """The one summary, as it stands after each reading in surge order."""
    summary = Summary(seen_from_new)
    ordering = order_readings(readings)
    summary.epoch_fell, summary.rebuild_from_count = ordering.last_epoch_fell, ordering.rebuild_from_count
    for index, position in zip(ordering.indices, ordering.positions, strict=True):
        _absorb(summary, ordering.readings[index], position)
        yield summary, ordering.readings[index]


def extend(summary: Summary, reading: Reading) -> bool:
    """Add a reading that sorts after all others and moves none of them. Otherwise return False: rebuild."""
    position = reading.surge_count
    if summary.readings:
        if (reading.counter_epoch or 0) != summary.epoch or list(rank(reading)) <= summary.last_rank:
            return False
        if reading.surge_count == summary.last_rank[0] and (
            summary.mixed_clocks or rank(reading)[1] != summary.last_rank[1]
        ):
            return False
        if summary.epoch_fell and not reading.time_trusted:
            return False
        if summary.rebuild_from_count is not None and reading.surge_count >= summary.rebuild_from_count:
            return False
        pause = (reading.measured_at or 0) - summary.last_timed[0] if summary.last_timed else 1
        if reading.time_trusted and not 0 < pause <= IMPOSSIBLE_PAUSE:
            return False
        position += summary.position - summary.last_rank[0]
    _absorb(summary, reading, position)
    return True


def _absorb(summary: Summary, reading: Reading, position: int) -> None:
    if not summary.readings:
        summary.first_position = position
    elif not 0 <= reading.surge_count - summary.last_rank[0] <= _LONGEST_STEP:
        _absorb_break(summary, reading)
    same_count = summary.readings > 0 and reading.surge_count == summary.last_rank[0]
    summary.mixed_clocks = same_count and (summary.mixed_clocks or rank(reading)[1] != summary.last_rank[1])
    summary.readings += 1
    summary.position, summary.epoch, summary.last_rank = position, reading.counter_epoch or 0, list(rank(reading))
    if reading.time_trusted and reading.measured_at is not None:
        summary.as_of = reading.measured_at
        _absorb_time(summary, reading.measured_at, position)
    else:
        summary.as_of = reading.received_at
    if reading.peak_current_ka and position > summary.dosed_position:
        summary.dose += reading.peak_current_ka**DOSE_EXPONENT
        summary.dosed_surges += 1
        summary.dosed_position = position
    if reading.alpha is not None and reading.sweep_state != "shorted":
        _absorb_alpha(summary, reading.alpha, position)
        summary.temperature_c = reading.temperature_c
        if reading.temperature_c is not None:
            mean = reading.temperature_c if summary.mean_temperature_c is None else summary.mean_temperature_c
            summary.mean_temperature_c = mean + 0.2 * (reading.temperature_c - mean)
    if reading.u_1ma_v is not None:
        degrees = ROOM_TEMPERATURE_C if reading.temperature_c is None else reading.temperature_c
        summary.last_u_1ma = [reading.u_1ma_v, degrees]
        if len(summary.first_u_1ma) < BASELINE:
            summary.first_u_1ma.append(summary.last_u_1ma)
    if reading.leakage_ua is not None:
        summary.leakage_ua = reading.leakage_ua
        if len(summary.first_leakages) < BASELINE:
            summary.first_leakages.append(reading.leakage_ua)
    if reading.temperature_c is not None:
        summary.last_temperature_c = reading.temperature_c
    _absorb_state(summary, reading, position)


def _absorb_state(summary: Summary, reading: Reading, position: int) -> None:
    """Only a measurement, or the flag itself, undoes bad news: a bare heartbeat says nothing."""
    broken = reading.disconnected or reading.sweep_state == "shorted"
    if broken:
        summary.broken_at = [position, reading.received_at]
    elif not reading.time_trusted and [position, reading.received_at] < summary.broken_at:
        return  # it came before the bad news, and sorts after it only by a clock that may have restarted
    measured = reading.alpha is not None or reading.u_1ma_v is not None
    if measured or reading.disconnected is not None:
        summary.disconnected = bool(reading.disconnected)
        if not broken and (reading.time_trusted or [position] > summary.broken_at[:1]):
            summary.broken_at = []
    if measured or (reading.sweep_state and summary.sweep_state != "shorted"):
        summary.sweep_state = None if reading.sweep_state == "varistor" else reading.sweep_state


def _absorb_break(summary: Summary, reading: Reading) -> None:
    """Across a fall or leap of the counter the order is less sure, so bad news from before it is not forgotten."""
    if reading.surge_count > summary.last_rank[0]:
        summary.leap = [summary.last_rank[0], reading.surge_count]
    alpha = 0.0 if summary.disconnected or summary.sweep_state == "shorted" else summary.alpha
    if alpha is not None and (not summary.before_break or alpha < summary.before_break[0]):
        summary.before_break = [alpha, summary.last_rank[0]]


def _absorb_time(summary: Summary, time: int, position: int) -> None:
    if not summary.first_timed:
        summary.first_timed = summary.last_timed = [time, position]
    if position > summary.last_timed[1] and time // DAY != summary.last_surge_day:
        summary.surge_days += 1
        summary.last_surge_day = time // DAY
    summary.last_timed = [max(time, summary.last_timed[0]), position]


def _absorb_alpha(summary: Summary, alpha: float, position: int) -> None:
    recent = summary.recent
    if recent and recent[-3] == position:  # a re-measurement replaces the point
        del recent[-3:]
        summary.points -= 1
    recent += (position, alpha, summary.dose)
    summary.points += 1
    if len(summary.first_alphas) < BASELINE:
        summary.first_alphas.append(alpha)
    if len(recent) > 3 * RECENT:
        _retire(summary)


def _retire(summary: Summary) -> None:
    """Move the oldest recent point into the means, which double in width whenever they fill up."""
    position, alpha, dose, _, second, _, _, third, _ = summary.recent[:9]
    del summary.recent[:3]
    summary.roughness += min(abs(second - (alpha + third) / 2) / second, 0.1)
    if abs(alpha - second) > 0.12 * second and abs(alpha - third) > 0.12 * third:
        # Either a wild reading or the edge of a step; the next value is right for one and near for the other.
        alpha = second
    older, counts = summary.older, summary.older_counts
    if len(counts) == OLDER and counts[-1] == summary.older_width:
        older[:] = [older[start + k] + older[start + k + 3] for start in range(0, 3 * OLDER, 6) for k in range(3)]
        summary.older_width *= 2
        counts[:] = [summary.older_width] * (OLDER // 2)
    if not counts or counts[-1] == summary.older_width:
        older += (position, alpha, dose)
        counts.append(1)
    else:
        older[-3:] = older[-3] + position, older[-2] + alpha, older[-1] + dose
        counts[-1] += 1

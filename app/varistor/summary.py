"""A fixed-size account of one module's readings, so that a forecast costs the same however long the history is.

`summarise` builds it with the same step, `_absorb`, that `extend` applies to a reading that arrives in order.
"""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from app.times import CLOCK_SLACK, DAY
from app.varistor.failures import Failure, came_after, failure_shown_by
from app.varistor.identity import Counter
from app.varistor.ordering import IMPOSSIBLE_PAUSE, Rank, order_readings, rank
from app.varistor.outliers import SCATTER, first_is_wild
from app.varistor.reading import NO_COUNT, Reading, SweepState
from app.varistor.residual import ResidualHistory
from app.varistor.series import Point, Series
from app.varistor.surges import DOSE_EXPONENT, Surge, surge_of

SUMMARY_VERSION = 10
BASELINE = 3  # first values, which give the value when new
MID_LIFE_COUNT = 5
LONGEST_STEP = 200  # counts between two readings that are no cause for doubt
ROOM_TEMPERATURE_C = 25.0

IndicatorName = Literal["alpha", "u_1ma_v", "leakage_ua", "online_leakage_ua", "temperature_c"]
INDICATORS: tuple[IndicatorName, ...] = get_args(IndicatorName)
# Results of a test that only pass or fail, and say nothing of wear. `passed` is kept as 1 or 0.
CheckName = Literal["sparkover_v", "passed"]
_CHECKS: tuple[CheckName, ...] = get_args(CheckName)
_MEMORY = 0.98  # of how leakage moves with temperature, from one reading to the next


class Sample(Struct, array_like=True, gc=False):
    value: float
    temperature_c: float | None
    known_at: int
    other_polarity: float | None = None  # if both were measured; `value` is then the worse

    @property
    def polarities(self) -> tuple[float, ...]:
        """The value of each polarity that was measured."""
        return (self.value,) if self.other_polarity is None else (self.value, self.other_polarity)

    @property
    def degrees(self) -> float:
        return ROOM_TEMPERATURE_C if self.temperature_c is None else self.temperature_c


class Indicator(Struct, array_like=True, gc=False):
    first: list[Sample]
    last: Sample  # in surge order, unless that is dated ahead: see `_is_overtaken`
    newest: Sample  # the one known last, which differs where counters or clocks have gone wrong
    by_count: Series
    by_day: Series
    # For `field_features_v1`, sums over the steps between readings: of the change in temperature squared, and times
    # that in ln(value).
    warming_squared: float = 0.0
    warming_effect: float = 0.0
    last_received_at: int = 0  # 0 if `last` is dated ahead
    passed_over: Sample | None = None  # a wild first sample, which is in none of the above


class Mark(Struct, array_like=True, gc=False):
    time: int
    position: int


class Break(Struct, array_like=True, gc=False):
    """The worst state at a count after which the counter fell or leapt."""

    alpha: float  # 0 if disconnected or shorted
    surge_count: int


class Summary(Struct, omit_defaults=True, gc=False):
    """A position is the count that a counter without wraps or resets would show."""

    version: int
    seen_from_new: bool = False
    readings: int = 0
    counted: int = 0  # readings with a surge count
    last_uncounted_at: int = -1
    uncounted_received_at: int = -1
    first_at: int = 0
    first_position: int = 0
    position: int = 0
    indicators: dict[IndicatorName, Indicator] = field(default_factory=dict)
    checks: dict[CheckName, Indicator] = field(default_factory=dict)
    usual_temperature_c: float | None = None  # a running mean over the readings with alpha

    has_contact: bool = False
    disconnected: bool = False
    sweep_state: SweepState | None = None  # unless it is a varistor's curve
    broken: Failure | None = None  # a trip or short that is not surely undone

    epoch: int = 0
    last_rank: Rank = Rank(0, 0, 0, 0)
    mixed_clocks: bool = False  # among the readings at the last count
    epoch_fell: bool = False
    rebuild_from_count: int | None = None  # where the last stretch may start to attract a reading with no trusted time
    leap: tuple[int, int] | None = None  # the counts on both sides of the last one
    before_break: Break | None = None
    newest_at: int = 0

    dose: float = 0.0
    dosed_surges: int = 0
    dosed_position: int = -1
    missed_surges: int = 0  # of a known size, while the counter stood still
    last_surge: Surge | None = None
    largest_size_ka: float = 0.0
    untested_surge: Surge | None = None  # the largest since the last test
    untested_surge_received_at: int = 0
    clipped_peak_ka: float = 0.0  # the highest lower bound since the last test, or of the last surge
    residuals: ResidualHistory | None = None
    untested_heat_c: float | None = None  # the highest temperature at or since the last test
    dose_at_test: float = 0.0
    surges_at_test: int = 0

    last_reading_at: int = 0
    last_trusted_at: int = 0
    first_timed: Mark | None = None
    last_timed: Mark | None = None
    surge_days: int = 0
    last_surge_day: int = 0

    def latest(self, name: IndicatorName) -> float | None:
        return self.indicators[name].last.value if name in self.indicators else None

    @property
    def alphas(self) -> Series:
        """Over counts."""
        return self.indicators["alpha"].by_count if "alpha" in self.indicators else Series()

    @property
    def counter(self) -> Counter:
        return self.epoch, self.last_rank.surge_count

    @property
    def tested_at(self) -> int | None:
        tests: tuple[IndicatorName, ...] = ("alpha", "u_1ma_v", "leakage_ua")
        results = [*(self.indicators[name] for name in tests if name in self.indicators), *self.checks.values()]
        return max((each.newest.known_at for each in results), default=None)

    @property
    def is_broken(self) -> bool:
        return self.disconnected or self.sweep_state == "shorted"

    @property
    def surges_seen(self) -> int:
        return self.position - self.first_position + self.missed_surges

    @property
    def untested_size_ka(self) -> float:
        return self.untested_surge.size_ka if self.untested_surge else 0.0

    @property
    def mid_life(self) -> bool:
        return not self.seen_from_new and self.first_position > MID_LIFE_COUNT

    @property
    def typical_current_ka(self) -> float | None:
        """The size at which equal surges would do the same damage."""
        return float((self.dose / self.dosed_surges) ** (1 / DOSE_EXPONENT)) if self.dosed_surges else None


_ENCODER, _DECODER = msgspec.msgpack.Encoder(), msgspec.msgpack.Decoder(Summary)


def pack(summary: Summary) -> bytes:
    data = _ENCODER.encode(summary)
    return data + _checksum(data)


def _checksum(data: bytes) -> bytes:
    """A changed bit may still decode, to a wrong value."""
    return zlib.crc32(data).to_bytes(4)


def unpack(data: bytes | None) -> Summary | None:
    """None for one of another version, or a damaged one: it can always be built again."""
    if not isinstance(data, bytes) or data[-4:] != _checksum(data[:-4]):
        return None
    try:
        summary = _DECODER.decode(data[:-4])
    except ValueError:
        return None
    return summary if summary.version == SUMMARY_VERSION else None


def copy_of(summary: Summary) -> Summary:
    return _DECODER.decode(_ENCODER.encode(summary))


def summarise(readings: Sequence[Reading], seen_from_new: bool = False) -> Summary:
    """`seen_from_new` says that the module was installed by a replacement, whatever the counter then showed."""
    summary = Summary(SUMMARY_VERSION, seen_from_new)
    for summary, _ in replay(readings, seen_from_new):  # noqa: B007
        pass
    return summary


def replay(readings: Sequence[Reading], seen_from_new: bool = False) -> Iterator[tuple[Summary, Reading]]:
    """The one summary, as it stands after each reading in surge order."""
    summary = Summary(SUMMARY_VERSION, seen_from_new)
    ordering = order_readings(readings)
    summary.epoch_fell, summary.rebuild_from_count = ordering.last_epoch_fell, ordering.rebuild_from_count
    for index, position in zip(ordering.indices, ordering.positions, strict=True):
        _absorb(summary, ordering.readings[index], position)
        yield summary, ordering.readings[index]


def can_extend(summary: Summary, reading: Reading) -> bool:
    """Whether the reading sorts after all others, and moves none of them."""
    if not summary.readings:
        return True
    if reading.surge_count == NO_COUNT:
        return reading.known_at > summary.newest_at and _is_plausible(summary, reading)
    uncounted_at = summary.last_uncounted_at if reading.time_trusted else summary.uncounted_received_at
    if not summary.counted or reading.known_at <= uncounted_at:
        return False
    own, last = rank(reading), summary.last_rank
    if (reading.counter_epoch or 0) != summary.epoch or own <= last:
        return False
    if own.surge_count == last.surge_count and (summary.mixed_clocks or own.clock != last.clock):
        return False
    if summary.rebuild_from_count is not None and own.surge_count >= summary.rebuild_from_count:
        return False
    if not reading.time_trusted:
        return not summary.epoch_fell
    if summary.epoch_fell and last.surge_count == 0:  # which may turn out to be no reset
        return False
    return _is_plausible(summary, reading)


def _is_plausible(summary: Summary, reading: Reading) -> bool:
    """A trusted time that is before the others, or decades after them, changes which of them are trusted."""
    pause = (reading.measured_at or 0) - summary.last_trusted_at
    return not (reading.time_trusted and summary.last_trusted_at) or 0 < pause <= IMPOSSIBLE_PAUSE


def extend(summary: Summary, reading: Reading) -> bool:
    """Add the reading, or return False if it must be built in from further back."""
    if not can_extend(summary, reading):
        return False
    step = 0 if reading.surge_count == NO_COUNT else reading.surge_count - summary.last_rank.surge_count
    _absorb(summary, reading, summary.position + step)
    return True


def _absorb(summary: Summary, reading: Reading, position: int) -> None:
    known_at = reading.known_at
    if not summary.readings:
        summary.first_position, summary.first_at = position, known_at
    summary.readings, summary.position = summary.readings + 1, position
    if reading.surge_count == NO_COUNT:
        summary.last_uncounted_at = known_at
        summary.uncounted_received_at = max(summary.uncounted_received_at, reading.received_at)
    else:
        _absorb_count(summary, reading)
    summary.newest_at = max(summary.newest_at, known_at)
    summary.last_reading_at = reading.measured_at or 0 if reading.time_trusted else reading.received_at
    if reading.time_trusted:
        summary.last_trusted_at = max(summary.last_trusted_at, summary.last_reading_at)
    if reading.is_test and position > summary.dosed_position:
        summary.clipped_peak_ka = 0.0
    if surge := surge_of(reading):
        _absorb_surge(summary, surge, reading)
    if reading.is_test:
        summary.untested_surge, summary.dose_at_test, summary.surges_at_test = None, summary.dose, summary.surges_seen
        summary.untested_heat_c = None
        _absorb_checks(summary, reading)
    degrees, hottest = reading.temperature_c, summary.untested_heat_c
    if degrees is not None and (hottest is None or degrees > hottest):
        summary.untested_heat_c = degrees
    for name in INDICATORS:
        value, other = _worse_u_1ma_first(summary, reading) if name == "u_1ma_v" else (getattr(reading, name), None)
        if value is not None and not (name == "alpha" and reading.sweep_state == "shorted"):
            other = reading.better_alpha if name == "alpha" else other
            _absorb_sample(summary, name, Sample(value, degrees, known_at, other), reading)
    _absorb_state(summary, reading)


def _worse_u_1ma_first(summary: Summary, reading: Reading) -> tuple[float | None, float | None]:
    """Return U_1mA of the worse polarity, and of the other if it was measured.

    The worse is the one further from the module's first value; in its first reading, the lower.
    """
    positive, negative = reading.u_1ma_v, reading.u_1ma_negative_v
    if positive is None or negative is None:
        return positive or negative, None
    low, high = sorted((positive, negative))
    first = max(summary.indicators["u_1ma_v"].first[0].polarities) if "u_1ma_v" in summary.indicators else high
    return (high, low) if high - first > first - low else (low, high)


def _absorb_checks(summary: Summary, reading: Reading) -> None:
    for name in _CHECKS:
        if (value := getattr(reading, name)) is not None:
            sample = Sample(float(value), reading.temperature_c, reading.known_at)
            check = summary.checks.setdefault(name, Indicator([], sample, sample, Series(), Series()))
            _absorb_as_latest(check, sample, reading)


def _absorb_count(summary: Summary, reading: Reading) -> None:
    own, last = rank(reading), summary.last_rank
    if summary.counted and not 0 <= own.surge_count - last.surge_count <= LONGEST_STEP:
        _absorb_break(summary, reading)
    same_count = summary.counted > 0 and own.surge_count == last.surge_count
    summary.mixed_clocks = same_count and (summary.mixed_clocks or own.clock != last.clock)
    summary.counted, summary.epoch, summary.last_rank = summary.counted + 1, reading.counter_epoch or 0, own
    if reading.time_trusted:
        _absorb_time(summary, own.measured_at, summary.position)


def _absorb_surge(summary: Summary, surge: Surge, reading: Reading) -> None:
    """A heartbeat may repeat the last surge's values, or add to them. Others are of a surge that the counter missed."""
    last = summary.last_surge if summary.position <= summary.dosed_position else None
    if surge == last and not summary.counted and reading.time_trusted and reading.is_only_a_surge:
        last = None  # with no counter to go by, each such report is a surge
        summary.missed_surges += 1
    if last and (joined := last.joined_with(surge)):
        summary.dose += max(joined.dose - last.dose, 0)
        surge = joined
    else:
        summary.dose += surge.dose
        summary.dosed_surges += 1
        summary.missed_surges += last is not None
    if reading.residual_voltage_v:
        summary.residuals = summary.residuals or ResidualHistory()
        summary.residuals.add(reading)
    if surge == last:
        return
    summary.dosed_position, summary.last_surge = summary.position, surge
    summary.largest_size_ka = max(summary.largest_size_ka, size_ka := surge.size_ka)
    if size_ka > summary.untested_size_ka:
        summary.untested_surge, summary.untested_surge_received_at = surge, reading.received_at
    if reading.impulse_clipped:
        summary.clipped_peak_ka = max(summary.clipped_peak_ka, surge.peak_ka)


def _absorb_sample(summary: Summary, name: IndicatorName, sample: Sample, reading: Reading) -> None:
    indicator = summary.indicators.get(name)
    if indicator is None:
        indicator = summary.indicators[name] = Indicator([], sample, sample, Series(), Series())
    is_among_first = len(indicator.first) < BASELINE
    if is_among_first:
        indicator.first.append(sample)
    last = indicator.last
    _absorb_as_latest(indicator, sample, reading)
    if name.endswith("leakage_ua") and last.temperature_c is not None and sample.temperature_c is not None:
        warming, growth = sample.temperature_c - last.temperature_c, math.log((sample.value + 0.1) / (last.value + 0.1))
        indicator.warming_squared = _MEMORY * indicator.warming_squared + warming**2
        indicator.warming_effect = _MEMORY * indicator.warming_effect + warming * growth
    degrees = sample.degrees
    # Leakage and temperature swing with the weather, so a spike in them is no sign of a wrong reading.
    is_smooth = name in ("alpha", "u_1ma_v")
    indicator.by_count.add(Point(summary.position, sample.value, summary.dose), is_smooth)
    indicator.by_day.add(Point(sample.known_at // DAY, sample.value, degrees), is_smooth)
    if is_among_first and len(indicator.first) == BASELINE and name in SCATTER and not indicator.passed_over:
        _pass_over_wild_first(indicator, name)
    if name == "alpha" and sample.temperature_c is not None:
        usual = degrees if summary.usual_temperature_c is None else summary.usual_temperature_c
        summary.usual_temperature_c = usual + 0.2 * (degrees - usual)


def _absorb_as_latest(indicator: Indicator, sample: Sample, reading: Reading) -> None:
    is_ahead = reading.lead > CLOCK_SLACK
    if not (is_ahead and _is_overtaken(reading, indicator)):
        indicator.last, indicator.last_received_at = sample, 0 if is_ahead else reading.received_at
    if sample.known_at >= indicator.newest.known_at:
        indicator.newest = sample


def _pass_over_wild_first(indicator: Indicator, name: IndicatorName) -> None:
    """If the first sample is wild, leave the indicator as it would be without it."""
    if first_is_wild([each.value for each in indicator.first], name):
        indicator.passed_over = wild = indicator.first.pop(0)
        indicator.by_count.drop_first(wild.value)
        indicator.by_day.drop_first(wild.value)
        indicator.warming_squared = indicator.warming_effect = 0.0


def _is_overtaken(dated_ahead: Reading, indicator: Indicator) -> bool:
    """Whether the indicator's last value arrived after this reading, and sorts before it only for its fast clock."""
    received_at = dated_ahead.received_at
    return indicator.last_received_at > received_at and indicator.last.known_at > received_at - DAY


def _absorb_state(summary: Summary, reading: Reading) -> None:
    """Only `disconnected` = false ends a trip, and only a measurement ends a short circuit."""
    measured = bool(reading.alpha or reading.u_1ma_v or reading.u_1ma_negative_v or reading.sparkover_v)
    summary.has_contact = summary.has_contact or reading.disconnected is not None
    if summary.broken is None or came_after(reading, summary.broken):
        if reading.disconnected is False:
            summary.disconnected = False
        if measured or (reading.sweep_state and summary.sweep_state != "shorted"):
            summary.sweep_state = None if reading.sweep_state == "varistor" else reading.sweep_state
        if summary.broken and not summary.is_broken and (measured or reading.disconnected is False):
            is_sure = reading.time_trusted or summary.position > summary.broken.position
            summary.broken = None if is_sure else summary.broken
    if reading.disconnected or reading.sweep_state == "shorted":
        summary.broken = failure_shown_by(reading, summary.position, summary.broken)
        summary.disconnected = summary.disconnected or bool(reading.disconnected)
        summary.sweep_state = "shorted" if reading.sweep_state == "shorted" else summary.sweep_state


def _absorb_break(summary: Summary, reading: Reading) -> None:
    """Across a fall or leap of the counter the order is less sure, so bad news from before it is not forgotten."""
    before = summary.last_rank.surge_count
    if reading.surge_count > before:
        summary.leap = (before, reading.surge_count)
    alpha = 0.0 if summary.is_broken else summary.latest("alpha")
    if alpha is not None and (summary.before_break is None or alpha < summary.before_break.alpha):
        summary.before_break = Break(alpha, before)


def _absorb_time(summary: Summary, time: int, position: int) -> None:
    last = summary.last_timed
    if last is None:
        last = summary.first_timed = Mark(time, position)
    if position > last.position and time // DAY != summary.last_surge_day:
        summary.surge_days += 1
        summary.last_surge_day = time // DAY
    summary.last_timed = Mark(max(time, last.time), position)

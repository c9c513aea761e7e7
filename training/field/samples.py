"""The field model's training samples: a module's features at some moment, and how long it lasted from then."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.case import Case
from app.varistor.field_features import compute_features
from app.varistor.outcomes import Groups, Life, ModuleRecord, last_sound_at, life_of, summaries_at
from app.varistor.reading import Limits
from app.varistor.summary import copy_of, summarise
from training.field.simulator import YEAR, draw_setting, log_uniform, simulate_ageing
from training.field.terminals import draw_monitoring, observe

_INSTALLED_AT = 11_000 * DAY
_SAMPLES_A_YEAR = 0.9
_OWN_SAMPLE_EVERY = 61 * DAY
_UNTIMED = 0.1  # the share of histories that come at once, from a file without times
_AT_ONCE = 2000
_Row = tuple[Case, float, float, bool, float, int]  # as the fields of `Samples`


@dataclass(frozen=True)
class Samples:
    """A row for each moment of each module. `inputs` has shape (samples, features)."""

    inputs: Array
    sound_days: Array  # for which it is known to have worked
    days: Array  # until it had failed, or until observation ended; 0 if it had failed already, unseen
    failed: Array
    weight: Array
    owner: Array  # the number of its module or device

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, rows: Array) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))


def join(parts: Sequence[Samples]) -> Samples:
    """Concatenate sets of samples."""
    return Samples(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Samples)))


def _samples(rows: Iterable[_Row]) -> Samples:
    waiting, parts = iter(rows), []
    while some := list(islice(waiting, _AT_ONCE)):
        cases, *columns = zip(*some, strict=True)
        parts.append(Samples(compute_features(cases), *map(np.array, columns)))
    return join(parts)


def simulated_samples(modules: int, seed: list[int]) -> Samples:
    """Simulate this many modules, each with its own setting and monitoring, and sample their lives."""
    rng = np.random.default_rng(seed)
    return _samples((*row, owner) for owner in range(modules) for row in _simulated_rows(rng))


def _simulated_rows(rng: np.random.Generator) -> Iterable[tuple[Case, float, float, bool, float]]:
    """Simulate one module, and yield (case, sound days, days, failed, weight) at random moments of its life.

    Most moments are drawn evenly, so the chances learnt are those of a fleet. More are added after a large surge, and
    after a worn module's tests have stopped, since both are rare.
    """
    setting, monitoring = draw_setting(rng), draw_monitoring(rng)
    pace = log_uniform(rng, 2, 150) if rng.random() < 0.15 else 1
    ageing = simulate_ageing(rng, setting, pace)
    start = 0 if rng.random() < 0.55 else rng.uniform(0, 24 * YEAR) / pace
    stop = start + rng.uniform(3, 18) * YEAR / pace
    if ageing.fails_at <= start:
        return
    limits = Limits(u_1ma_drift_limit=0.1 if rng.random() < 0.8 else rng.uniform(0.04, 0.15))
    if rng.random() < 0.7:
        limits = replace(limits, nominal_discharge_ka=setting.nominal_ka, max_discharge_ka=2 * setting.nominal_ka)
    falls_silent_at = rng.uniform(start, stop) if rng.random() < 0.3 else stop
    readings, new = observe(rng, ageing, setting, monitoring, limits, (start, falls_silent_at), _INSTALLED_AT, pace)
    limits = replace(limits, **new) if rng.random() < 0.12 else limits
    installed_at = _INSTALLED_AT if rng.random() < 0.75 else None
    number = 2 if installed_at and start == 0 and rng.random() < 0.4 else 1
    record = ModuleRecord("", number, Groups(), limits, readings, installed_at)

    known = life_of(record, _INSTALLED_AT + int(stop * DAY))
    found_at = (known.ended_at - _INSTALLED_AT) / DAY if known.failed or known.failed_before else np.inf
    # A failure that no reading shows is found some other way within months; but only within years where tests had shown
    # wear and then stopped. A module without readings is as recorded.
    tests = [each for each in readings[-30:] if each.alpha or each.u_1ma_v]
    last_wear = ageing.at(np.maximum(ageing.alpha_wear, ageing.u_1ma_wear), np.array(falls_silent_at))
    is_neglected = bool(tests) and last_wear > 0.3 and ageing.fails_at > falls_silent_at
    unseen_days = bool(readings) * rng.exponential(YEAR * (4 if is_neglected else 0.5))
    until = min(found_at, ageing.fails_at + unseen_days / pace, stop)
    ages = rng.uniform(start, stop, rng.poisson(_SAMPLES_A_YEAR * (stop - start) * pace / YEAR))
    early_age = start + rng.exponential(20) * (rng.random() < 0.5) / pace
    if rng.random() < 0.25:
        ages = np.append(ages, early_age)
    if is_neglected:
        ages = np.append(ages, falls_silent_at + rng.uniform(0, 4 * YEAR, 5) / pace)
    # Large surges are rare, so each that is reported is followed by some more moments.
    peaks = {each.peak_current_ka or 0: (each.known_at - _INSTALLED_AT) / DAY for each in reversed(readings)}
    large = [age for peak, age in peaks.items() if peak > 1.5 * setting.nominal_ka]
    ages = np.append(ages, np.add.outer(large, rng.exponential(YEAR / 5, 6) / pace))
    times = [_INSTALLED_AT + int(age * DAY) + 1 for age in sorted(ages) if age < until]
    fails_at = min(ageing.fails_at, found_at)
    # Modules that age at a faster pace are sampled more often than their share of a fleet's time, and weigh less for
    # it.
    weight = 1.0 if pace == 1 else 0.4 / pace
    for time, summary in zip(times, summaries_at(record, times), strict=True):
        days = min(max(fails_at - (time - _INSTALLED_AT) / DAY, 0), 1e5)
        if rng.random() < _UNTIMED and summary.readings == summary.counted:
            so_far = (each for each in readings if each.known_at <= time)
            summary = summarise(
                [each._replace(measured_at=None, time_trusted=False, received_at=time) for each in so_far]
            )
        yield Case(copy_of(summary), limits, time, installed_at), 0.97 * days, days, days < 1e5, weight


def own_samples(lives: Sequence[tuple[ModuleRecord, Life]]) -> Samples:
    """Sample each recorded life every two months.

    The owner is the device, so that cross-validation keeps the modules of one device in one fold.
    """
    owners = {
        device_id: number for number, device_id in enumerate(dict.fromkeys(record.device_id for record, _ in lives))
    }

    def rows_of(record: ModuleRecord, life: Life) -> Iterable[_Row]:
        sound_at = last_sound_at(record, life)
        times = range(life.entered_at, life.ended_at, _OWN_SAMPLE_EVERY)
        for time, summary in zip(times, summaries_at(record, times), strict=True):
            case, days = Case(copy_of(summary), record.limits, time, record.installed_at), (life.ended_at - time) / DAY
            sound_days = min(max(sound_at - time, 0) / DAY, days * (0.97 if life.failed else 1))
            yield case, sound_days, days, life.failed, 1.0, owners[record.device_id]

    return _samples(row for record, life in lives for row in rows_of(record, life))

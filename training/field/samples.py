"""The field model's training samples: a module's features at some moment, and how long it lasted from then."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from app.arrays import Array
from app.times import DAY
from app.varistor.field_features import Snapshot, compute_features, snapshot
from app.varistor.outcomes import Groups, Life, ModuleRecord, life_of, summaries_at
from app.varistor.reading import Limits
from training.field.simulator import YEAR, draw_setting, log_uniform, simulate_ageing
from training.field.terminals import draw_monitoring, observe

_INSTALLED_AT = 11_000 * DAY
_SAMPLES_A_YEAR = 0.9
_OWN_SAMPLE_EVERY = 61 * DAY
_SOONEST_DAYS = 0.5  # for a module that has failed without anybody knowing


@dataclass(frozen=True)
class Samples:
    """A row for each moment of each module. `inputs` has shape (samples, FEATURE_COUNT)."""

    inputs: Array
    days: Array  # until the failure, or until observation ended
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


def _samples(rows: Iterable[tuple[Snapshot, float, bool, float, int]]) -> Samples:
    snapshots, *columns = zip(*rows, strict=True)
    days, failed, weight, owner = map(np.array, columns)
    return Samples(compute_features(snapshots), np.maximum(days, _SOONEST_DAYS), failed, weight, owner)


def simulated_samples(modules: int, seed: list[int]) -> Samples:
    """Simulate this many modules, each with its own setting and monitoring, and sample their lives."""
    rng = np.random.default_rng(seed)
    return _samples((*row, owner) for owner in range(modules) for row in _simulated_rows(rng))


def _simulated_rows(rng: np.random.Generator) -> Iterable[tuple[Snapshot, float, bool, float]]:
    """Simulate one module, and yield (snapshot, days left, failed, weight) at random moments of its life.

    The moments are drawn without regard to the module's future, so the chances learnt are those of a fleet.
    """
    setting, monitoring = draw_setting(rng), draw_monitoring(rng)
    pace = log_uniform(rng, 2, 150) if rng.random() < 0.15 else 1
    ageing = simulate_ageing(rng, setting, pace)
    start = 0 if rng.random() < 0.55 else rng.uniform(0, 16 * YEAR) / pace
    stop = start + rng.uniform(3, 18) * YEAR / pace
    if ageing.fails_at <= start:
        return
    limits = Limits(u_1ma_drift_limit=0.1 if rng.random() < 0.8 else rng.uniform(0.04, 0.15))
    if rng.random() < 0.7:
        limits = replace(limits, nominal_discharge_ka=setting.nominal_ka, max_discharge_ka=2 * setting.nominal_ka)
    falls_silent_at = rng.uniform(start, stop) if rng.random() < 0.2 else stop
    readings, new = observe(rng, ageing, setting, monitoring, limits, (start, falls_silent_at), _INSTALLED_AT, pace)
    limits = replace(limits, **new) if rng.random() < 0.12 else limits
    installed_at = _INSTALLED_AT if rng.random() < 0.75 else None
    number = 2 if installed_at and start == 0 and rng.random() < 0.4 else 1
    record = ModuleRecord("", number, Groups(), limits, readings, installed_at)

    known = life_of(record, _INSTALLED_AT + int(stop * DAY))
    found_at = (known.ended_at - _INSTALLED_AT) / DAY if known.failed or known.failed_before else np.inf
    # A failure that no reading shows is found some other way within months. A module without readings is as recorded.
    until = min(found_at, ageing.fails_at + bool(readings) * rng.exponential(YEAR / 2) / pace, stop)
    ages = rng.uniform(start, stop, rng.poisson(_SAMPLES_A_YEAR * (stop - start) * pace / YEAR))
    early_age = start + rng.exponential(20) * (rng.random() < 0.5) / pace
    if rng.random() < 0.25:
        ages = np.append(ages, early_age)
    times = [_INSTALLED_AT + int(age * DAY) + 1 for age in sorted(ages) if age < until]
    fails_at = min(ageing.fails_at, found_at)
    # Modules that age at a faster pace are sampled more often than their share of a fleet's time, and weigh less for
    # it.
    weight = 1.0 if pace == 1 else 0.4 / pace
    for time, summary in zip(times, summaries_at(record, times), strict=True):
        days = fails_at - (time - _INSTALLED_AT) / DAY
        yield snapshot(summary, limits, installed_at, time), min(days, 1e5), bool(np.isfinite(days)), weight


def own_samples(lives: Sequence[tuple[ModuleRecord, Life]]) -> Samples:
    """Sample each recorded life every two months.

    The owner is the device, so that cross-validation keeps the modules of one device in one fold.
    """
    owners = {
        device_id: number for number, device_id in enumerate(dict.fromkeys(record.device_id for record, _ in lives))
    }

    def rows_of(record: ModuleRecord, life: Life) -> Iterable[tuple[Snapshot, float, bool, float, int]]:
        times = range(life.entered_at, life.ended_at, _OWN_SAMPLE_EVERY)
        for time, summary in zip(times, summaries_at(record, times), strict=True):
            seen = snapshot(summary, record.limits, record.installed_at, time)
            yield seen, (life.ended_at - time) / DAY, life.failed, 1.0, owners[record.device_id]

    return _samples(row for record, life in lives for row in rows_of(record, life))

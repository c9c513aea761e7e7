"""The inputs of the field model. A worse history raises some of them and lowers none.

Worse means older, longer untested, more or larger surges, or more wear. More wear is the same readings plus an extra
that never shrinks from one to the next: a worse last reading, a step, or a steeper decline. Where the temperature
varies, extra leakage is a factor, as warmth's is. Weighted means and slopes rise with it, as long as their weights
depend on nothing but times and temperatures.

So there are no flags, no surge rates and no estimates of noise: each of those can fall as a history gets worse. What
was never measured shows no wear, and has been untested all its life.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np

from app.arrays import Array
from app.varistor.case import Case, Evidence
from app.varistor.curves import YEAR
from app.varistor.summary import ROOM_TEMPERATURE_C, Summary
from app.varistor.surges import DOSE_EXPONENT
from app.varistor.technologies import WEARING
from app.varistor.wear_course import FIRST_LEAKAGE, MEMORIES, Track, fit_courses, track_of

STEPS, _PER_STEP, _PER_INDICATOR = len(MEMORIES), 4, 6
CHANNELS = _PER_STEP * len(WEARING)
# The widths of the parts of a row: see `compute_features`.
COURSE, LINES, WEAR, STRESS, OVERSTRESS = STEPS * CHANNELS, 2 * STEPS, _PER_INDICATOR * len(WEARING), 21, 3
FEATURE_COUNT = COURSE + LINES + WEAR + STRESS + OVERSTRESS
LONGEST_LINE_DAYS = 15_000
OLDEST_YEARS = 30  # too few simulated modules get older for the model to learn from


def _mean_temperature(summary: Summary) -> float:
    days = summary.indicators["temperature_c"].by_day
    return (sum(each.value for each in days.older) + sum(each.value for each in days.recent)) / days.points


def _hides_tests(hidden: Collection[Evidence]) -> bool:
    return bool(hidden) and all(name in hidden for name in WEARING)


def _stress(case: Case, hidden: Collection[Evidence]) -> tuple[float, ...]:
    """Return counts of surges, the mean warmth above 25 °C, doses in impulses of In, and peaks as shares of Imax."""
    summary, counts, doses = case.summary, "surge_count" not in hidden, "dose" not in hidden
    highest_ka = case.limits.max_discharge_ka or 2 * case.nominal_ka
    surges, dose, peak = summary.surges_at_test, summary.dose_at_test, summary.untested_size_ka
    if _hides_tests(hidden):
        surges, dose, peak = 0, 0, summary.largest_size_ka
    has_temperature = "temperature_c" in summary.indicators and "temperature_c" not in hidden
    return (
        counts * case.surges_ever,
        counts * summary.surges_seen,
        counts * max(summary.surges_seen - doses * summary.dosed_surges, 0),  # of unknown size
        counts * (summary.surges_seen - surges),
        _mean_temperature(summary) - ROOM_TEMPERATURE_C if has_temperature else 0,
        doses * case.impulses,
        doses * summary.largest_size_ka / highest_ka,
        doses * (summary.dose - dose) / case.nominal_ka**DOSE_EXPONENT,
        doses * peak / highest_ka,
    )


def compute_features(cases: Sequence[Case], hidden: Collection[Evidence] = ()) -> Array:
    """Compute the field model's input, shape (modules, FEATURE_COUNT), as if the `hidden` evidence were absent.

    A row has these parts:

    - COURSE: a sequence of STEPS x CHANNELS, none negative.
    - LINES: for each memory, how soon a straight line reaches alpha's or U_1mA's limit; then the same for the leakages.
    - WEAR: each indicator's present wear.
    - STRESS: the time for which each indicator went unmeasured, the age, surges, dose and temperature.
    - OVERSTRESS: the dose and the highest peak since the last test.
    """
    count = len(cases)
    ages = [(each._replace(installed_at=None) if "age" in hidden else each).age_days for each in cases]
    sequence = np.zeros((count, STEPS, len(WEARING), _PER_STEP))
    wear = np.zeros((count, len(WEARING), _PER_INDICATOR))
    gaps = np.repeat(np.array(ages, float), 2 * len(WEARING)).reshape(count, len(WEARING), 2)
    found = [
        (row, track_of(case, name, age))
        for row, (case, age) in enumerate(zip(cases, ages, strict=True))
        for name in case.measured
        if name not in hidden
    ]
    if found:
        rows, tracks = zip(*found, strict=True)
        places = [track.place for track in tracks]
        sequence[rows, :, places], wear[rows, places] = _wear_features(tracks)
        gaps[rows, places] = [(track.untested_days, track.unobserved_days) for track in tracks]
    years, stress = (
        np.minimum(np.array(ages)[:, None] / YEAR, OLDEST_YEARS),
        np.array([_stress(each, hidden) for each in cases], float),
    )
    untested = np.minimum(ages, [math.inf if _hides_tests(hidden) else each.untested_days for each in cases])[:, None]
    gaps = np.log1p(gaps / (60, YEAR))
    lines = sequence[:, :, :, -1]
    columns = (
        sequence.reshape(count, -1),
        lines[:, :, :FIRST_LEAKAGE].max(axis=2),
        lines[:, :, FIRST_LEAKAGE:].max(axis=2),
        wear.reshape(count, -1),
        gaps.reshape(count, -1),
        gaps.min(axis=1),
        np.log1p(untested / 60),
        years / 10,
        np.log1p(years),
        np.log1p(stress[:, :4]) / 2,
        stress[:, 4:5] / 15,
        np.log1p(stress[:, 5:6] * (1, 30)) / (1, 2),
        stress[:, 6:7],
        np.log1p(stress[:, 7:8] * (1, 30)) / (1, 2),
        stress[:, 8:],
    )
    return np.concatenate(columns, axis=1).astype(np.float32)


def _wear_features(tracks: Sequence[Track]) -> tuple[Array, Array]:
    """Compute each track's sequence, shape (tracks, STEPS, _PER_STEP), and its statics of wear."""
    present, untested, unobserved = np.array([track[4:7] for track in tracks]).T
    level, rate, sureness, last = fit_courses(tracks)
    line = np.minimum((np.maximum(1 - level, 0) + 0.01) / np.maximum(rate, 1e-12), 10 * LONGEST_LINE_DAYS)
    left = np.maximum(line - untested, 0.1 * line)
    nearness = (np.log1p(LONGEST_LINE_DAYS / (left + 1)) - math.log(1.1)).clip(0) / 3  # 0 for the longest line
    steps = (np.arcsinh(3 * level), np.log1p(100 * YEAR * rate) / 3, np.log1p(sureness) / 2, nearness)
    statics = (
        present,
        np.arcsinh(3 * last),
        -np.log((np.maximum(1 - level[STEPS // 2], 0) + 0.03) / 1.03) / 2,
        np.arcsinh(3 * (level + rate * untested)[STEPS // 2]),  # what a straight line gives for today
        nearness[:-1].min(axis=0),  # high only for a decline that is steady, and no single step
        np.minimum(last, 1) ** 2 * np.minimum(unobserved / YEAR, 3),  # wear whose pace nobody saw
    )
    return np.stack(steps, axis=2).transpose(1, 0, 2), np.array(statics).T


def danger(features: Array) -> Array:
    """Rate how evident each row's danger is, from 0 to 5: by its wear, its pace, or a large untested surge."""
    middle = features[:, :COURSE].reshape(len(features), STEPS, len(WEARING), _PER_STEP)[:, STEPS // 2]
    level, _, sureness, nearness = middle[:, :FIRST_LEAKAGE].transpose(2, 1, 0)
    signs = (*level**2, *(3 * nearness - 0.8) * sureness.clip(max=1), 2 * features[:, -1])
    rating: Array = np.max(signs, axis=0).clip(0, 5)
    return rating

"""Single cases that an engineer would try on the shipped life model."""

import numpy as np
import pytest

from app.inference.bundle import shipped_bundle
from app.varistor.forecast import forecast_modules
from app.varistor.reading import Limits, Reading
from app.varistor.summary import summarise


def history(alphas, **columns):
    return [
        Reading(k, alpha=float(alpha), **{name: float(values[k]) for name, values in columns.items()})
        for k, alpha in enumerate(alphas)
    ]


def forecasts(histories):
    return forecast_modules([(summarise(each), Limits()) for each in histories], shipped_bundle("life").life_model)


def surges(*histories):
    """A row of (p05, p50, p95) for each history."""
    return np.array([list(each["remaining_surges"].values()) for each in forecasts(histories)])


@pytest.mark.parametrize("readings", [5, 6])
def test_a_young_module_that_has_hardly_moved_is_ok(readings):
    (found,) = forecasts([history(np.linspace(52, 51.6, readings))])
    p05, p50, p95 = found["remaining_surges"].values()
    assert found["status"] == "ok"
    assert p05 >= 15 and 50 <= p50 <= 500 and p95 >= 250


def test_a_wild_first_reading_gives_what_the_history_gives_without_it():
    readings = history([95, 50.2, 49.8, 50.1, 49.9, 50])
    with_it, without = surges(readings, readings[1:])
    assert with_it == pytest.approx(without, rel=0.05)


@pytest.mark.parametrize("life", [30, 60, 150])
@pytest.mark.parametrize("seed", range(4))
def test_on_a_noisy_steady_fall_p05_is_steady_and_agrees_with_the_status(life, seed):
    readings = history(np.linspace(52, 20, life + 1) * np.random.default_rng(seed).normal(1, 0.02, life + 1))
    found = forecasts([readings[:seen] for seen in range(4, int(0.9 * life))])
    p05 = np.array([each["remaining_surges"]["p05"] for each in found])
    assert (p05[1:] <= 1.3 * p05[:-1] + 1).all() and (p05[1:] >= 0.65 * p05[:-1] - 1).all()
    assert all(each["status"] != "ok" for each, low in zip(found, p05, strict=True) if low <= Limits.replace_surges)
    assert found[-1]["status"] != "ok"


@pytest.mark.parametrize(("seen", "left"), [(20, 20), (40, 20), (56, 4), (150, 50), (400, 200)])
def test_a_straight_fall_ends_about_where_the_line_does(seen, left):
    ((p05, p50, p95),) = surges(history(np.linspace(50, 20, seen + left + 1)[: seen + 1]))
    assert p05 <= left <= p95 and p50 == pytest.approx(left, rel=0.3)


SLOW, RAMP = np.linspace(50, 45, 30), np.linspace(0, 1, 30)
WORSENING = {
    "steeper fall": [history(50 - fall * RAMP) for fall in (0, 2, 5, 10, 20, 28)],
    "lower last reading": [history([*SLOW, last]) for last in (60, 47, 45, 42, 35, 25)],
    "deeper step": [history(SLOW - step * (RAMP > 0.5)) for step in (0, 1, 5, 10, 20)],
    "lower throughout": [history(SLOW * share) for share in (1.5, 1, 0.8, 0.6, 0.5)],
    "larger surges": [history(SLOW, peak_current_ka=[peak] * 30) for peak in (1, 5, 20, 60, 100)],
    "one larger surge": [history(SLOW, peak_current_ka=[5] * 29 + [peak]) for peak in (5, 20, 60, 100)],
    "U_1mA falling": [history(SLOW, u_1ma_v=620 - drift * RAMP) for drift in (0, 10, 30, 45, 60)],
    "U_1mA rising": [history(SLOW, u_1ma_v=620 + drift * RAMP) for drift in (0, 10, 30, 45, 60)],
    "leakage rising": [history(SLOW, leakage_ua=1 + rise * RAMP) for rise in (0, 1, 5, 18, 100)],
}


@pytest.mark.parametrize("case", WORSENING)
def test_each_worse_history_has_no_more_surges_and_the_worst_has_clearly_fewer(case):
    lives = surges(*WORSENING[case])
    assert (np.diff(lives, axis=0) <= 0).all()
    assert lives[-1, 1] < 0.8 * lives[0, 1]


def test_a_knee_calls_for_replacement_and_an_old_step_that_held_does_not():
    knee, shelf = forecasts([history([50] * 40 + [49, 47, 44, 40, 35, 29]), history([50] * 10 + [34] * 40)])
    assert knee["status"] == "replace"
    assert shelf["status"] == "watch" and shelf["remaining_surges"]["p05"] > 15


def test_a_long_gap_in_the_readings_does_not_upset_the_forecast():
    ((p05, p50, p95),) = surges([*history(np.linspace(50, 49.3, 10)), Reading(200, alpha=35)])
    assert Limits.replace_surges < p05 and 100 < p50 < 200 < p95  # the fall may have been a knee, so p05 is short

import numpy as np
import pytest

from app.times import DAY
from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.rules import assess
from app.varistor.summary import replay, summarise
from app.wording import reasons


def on_day(day, **values):
    time = (19_000 + day) * DAY
    return Reading(NO_COUNT, None, time, True, time, **values)


def findings(*values, name):
    readings = [on_day(400 * k, **{name: value}, temperature_c=degrees) for k, (value, degrees) in enumerate(values)]
    return assess(summarise(readings), Limits()).findings


def seasons(per_kelvin, first_day, days, wear=lambda day: 1):
    rng = np.random.default_rng(first_day)
    for day in range(0, days, 3):
        degrees = 20 - 18 * np.cos(2 * np.pi * (first_day + day) / 365) + rng.normal(0, 3)
        leakage = 200 * np.exp(per_kelvin * degrees) * wear(day) * rng.normal(1, 0.04)
        yield on_day(day, online_leakage_ua=leakage, temperature_c=degrees)


@pytest.mark.parametrize("per_kelvin", [0, 0.02, 0.04])
@pytest.mark.parametrize("first_day", [0, 90, 180])
def test_the_seasons_never_make_a_sound_module_look_worn(per_kelvin, first_day):
    for summary, _ in replay(list(seasons(per_kelvin, first_day, 1500))):
        assert not assess(summary, Limits()).findings


@pytest.mark.parametrize("per_kelvin", [0, 0.02, 0.04])
@pytest.mark.parametrize("first_day", [0, 90, 180])
@pytest.mark.parametrize("days", [550, 730])
def test_a_doubling_in_the_second_year_shows_in_any_season(per_kelvin, first_day, days):
    summary = summarise(list(seasons(per_kelvin, first_day, days, lambda day: 2 if day > 500 else 1)))
    assert [each["code"] for each in assess(summary, Limits()).findings] == ["online_leakage_risen"]


@pytest.mark.parametrize(
    ("first_c", "last_c", "ending"),
    [
        (20, 20, "3.0 times what it was at first, at like temperatures"),
        (20, 30, "1.9 times what it was at first, after allowing for temperature"),
        (20, 0, "3.0 times what it was at first, after allowing for temperature"),
        (None, 25, "3.0 times what it was at first, after allowing for temperature"),
        (None, None, "3.0 times what it was at first"),
    ],
)
def test_like_temperatures_are_claimed_only_where_they_were(first_c, last_c, ending):
    (reason,) = reasons(findings((200, first_c), (600, last_c), name="online_leakage_ua"))
    assert reason.endswith(ending)


@pytest.mark.parametrize(
    ("tests", "codes"),
    [
        ([(4, 5), (9, 35)], []),
        ([(4, 20), (9, 20)], ["leakage_doubled"]),
        ([(12, 25), (23, 45)], []),
        ([(12, 25), (23, 25)], ["leakage_over_limit"]),
        ([(12, 25), (23, None)], ["leakage_over_limit"]),
        ([(12, 25), (45, 80)], ["leakage_over_limit"]),
        ([(12, 25), (19, 0)], ["leakage_near_limit"]),
    ],
)
def test_the_dc_test_allows_for_warmth(tests, codes):
    assert [each["code"] for each in findings(*tests, name="leakage_ua")] == codes

"""A surge's size and dose, and the drift of the residual voltage."""

import numpy as np
import pytest

from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.rules import assess, status_of
from app.varistor.summary import pack, summarise, unpack
from app.varistor.surges import Surge
from app.wording import reasons

SHORT = {"charge_c": 0.18, "specific_energy_a2s": 1220, "half_time_us": 20}  # of 10 kA
LONG = {"charge_c": 5.0, "specific_energy_a2s": 25_000, "half_time_us": 350}


def surge(count, peak_ka=10, **values):
    return Reading(count, peak_current_ka=peak_ka, **values)


def findings(readings, **limits):
    return assess(unpack(pack(summarise(readings))), Limits(**limits)).findings


@pytest.mark.parametrize("name", LONG)
def test_any_one_value_makes_a_long_wave_count_for_far_more(name):
    plain, short, long = (summarise([surge(1, **each)]).dose for each in ({}, SHORT, {name: LONG[name]}))
    assert short == plain
    assert 40 < long / plain < 80


def test_a_charge_or_a_specific_energy_alone_gives_a_size():
    assert [Surge(charge_c=each).size_ka for each in (0.25, 5)] == pytest.approx([10, 63.2], rel=1e-3)
    assert Surge(specific_energy_a2s=1500).size_ka == 10


def test_size_never_falls_as_a_value_rises():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        values = np.array([10, 1, 5000, 50]) * rng.lognormal(0, 2, 4) * (rng.random(4) < 0.7)
        more = values * np.where(rng.random(4) < 0.5, rng.uniform(1, 5, 4), 1)
        assert Surge(*more).size_ka >= Surge(*values).size_ka >= values[0]


def test_values_that_come_apart_or_again_are_one_surge():
    whole = summarise([surge(1, **LONG)])
    parts = [surge(1), surge(1, None, **LONG), surge(1), surge(1, **LONG)]
    apart = summarise([each._replace(received_at=at) for at, each in enumerate(parts)])
    assert (apart.dose, apart.dosed_surges, apart.missed_surges) == (pytest.approx(whole.dose), 1, 0)
    assert apart.untested_surge == whole.untested_surge


@pytest.mark.parametrize(("more", "surges"), [({}, 6), ({"temperature_c": 20}, 1), ({"disconnected": False}, 1)])
def test_without_a_counter_equal_peaks_are_surges_unless_they_come_with_a_heartbeat(more, surges):
    times = range(10**15, 10**15 + 6 * 10**8, 10**8)
    summary = summarise([Reading(NO_COUNT, None, at, True, at, peak_current_ka=35, **more) for at in times])
    assert (summary.dosed_surges, summary.dose) == (surges, pytest.approx(surges * Surge(35).dose))


def test_a_long_wave_under_imax_can_ask_for_a_test():
    assert findings([surge(1, **SHORT)], max_discharge_ka=10) == []
    assert reasons(findings([surge(1, **LONG)], max_discharge_ka=40)) == [
        "a surge of 10 kA, which by its length counts as 44.7 kA of 8/20, was above the part's Imax of 40 kA: "
        "test the module"
    ]


def test_a_clipped_peak_is_told_until_a_later_test():
    clipped = [surge(1, impulse_clipped=True, u_1ma_v=620)]
    assert [each["code"] for each in findings([*clipped, surge(2, 3)])] == ["impulse_clipped"]
    assert findings([*clipped, surge(2, 3, u_1ma_v=620)]) == []


def status(*surges, **limits):
    readings = [surge(count, ka, residual_voltage_v=volts) for count, (ka, volts) in enumerate(surges)]
    return status_of(findings(readings, **limits))


@pytest.mark.parametrize(("volts", "expected"), [(1090, "ok"), (1100, "watch"), (900, "watch"), (910, "ok")])
def test_a_residual_voltage_that_has_moved_by_a_tenth_is_watch(volts, expected):
    assert status((10, 1000), (10, 1020), (10, volts)) == expected


@pytest.mark.parametrize("power", [0.05, 0.2])
def test_a_sound_module_is_not_watch_whatever_the_currents(power):
    peaks = np.random.default_rng(0).lognormal(1.5, 1, 200).tolist()
    assert {status(*((ka, 800 * ka**power) for ka in peaks[:count])) for count in range(1, 200, 7)} == {"ok"}


def test_only_a_comparison_that_reaches_as_far_back_clears_a_drift():
    moved = [(10, 1000), (10, 1150), (3, 990), (3, 990)]
    assert (status(*moved), status(*moved, (10.5, 1010))) == ("watch", "ok")
    assert status(*moved, (3, 1200), (3, 990)) == "watch"  # a larger drift came and went meanwhile


def test_what_cannot_be_compared_is_not():
    first = surge(0, residual_voltage_v=1000, front_time_us=8)
    for unlike in ({"impulse_clipped": True}, {"front_time_us": 1}):
        assert status_of(findings([first, surge(1, residual_voltage_v=1200, **unlike)])) == "ok"
    assert status((10, 30), (10, 60), technology="gdt") == "ok"

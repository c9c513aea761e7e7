"""Indicators, held to waveforms whose values are known."""

import numpy as np
import pytest

from app.errors import Invalid
from app.inference.bundle import shipped_bundle
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Capture
from app.inverter.diagnosis import diagnose
from tests.support import RATE, bridge

SHIFTS = 2 * np.pi / 3 * np.arange(3)[:, None]


def angles(rate, hertz, periods):
    return 2 * np.pi * hertz * np.arange(round(periods * rate / hertz)) / rate + 0.4


def measure(rows, names, rate, classifier=None):
    return diagnose(Capture(rate, dict(zip(names, rows, strict=False))), classifier).indicators


@pytest.mark.parametrize("classified", [True, False])
@pytest.mark.parametrize(
    ("rate", "hertz", "periods"), [(960, 60, 16), (4000, 59.7, 15), (5000, 23.1, 2.6), (2e5, 50, 4)]
)
@pytest.mark.parametrize("names", [CURRENTS, PHASE_VOLTAGES, LINE_VOLTAGES])
@pytest.mark.parametrize("turn", [1, -1])
def test_known_unbalance_distortion_and_offset(turn, names, rate, hertz, periods, classified):
    angle = turn * angles(rate, hertz, periods)
    rows = np.cos(angle - SHIFTS) + 0.04 * np.cos(angle + SHIFTS + 1)
    rows += 0.06 * np.cos(5 * (angle - SHIFTS)) + 0.045 * np.cos(7 * (angle - SHIFTS) + 2)
    rows = 100 * rows + np.array([[2], [-1], [0]])
    (found,) = measure(rows, names, rate, shipped_bundle("faults").classifier if classified else None).values()
    rms = np.sqrt(100**2 * (1 + 0.04**2 + 0.075**2) / 2 + 5 / 3)
    assert (found["fundamental_hz"], found["rms"]) == pytest.approx((hertz, rms), rel=0.005)
    assert (found["unbalance"], found["thd"], found["dc_offset"]) == pytest.approx((0.04, 0.075, 2 / rms), abs=0.004)


def test_a_pure_sine_has_none_of_them_whatever_its_noise():
    rows = 325 * np.cos(angles(6400, 50, 10) - SHIFTS) + np.random.default_rng(0).normal(0, 3, (3, 1280))
    found = measure(rows, PHASE_VOLTAGES, 6400)["voltages"]
    assert found["rms"] == pytest.approx(229.8, abs=0.5)
    assert max(found["unbalance"], found["thd"], found["dc_offset"]) < 0.005


def test_a_speed_ramp_is_no_distortion():
    time = np.arange(5000) / 5000
    found = measure(np.cos(2 * np.pi * (30 * time + 4 * time**2) - SHIFTS), CURRENTS, 5000)["currents"]
    assert found["thd"] < 0.01


def test_two_currents_give_the_unbalance_of_three():
    rows = np.cos(angles(RATE, 50, 5) - SHIFTS) + 0.2 * np.cos(angles(RATE, 50, 5) + SHIFTS)
    assert measure(rows, CURRENTS[:2], RATE)["currents"]["unbalance"] == pytest.approx(0.2, abs=0.003)


def test_a_single_phase_rectifier_gets_indicators_and_no_label():
    angle = angles(50_000, 50, 6)
    capture = Capture(50_000, {"u_a": 1500 * np.sin(angle), "i_a": 400 * np.sign(np.sin(angle))})
    found = diagnose(capture, None)
    square = np.sqrt(sum(1 / order**2 for order in range(3, 40, 2)))
    assert (found.outcome, found.condition, found.candidates) == ("unclassified", None, ())
    assert found.indicators["voltages"]["rms"] == pytest.approx(1500 / np.sqrt(2), rel=0.002)
    assert found.indicators["currents"]["thd"] == pytest.approx(square, abs=0.005)
    assert found.indicators["currents"]["unbalance"] is None
    with pytest.raises(Invalid, match="topology `other`"):
        diagnose(capture, shipped_bundle("faults").classifier)


def test_they_describe_the_fault_and_not_the_time_before_it():
    channels = bridge("T1T2", (*LINE_VOLTAGES, *CURRENTS), periods=9, fault_at=4.1)
    found = diagnose(Capture(RATE, channels), shipped_bundle("faults").classifier).indicators
    assert min(found["voltages"]["unbalance"], found["currents"]["unbalance"]) > 0.8


def test_a_set_without_a_signal_is_named():
    found = diagnose(Capture(RATE, {"u_a": 300 * np.sin(angles(RATE, 50, 5)), "i_a": np.zeros(320)}), None)
    assert list(found.indicators) == ["voltages"] and "no periodic signal on i_a" in found.reasons[-1]

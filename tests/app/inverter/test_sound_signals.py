"""Signals without an open switch, built here from their physics and not by the simulator that the classifiers learn from."""

import numpy as np
import pytest

from app.inference.bundle import shipped_bundle
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Capture
from app.inverter.topologies import TOPOLOGIES
from tests.support import RATE, bridge
from training.inverter.evaluation import diagnosis_of

SHIFTS = 2 * np.pi / 3 * np.arange(3)[:, None]
ANGLE = 2 * np.pi * 50 * np.arange(RATE // 5) / RATE  # ten periods
every_topology = pytest.mark.parametrize("topology", TOPOLOGIES)


def run(rows, names, topology="two_level", rate=RATE):
    channels = dict(zip(names, rows, strict=False))
    return diagnosis_of(Capture(rate, channels), shipped_bundle("faults", topology).classifier)


def noisy(rng, rows, share=0.005):
    return rows + rng.normal(0, share * np.abs(rows).max(), rows.shape)


@every_topology
@pytest.mark.parametrize("hertz", [50, 60])
def test_distorted_unbalanced_currents_through_offset_probes_are_healthy(hertz, topology):
    rng, angle, outcomes = np.random.default_rng(hertz), ANGLE * hertz / 50, []
    for _ in range(20):
        rows = np.cos(angle - SHIFTS) + rng.uniform(0, 0.05) * np.cos(angle + SHIFTS + rng.uniform(0, 7))
        for order, most in ((5, 0.2), (7, 0.12), (11, 0.05)):
            rows += rng.uniform(0, most) * np.cos(order * (angle - SHIFTS) + rng.uniform(0, 7))
        outcomes.append(run(noisy(rng, 80 * rows + rng.uniform(-2, 2, (3, 1))), CURRENTS, topology).outcome)
    assert outcomes == ["healthy"] * 20


@pytest.mark.parametrize("names", [CURRENTS, CURRENTS[:2], LINE_VOLTAGES, PHASE_VOLTAGES])
@pytest.mark.parametrize("offset", [0.03, 0.06, 0.1, 0.15, 0.25])
def test_a_small_offset_is_no_shorted_switch(names, offset):
    rows = 300 * (np.cos(ANGLE - SHIFTS) + offset * np.array([[1], [0], [0]]))
    found = run(noisy(np.random.default_rng(0), rows), names)
    assert not found.shows_a_fault and "short" not in " ".join(found.reasons)
    assert offset > 0.06 or found.outcome == "healthy"


def inrush(rng):
    """A transformer is switched on: each limb's flux starts from its remanence, and its resistance wears the offset down."""
    start, knee, loss = rng.choice([0, rng.integers(50, 250)]), rng.uniform(1.1, 1.3), rng.uniform(0.005, 0.06)
    volts = np.cos(ANGLE + rng.uniform(0, 7) - SHIFTS) * ANGLE[1]
    flux, drawn = rng.uniform(0, 0.7) * np.cos(rng.uniform(0, 7) - SHIFTS[:, 0]), np.zeros((3, len(ANGLE)))
    for k in range(start, len(ANGLE)):
        drawn[:, k] = np.sign(flux) * (np.abs(flux) - knee).clip(0) * 5 + 0.01 * flux
        flux += volts[:, k] - loss * drawn[:, k] * ANGLE[1]
    drawn = drawn - np.roll(drawn, 1, axis=0) if rng.random() < 0.5 else drawn - drawn.mean(axis=0)
    return drawn + rng.choice([0, 0.3]) * np.cos(ANGLE + rng.uniform(0, 7) - SHIFTS) * (np.arange(len(ANGLE)) >= start)


def reclosing(rng):
    """A load is cut off, in one pole or all three, and comes back with a decaying offset."""
    opens = rng.uniform(0, 2.5)
    closes, periods = opens + rng.uniform(1.5, 4), ANGLE / 2 / np.pi
    load = np.cos(ANGLE + rng.uniform(0, 7) - SHIFTS)
    dead = np.array([[0], [0.5], [-0.5]]) * (load[1] - load[2]) * rng.integers(2)
    first = np.searchsorted(periods, closes)
    again = rng.uniform(1, 4) * (
        load - (load - dead)[:, [first]] * np.exp(-(periods - closes).clip(0) / rng.uniform(0.5, 8))
    )
    return np.where(periods < opens, load, np.where(periods < closes, dead, again))


@every_topology
@pytest.mark.parametrize("event", [inrush, reclosing])
def test_inrush_and_reclosing_name_no_transistor(event, topology):
    rng = np.random.default_rng(1)
    found = [run(noisy(rng, 100 * event(rng)), CURRENTS, topology) for _ in range(60)]
    assert [each.candidates for each in found if each.points_to_a_part] == []


@pytest.mark.parametrize("rate", [960, RATE])
@pytest.mark.parametrize("names", [PHASE_VOLTAGES, LINE_VOLTAGES, LINE_VOLTAGES[:2], (*PHASE_VOLTAGES, *CURRENTS)])
@pytest.mark.parametrize("noise", [0.02, 0.3, 1])
def test_a_dead_line_with_a_volt_of_hum_is_no_signal(names, noise, rate):
    rng, angle = np.random.default_rng(0), 2 * np.pi * 50 * np.arange(rate // 5) / rate
    for gains in ([1, 1, 1], [1, 0.6, 0.8], [1.2, 0.1, 0.9]):
        if len(names) == 2 and gains[:2] == [1, 1] and noise < 0.1:
            continue  # exactly an open leg b, in per unit
        hum = np.outer(gains * 2, np.sin(angle) + 0.2 * np.sin(3 * angle)) + rng.normal(0, noise, (6, len(angle)))
        assert run(hum * np.repeat([[1], [0.02]], 3, axis=0), names, rate=rate).outcome == "no_signal"


@pytest.mark.parametrize("label", ["healthy", "T1", "T3T4", "T1T3"])
def test_voltages_in_kilovolts_are_no_hum(label):
    assert run(np.array(list(bridge(label).values())) / 1000, LINE_VOLTAGES).condition.label == label


@pytest.mark.parametrize("unbalance", [0, 0.3])
def test_currents_in_which_every_half_wave_conducts_veto_an_open_leg(unbalance):
    voltages = np.array(list(bridge("T1T2").values()))
    angle = ANGLE[: voltages.shape[1]]
    currents = noisy(np.random.default_rng(0), 50 * (np.cos(angle - SHIFTS) + unbalance * np.cos(angle + SHIFTS)))
    assert run(voltages, LINE_VOLTAGES).condition.label == "T1T2"
    found = run([*voltages, *currents], (*LINE_VOLTAGES, *CURRENTS))
    assert "T1T2" not in dict(found.candidates)
    assert "flow both ways in every phase" in " ".join(found.reasons)


@pytest.mark.parametrize(("names", "word"), [(CURRENTS, "current"), (LINE_VOLTAGES, "voltage")])
def test_a_fault_says_why_it_was_named(names, word):
    found = run(list(bridge("T1T4", names).values()), names)
    assert [each["values"]["switch"] for each in found.findings] == ["T1", "T4"]
    assert found.reasons[0].startswith(f"the positive half-wave of phase a's {word}, which needs T1, is ")
    assert found.reasons[1].startswith(f"the negative half-wave of phase b's {word}")
    assert max(each["values"]["share"] for each in found.findings) < 0.2


def test_hum_on_the_current_probes_is_no_signal():
    rows = 0.05 * np.cos(ANGLE - 0.02 * SHIFTS) * [[1], [0.7], [0.9]]
    assert run(noisy(np.random.default_rng(0), rows), CURRENTS).outcome == "no_signal"


def test_two_flat_channels_are_both_named():
    assert "i_b and i_c are flat" in run(100 * np.cos(ANGLE - SHIFTS) * [[1], [0], [0]], CURRENTS).reasons[0]


def test_an_offset_that_was_taken_off_is_no_indicator():
    found = run(100 * np.cos(ANGLE - SHIFTS) + 200, CURRENTS)
    assert "offset_removed" in found.codes and found.indicators["currents"]["dc_offset"] < 0.01


def test_voltages_and_currents_at_different_frequencies_are_pointed_out():
    rows = 300 * np.cos(np.array([ANGLE - SHIFTS, 0.6 * ANGLE - SHIFTS])).reshape(6, -1)
    assert "at 50 Hz and the currents at 30 Hz" in run(rows, (*PHASE_VOLTAGES, *CURRENTS)).reasons[-1]

import numpy as np
import pytest

from app.inverter.drift import moved, plainly_high


def measured(thd=0.02, unbalance=0.01, dc_offset=0.005, rms=100.0):
    return {"fundamental_hz": 50.0, "rms": rms, "unbalance": unbalance, "thd": thd, "dc_offset": dc_offset}


def risen(present, earlier):
    found = moved("currents", present, earlier)
    return found and [each["values"]["indicator"] for each in found]


USUAL = [measured()] * 5


@pytest.mark.parametrize(
    ("present", "expected"),
    [
        (measured(), []),
        (measured(thd=0.045), []),
        (measured(thd=0.08), ["thd"]),
        (measured(unbalance=0.06, dc_offset=0.07), ["unbalance", "dc_offset"]),
        (measured(rms=300), []),
        (measured(rms=900, thd=0.1), ["thd"]),
        (measured(rms=30, thd=0.02 / 0.3, dc_offset=0.005 / 0.3, unbalance=0.01 / 0.3), []),
        (measured(rms=50, thd=0.24), ["thd"]),
        (measured(rms=10, thd=0.6, dc_offset=0.4), None),
        (measured(unbalance=None), []),
    ],
)
def test_only_a_rise_that_the_load_does_not_explain_counts(present, expected):
    assert risen(present, USUAL) == expected


def test_it_takes_three_earlier_captures():
    assert [risen(measured(thd=0.3), USUAL[:count]) for count in (0, 2, 3)] == [None, None, ["thd"]]


def test_a_high_or_restless_indicator_must_rise_further_and_a_fall_is_nothing():
    assert [risen(measured(thd=thd), [measured(thd=0.24)] * 5) for thd in (0.02, 0.3, 0.4)] == [[], [], ["thd"]]
    restless = [measured(thd=thd) for thd in (0.02, 0.06, 0.04, 0.07, 0.03)]
    assert [risen(measured(thd=thd), restless) for thd in (0.1, 0.25)] == [[], ["thd"]]


@pytest.mark.parametrize(
    "history",
    [
        [0.02] * 3 + [0.1] * 30,
        [0.02, 0.3, 0.02, 0.02, 0.02, 0.1],
        np.linspace(0.02, 0.1, 40),
        np.linspace(0.02, 0.13, 12),
    ],
    ids=["step", "outlier", "slow creep", "quick creep"],
)
def test_no_change_becomes_the_new_normal(history):
    *earlier, present = (measured(thd=float(thd)) for thd in history)
    assert risen(present, earlier) == ["thd"]


def test_idle_captures_are_no_baseline_for_those_under_load():
    assert risen(measured(thd=0.1), [measured(rms=3, thd=0.5)] * 10 + USUAL) == ["thd"]


def test_a_sound_drive_with_a_changing_load_is_left_alone():
    rng = np.random.default_rng(0)
    for _ in range(30):
        history = [
            measured(*(size / load * rng.lognormal(0, 0.2) for size in (0.03, 0.01, 0.01)), rms=100 * load)
            for load in rng.uniform(0.05, 1, 40)
        ]
        assert not any(risen(present, history[:place]) for place, present in enumerate(history))


def test_a_plainly_high_value_needs_no_history():
    (note,) = plainly_high({"currents": measured(thd=0.24), "voltages": measured(unbalance=None)})
    assert note["values"] == {"quantity": "currents", "indicator": "thd", "value": 0.24}

import re

import numpy as np
import pytest

from app.errors import Invalid
from app.inference.bundle import shipped_bundle
from app.inverter import trend_features
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Capture, signals
from app.inverter.diagnosis import diagnose
from app.inverter.fundamental import phase_grid
from app.inverter.topologies import TWO_LEVEL
from tests.support import PER_PERIOD, RATE, bridge
from training.inverter.evaluation import score_by_view
from training.inverter.examples import drive_examples
from training.inverter.simulator import STEPS, ideal_drives, simulate

LABELS = TWO_LEVEL.labels


def run(channels, rate=RATE, **details):
    return diagnose(Capture(rate, channels, **details), shipped_bundle("faults").classifier)


def label(channels, rate=RATE, **details):
    condition = run(channels, rate, **details).condition
    return condition and condition.label


def phases(condition):
    lines = np.array(list(bridge(condition).values()))
    return dict(zip(PHASE_VOLTAGES, (lines - np.roll(lines, 1, axis=0)) / 3, strict=True))


def test_codes_are_the_papers():
    codes = {condition.label: (condition.category, condition.code) for condition in TWO_LEVEL.conditions}
    assert len(set(codes.values())) == 22
    assert [codes[name] for name in ("healthy", "T1T4", "T2T6")] == [
        ("healthy", "001000"),
        ("cross", "101001"),
        ("same_side", "100110"),
    ]


@pytest.mark.parametrize(
    "names", [LINE_VOLTAGES, ("u_bc", "u_ca"), CURRENTS, ("i_a", "i_c"), (*LINE_VOLTAGES, *CURRENTS)]
)
def test_every_condition_on_every_channel_set(names):
    assert [label(bridge(condition, names)) for condition in LABELS] == list(LABELS)


def test_phase_voltages_against_any_point():
    common = 300 + 50 * np.sin(6 * np.pi * np.arange(3 * PER_PERIOD) / PER_PERIOD)
    assert [label({name: row + common for name, row in phases(each).items()}) for each in LABELS] == list(LABELS)


def test_reverse_rotation():
    currents = [bridge(condition, CURRENTS) for condition in LABELS]
    found = [label({"i_a": each["i_a"], "i_b": each["i_c"], "i_c": each["i_b"]}) for each in currents]
    assert found == [LABELS[k] for k in TWO_LEVEL.swap_b_c[:-1]]


@pytest.mark.parametrize(("hertz", "scale", "start"), [(0.2, 1e-3, 17), (50, 1, 40), (400, 1e200, 55)])
def test_frequency_size_and_start_do_not_matter(hertz, scale, start):
    found = run(
        {name: scale * row[start : start + 2 * PER_PERIOD] for name, row in bridge("T2T5").items()}, hertz * PER_PERIOD
    )
    assert found.condition.label == "T2T5"
    assert found.fundamental_hz == pytest.approx(hertz, rel=0.02)


def test_raw_switching_waveforms():
    runs = simulate(ideal_drives(22, 0.4), list(LABELS), periods=3)
    assert [label(dict(zip(LINE_VOLTAGES, run[:3], strict=True)), 50 * STEPS) for run in runs] == list(LABELS)


@pytest.mark.parametrize("names", [LINE_VOLTAGES, CURRENTS[:2]])
@pytest.mark.parametrize("condition", ["T1", "T3T4", "T1T3", "T4T5"])
def test_a_fault_midway_is_named_with_its_onset_even_after_a_trip(condition, names):
    channels = bridge(condition, names, periods=7, fault_at=4.1)
    found = run({name: np.append(row, np.zeros(20 * PER_PERIOD)) for name, row in channels.items()})
    assert found.condition.label == condition
    assert 0.078 <= found.onset_s <= 0.097  # a switch shows only in its own half period


def test_a_fault_in_the_last_period_is_not_called_healthy():
    found = run(bridge("T1T4", periods=5.2, fault_at=4.1))
    assert found.outcome == "ambiguous"
    assert {"healthy", "T1T4"} <= set(dict(found.candidates))


@pytest.mark.parametrize("gain", [0, 0.3, 3])
def test_a_load_step_or_a_stop_is_no_fault(gain):
    envelope = np.where(np.arange(8 * PER_PERIOD) < 4.3 * PER_PERIOD, 1, gain)
    assert label({name: row * envelope for name, row in bridge("healthy", CURRENTS, 8).items()}) == "healthy"


@pytest.mark.parametrize("condition", ["healthy", "T1T6"])
@pytest.mark.parametrize("names", [LINE_VOLTAGES, CURRENTS])
def test_a_speed_ramp(condition, names):
    time = np.arange(RATE) / RATE
    place = (20 * time + 15 * time**2) * PER_PERIOD
    steady = bridge(condition, names)
    assert (
        label(
            {
                name: np.interp(place, range(PER_PERIOD), row[-PER_PERIOD:], period=PER_PERIOD)
                for name, row in steady.items()
            }
        )
        == condition
    )


@pytest.mark.parametrize("name", LINE_VOLTAGES)
@pytest.mark.parametrize("rotation", ["forward", None])
def test_a_lone_line_voltage_is_right_or_ambiguous(name, rotation):
    found = {condition: run(bridge(condition, [name]), rotation=rotation) for condition in LABELS}
    for condition, each in found.items():
        named = [*dict(each.candidates), *re.findall(r"healthy|(?:T\d)+", " ".join(each.reasons))]
        assert each.condition.label == condition if each.condition else condition in named
    assert found["healthy"].outcome == "ambiguous"
    assert sum(each.outcome == "fault" for each in found.values()) >= (12 if rotation else 0)


@pytest.mark.parametrize(
    "make",
    [np.zeros, np.ones, lambda shape: np.random.default_rng(0).normal(size=shape)],
    ids=["silence", "DC", "noise"],
)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_no_signal(make, count):
    assert run(dict(zip(LINE_VOLTAGES, make((count, 2000)), strict=False))).outcome == "no_signal"


@pytest.mark.parametrize(
    "make", [lambda: bridge("healthy"), lambda: bridge("healthy", CURRENTS), lambda: phases("healthy")]
)
@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda row: 0 * row, "flat"),
        (lambda row: -row, "inverted"),
        (lambda row: row.clip(max=0.4 * row.max()), "clipped"),
    ],
)
def test_a_bad_probe_is_named_and_no_transistor(make, spoil, word):
    channels = make()
    name = list(channels)[1]
    found = run(channels | {name: spoil(channels[name])})
    assert found.outcome == "unrecognised"
    assert name in found.reasons[0] and word in found.reasons[0]


@pytest.mark.parametrize("depth", [0.1, 0.5, 0.7, 0.9])
def test_a_sag_is_no_fault(depth):
    a, b, c = phases("healthy").values()
    for channels in ({"u_a": depth * a, "u_b": b, "u_c": c}, {"u_ab": depth * a - b, "u_bc": b - c}):
        assert run(channels).outcome in ("unrecognised", "healthy")


def test_two_currents_cannot_tell_an_open_leg_from_a_dead_probe():
    channels = bridge("healthy", CURRENTS[:2])
    found = run(channels | {"i_a": 0 * channels["i_a"]})
    assert found.condition.label == "T1T2"
    assert "dead" in found.reasons[0]


def test_voltages_and_currents_that_disagree_are_ambiguous():
    found = run(bridge("T1") | bridge("T4", CURRENTS))
    assert (found.outcome, set(dict(found.candidates))) == ("ambiguous", {"T1", "T4"})


def test_currents_that_show_a_fault_outweigh_healthy_voltages():
    assert label(bridge("healthy") | bridge("T4", CURRENTS)) == "T4"


def test_a_wrong_stated_fundamental_is_pointed_out():
    found = run(bridge("T1", periods=6), fundamental_hz=80)
    assert found.condition.label == "T1"
    assert "not the stated 80 Hz" in found.reasons[0]


@pytest.mark.parametrize(
    ("cut", "rate", "message"),
    [
        (slice(0, 10), RATE, "minimum is 2 periods"),
        (slice(0, 40), RATE, "minimum is 2 periods"),
        (slice(0, 100), RATE, "minimum is 2 periods"),
        (slice(None, None, 8), RATE / 8, "minimum is 12 samples a period"),
    ],
)
def test_too_short_or_coarse(cut, rate, message):
    with pytest.raises(Invalid, match=message):
        run({name: row[cut] for name, row in bridge("healthy", periods=9).items()}, rate)


def codes(found):
    return [each["code"] for each in found.findings]


def mains(during, names, start=4, end=np.inf, after=1, periods=12):
    """Balanced phases, with other phasors from `start` to `end`."""
    times, usual = np.arange(periods * PER_PERIOD) / PER_PERIOD, np.exp(-2j * np.pi / 3 * np.arange(3))
    phasors = np.where(
        times < start, usual[:, None], np.where(times < end, during(usual)[:, None], after * usual[:, None])
    )
    rows = (phasors * np.exp(2j * np.pi * times)).real + np.random.default_rng(0).normal(0, 0.003, phasors.shape)
    return dict(zip(names, rows - np.roll(rows, -1, axis=0) if names == LINE_VOLTAGES else rows, strict=True))


@pytest.mark.parametrize("start", [0, 4])
@pytest.mark.parametrize(
    ("during", "names", "code"),
    [
        (lambda u: u * [0.3 * np.exp(0.4j), 1, 1], PHASE_VOLTAGES, "earth_fault"),
        (lambda u: u.real + 0.3j * u.imag, PHASE_VOLTAGES, "short_between_phases"),
        (lambda u: u.real + 0.02j * u.imag, LINE_VOLTAGES, "short_between_phases"),
        (lambda u: u * [0.5, 1, 1], LINE_VOLTAGES, "unbalanced"),
        (lambda u: u + 0.25 * u.conj(), CURRENTS, "unbalanced_currents"),
    ],
)
def test_other_causes_are_named(during, names, code, start):
    found = run(mains(during, names, start))
    assert (found.outcome, codes(found)) == ("unrecognised", [code])


@pytest.mark.parametrize(("end", "after"), [(np.inf, 1), (9, 0), (9, 1)])
@pytest.mark.parametrize("size", [4, 40])
def test_a_short_between_two_phases_is_no_open_leg(size, end, after):
    found = run(mains(lambda u: u + size * np.array([0, 1, -1]), CURRENTS, end=end, after=after))
    assert (found.outcome, codes(found)) == ("unrecognised", ["short_circuit"])


@pytest.mark.parametrize("names", [LINE_VOLTAGES, CURRENTS])
def test_a_shorted_switch_is_not_an_open_one(names):
    rows = simulate(ideal_drives(1, 0.6), ["T1 shorted"], periods=4)[0].reshape(6, 4 * PER_PERIOD, -1).mean(axis=2)
    found = run({name: row for name, row in zip((*LINE_VOLTAGES, *CURRENTS), rows, strict=True) if name in names})
    assert found.outcome == "unrecognised" and "shorted switch" in found.reasons[0]


def joined(*parts):
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def test_a_pattern_that_ends_by_itself_is_watched_and_a_second_switch_is_named():
    healthy, one, two = (bridge(each, CURRENTS, 4) for each in ("healthy", "T1", "T1T4"))
    found = run(joined(healthy, one, healthy))
    assert (found.outcome, codes(found)) == ("unrecognised", ["pattern_ends"]) and "T1" in found.reasons[0]
    assert label(joined(healthy, one, one, two)) == "T1T4"


@pytest.mark.parametrize("length", [1, 6])
def test_healthy_needs_a_healthy_end(length):
    healthy = bridge("healthy", CURRENTS, 8)
    stalled = {name: np.full(length * PER_PERIOD, level) for name, level in zip(CURRENTS, (0, 300, -300), strict=True)}
    assert run(joined(healthy, stalled)).outcome in ("ambiguous", "unrecognised")


def test_healthy_voltages_do_not_outvote_a_glimpse_in_the_currents():
    assert run(bridge("healthy", periods=5.2) | bridge("T1T4", CURRENTS, 5.2, fault_at=4.1)).outcome == "ambiguous"


def test_voltages_without_current_are_not_called_healthy():
    idle = dict(zip(CURRENTS, np.random.default_rng(0).normal(size=(3, 3 * PER_PERIOD)), strict=True))
    found = run(bridge("healthy") | idle)
    assert (found.outcome, codes(found), found.shows_a_fault) == ("ambiguous", ["no_load"], False)
    assert label(bridge("T1") | idle) == "T1"


@pytest.mark.parametrize("condition", ["healthy", "T1", "T1T3"])
@pytest.mark.parametrize("offset", [2048, 350])
def test_raw_counts(condition, offset):
    counts = {name: row + offset for name, row in bridge(condition, CURRENTS).items()}
    assert label(counts) == condition
    del counts["i_c"]
    assert (run(counts).outcome, codes(run(counts))) == ("unrecognised", ["offset"])


def test_closed_loop_drives():
    examples = drive_examples(np.random.default_rng(5), TWO_LEVEL, "induction, field-oriented", 150)
    scores = score_by_view(examples, shipped_bundle("faults").classifier)
    assert scores["current"]["right"] > 0.65 and scores["voltage"]["right"] > 0.5
    assert max(scores[view]["wrong"] for view in ("current", "voltage")) < 0.04


def test_a_traction_feeder_is_no_open_leg():
    found = run(mains(lambda u: u, PHASE_VOLTAGES) | mains(lambda u: 1j * u.imag, CURRENTS, start=0))
    assert (found.outcome, codes(found)) == ("unrecognised", ["load_between_phases"])


def test_a_short_to_earth_is_not_put_down_to_a_probe():
    assert codes(run(mains(lambda u: u * [15, 1, 1], CURRENTS))) == ["short_circuit"]


def test_an_inverter_switched_on_with_an_open_switch_is_no_short_circuit():
    idle = dict(zip(CURRENTS, np.random.default_rng(0).normal(size=(3, 4 * PER_PERIOD)), strict=True))
    assert label(joined(idle, bridge("T3", CURRENTS, 5), idle)) == "T3"


def test_healthy_voltages_decide_beside_a_bad_current_probe_which_is_named():
    currents = bridge("healthy", CURRENTS)
    found = run(bridge("healthy") | currents | {"i_b": -currents["i_b"]})
    assert found.outcome == "healthy" and "i_b seems inverted" in found.reasons[0]


def test_a_long_capture_has_the_same_features_when_it_is_taken_in_parts(monkeypatch):
    (signal,) = signals(Capture(RATE, bridge("T5", periods=9)))
    edges = phase_grid(signal.vector, RATE)
    whole = trend_features.windows(signal, edges).features()
    monkeypatch.setattr(trend_features, "_CHUNK_WINDOWS", 5)
    np.testing.assert_allclose(trend_features.windows(signal, edges).features(), whole, atol=1e-4)

import numpy as np
import pytest

from app.inference.bundle import shipped_bundle
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, Capture, signals
from app.inverter.diagnosis import diagnose
from app.inverter.reconciliation import reconcile
from app.inverter.topologies import NPC, T_TYPE, TOPOLOGIES, TWO_LEVEL
from app.inverter.verdict import verdict
from tests.support import RATE, bridge
from training.inverter.evaluation import diagnosis_of, score_by_view
from training.inverter.examples import batch_examples, drive_examples
from training.inverter.simulator import STEPS, ideal_drives, simulate

BOTH = (*LINE_VOLTAGES, *CURRENTS)
three_level = pytest.mark.parametrize("topology", [NPC, T_TYPE], ids=lambda each: each.name)


def run(channels, topology, rate=RATE):
    return diagnose(Capture(rate, channels), shipped_bundle("faults", topology.name).classifier)


def assert_named(captures, topology, expected):
    """The right switch leads in each, and at most one falls short of a label."""
    found = [run(each, topology) for each in captures]
    assert [each.candidates[0][0] for each in found] == list(expected)
    assert sum(each.condition is None for each in found) <= 1


@three_level
@pytest.mark.parametrize("names", [LINE_VOLTAGES, CURRENTS, BOTH])
def test_every_switch_in_both_rotations(topology, names):
    captures = [bridge(each, names, topology=topology.name) for each in topology.labels]
    assert_named(captures, topology, topology.labels)
    swapped = {"u_ab": "u_ca", "u_bc": "u_bc", "u_ca": "u_ab", "i_a": "i_a", "i_b": "i_c", "i_c": "i_b"}
    reverse = [
        {swapped[name]: -row if name in LINE_VOLTAGES else row for name, row in each.items()} for each in captures
    ]
    expected = [each.translate(str.maketrans("bc", "cb")) for each in topology.labels]
    assert_named(reverse, topology, expected)


@pytest.mark.parametrize("names", [LINE_VOLTAGES, CURRENTS, BOTH])
@pytest.mark.parametrize("diode", NPC.clamp_diodes)
def test_no_switch_is_blamed_for_a_clamp_diode(diode, names):
    found = run(bridge(diode, names, topology="npc"), NPC)
    assert (found.outcome, found.candidates) == ("unrecognised", ())
    assert diode in found.reasons[0]


def judged(**chances):
    (currents,) = signals(Capture(RATE, bridge("healthy", CURRENTS)))
    return verdict(NPC, np.array([chances.get(name, 0.0) for name in NPC.classes]), currents, None), currents


def test_the_leg_and_side_are_named_where_the_switch_cannot_be_told():
    found, _ = judged(Sb4=0.55, Sb3=0.4, Db2=0.04, healthy=0.01)
    assert (found.outcome, found.shows_a_fault, list(dict(found.candidates))) == ("ambiguous", True, ["Sb4", "Sb3"])
    assert found.findings[0]["values"] == {"leg": "b", "side": "lower", "parts": ["Sb4", "Sb3", "Db2"]}
    found, _ = judged(Sa1=0.6, Da1=0.4)
    assert (found.outcome, found.candidates, found.findings[0]["values"]["parts"]) == (
        "unrecognised",
        (),
        ["Sa1", "Da1"],
    )


def test_both_sets_choose_within_a_side_together():
    (outer, currents), (inner, _), (either, _) = (
        judged(Sa1=0.93, Sa2=0.07),
        judged(Sa1=0.07, Sa2=0.93),
        judged(Sa1=0.85, Sa2=0.15),
    )
    assert reconcile(NPC, inner, outer, currents).codes == {"leg_and_side"}
    assert reconcile(NPC, either, either, currents).condition.label == "Sa1"


@three_level
def test_closed_loop_drives(topology):
    examples = drive_examples(np.random.default_rng(5), topology, "induction, field-oriented", 150)
    scores = score_by_view(examples, shipped_bundle("faults", topology.name).classifier)
    assert min(scores[view]["right"] for view in ("current", "voltage")) > 0.45
    assert max(scores[view]["wrong"] for view in ("current", "voltage")) < 0.06


@three_level
@pytest.mark.parametrize("names", [LINE_VOLTAGES, ("u_ab",), BOTH])
@pytest.mark.parametrize("step", [1, 4])
def test_three_level_steps_on_a_two_level_device_ask_for_the_topology(topology, names, step):
    labels = ["healthy", "Sa1", "Sa2", "Sc3"] if len(names) > 1 else ["healthy", "Sc3"]
    for rows in 1500 * simulate(ideal_drives(len(labels), 0.6), labels, periods=3, topology=topology)[:, :, ::step]:
        rows = rows + np.random.default_rng(0).normal(0, 15, rows.shape)
        found = run({name: rows[BOTH.index(name)] for name in names}, TWO_LEVEL, 50 * STEPS / step)
        assert (found.outcome, found.codes, found.candidates) == ("unrecognised", {"three_level_steps"}, ())


def test_the_half_levels_of_an_open_two_level_leg_do_not():
    runs = 600 * simulate(ideal_drives(22, 0.4), list(TWO_LEVEL.labels), periods=3)
    lone = [{name: row} for rows in runs for name, row in zip(LINE_VOLTAGES, rows, strict=False)]
    assert not any("three_level_steps" in run(each, TWO_LEVEL, 50 * STEPS).codes for each in lone)
    voltages = [each.capture for each in batch_examples(TWO_LEVEL, 7, 1, 200) if "i_" not in min(each.capture.channels)]
    classifier = shipped_bundle("faults").classifier
    assert not any("three_level_steps" in diagnosis_of(each, classifier).codes for each in voltages)


@pytest.mark.parametrize("name", TOPOLOGIES)
def test_each_shipped_classifier_is_of_its_topology(name):
    bundle = shipped_bundle("faults", name)
    assert (bundle.manifest.topology, bundle.classifier.topology) == (name, TOPOLOGIES[name])

import csv
from typing import get_args

import numpy as np
import pytest
import torch

from app.inverter.capture import LINE_VOLTAGES, Capture
from app.inverter.topologies import NPC, T_TYPE, TWO_LEVEL
from tests.support import ROOT
from training.inverter.dataset import window_table
from training.inverter.drives import Kind, simulate_drives
from training.inverter.examples import Example, batch_examples
from training.inverter.networks import Symmetries
from training.inverter.paper import paper_features
from training.inverter.simulator import STEPS, grid_converters, ideal_drives, random_drives, simulate
from training.inverter.three_level_bridge import ideal_links, new_bridge

ROWS = list(csv.DictReader((ROOT / "tests/data/published-features.csv").read_text().splitlines()))


@pytest.fixture(scope="module")
def resistive():
    return dict(
        zip(TWO_LEVEL.labels, simulate(ideal_drives(22), list(TWO_LEVEL.labels), periods=1, settle=1), strict=True)
    )


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row['split']}-{row['label']}")
def test_against_the_papers_printed_rows(resistive, row):
    """The printed rows hold noise of their own: a healthy bridge shows 4 V of DC and 10 V of second harmonic."""
    printed = np.array([float(row[name]) for name in ("dc_v", "a1_v", "phi1_deg", "a2_v", "phi2_deg", "phi3_deg")])
    ours = paper_features(resistive[row["label"]][0] * {"train": 200, "test": 215}[row["split"]], STEPS)
    assert ours[[0, 1]] == pytest.approx(printed[[0, 1]], abs=17)
    assert ours[3] == pytest.approx(printed[3], abs=30)
    assert ours[2] == pytest.approx(printed[2], abs=15)
    if ours[3] > 15 and printed[4] and ours[4]:
        assert ours[4] == pytest.approx(printed[4], abs=35)


def test_an_open_switch_blocks_one_direction_on_a_passive_load():
    currents = simulate(ideal_drives(3, 0.8), ["T1", "T4", "T5T6"], periods=1)[:, 3:]
    assert currents[0, 0].max() < 1e-4 and currents[0, 0].min() < -0.3
    assert currents[1, 1].min() > -1e-4 and currents[1, 1].max() > 0.3
    assert np.abs(currents[2, 2]).max() < 1e-4


def test_the_healthy_current_follows_ohms_law():
    line = np.fft.rfft(simulate(ideal_drives(1, 0.6), ["healthy"], periods=1)[0, 3])[1] * 2 / STEPS
    assert (abs(line), np.angle(line)) == pytest.approx((0.5, -np.pi / 2 - 0.6), abs=0.01)


@pytest.mark.parametrize("output_filter", [False, True])
def test_random_drives_stay_bounded(output_filter):
    runs = simulate(random_drives(np.random.default_rng(0), 220, output_filter), [*TWO_LEVEL.labels] * 10, periods=1)
    assert np.abs(runs).max() < (5 if output_filter else 3)
    assert output_filter or np.abs(runs[:, :3]).max() < 1.001


def test_a_seed_repeats():
    first, second = (window_table(TWO_LEVEL, batch_examples(TWO_LEVEL, 3, 0, 12))[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_turning_features_equals_simulating_the_turned_fault():
    runs = simulate(ideal_drives(22, 0.5), list(TWO_LEVEL.labels), periods=3)[:, :3].reshape(22, 3, -1, 32).mean(axis=3)
    examples = [
        Example(Capture(2400, dict(zip(LINE_VOLTAGES, run, strict=True))), label)
        for run, label in zip(runs, TWO_LEVEL.labels, strict=True)
    ]
    features, classes = window_table(TWO_LEVEL, examples[1:7], per_capture=0)
    turned, become = Symmetries(TWO_LEVEL)(torch.from_numpy(features))
    assert become[range(6), classes].tolist() == [TWO_LEVEL.labels.index("T2")] * 6
    np.testing.assert_allclose(turned[:, :36], np.tile(turned[0, :36], (6, 1)), atol=0.15)
    np.testing.assert_allclose(turned[:, 50:85], np.tile(turned[0, 50:85], (6, 1)), atol=0.15)


@pytest.mark.parametrize("kind", get_args(Kind))
def test_drives_hold_their_frequency_until_a_switch_opens(kind):
    faults = [set()] * 40 + [{"T1"}] * 40
    runs = simulate_drives(np.random.default_rng(0), TWO_LEVEL, kind, faults, np.full(80, 2.0), 5, np.zeros(80, bool))
    spectrum = np.abs(np.fft.rfft(runs.channels[:40, 3])) ** 2
    assert np.median(spectrum[:, 5] / spectrum.sum(axis=1)) > 0.9
    assert runs.effect[:, :32].max() == runs.effect[:40].max() == 0
    after = runs.channels[40:, 3, -2 * runs.steps :]
    assert np.median(after.clip(min=0).mean(axis=1) / np.abs(after).mean(axis=1)) < 0.1


@pytest.mark.parametrize(
    ("topology", "part", "levels"),
    [
        (NPC, "healthy", {0, 1, 2}),
        (NPC, "Sa1", {0, 1}),
        (NPC, "Sa2", {0}),
        (NPC, "Da1", {0, 2}),
        (T_TYPE, "Sa1", {0, 1}),
        (T_TYPE, "Sa2", {0, 2}),
        (T_TYPE, "Sa3", {0, 1, 2}),
    ],
)
def test_the_levels_that_a_three_level_leg_can_drive_current_out_from(topology, part, levels):
    duties = np.array([0, 0.5, 1], np.float32)
    bridges = new_bridge(topology, [{part}] * 3, np.full(3, 0.01), np.zeros(3), ideal_links(3), STEPS)
    outflow = np.full(3, -5, np.complex64)  # so far below the rails that a's current flows out, and b's and c's in
    voltage = bridges.voltage(np.array([duties, 0 * duties, 0 * duties]), outflow, 0 * outflow, np.ones(3, bool))
    assert set(np.rint(3 * voltage.real).tolist()) == levels


@pytest.mark.parametrize("topology", [NPC, T_TYPE])
def test_a_lower_part_mirrors_its_upper_one(topology):
    leg = list(topology.legs[0])
    direct = simulate(ideal_drives(len(leg), 0.6), leg, periods=1, topology=topology)[:, 3].mean(axis=1)
    assert direct[: len(leg) // 2].max() < -0.01
    np.testing.assert_allclose(direct, -direct[::-1], atol=0.003)


def test_a_grid_converter_holds_its_current_feeding_and_rectifying():
    runs = simulate(grid_converters(np.random.default_rng(0), 100), ["healthy"] * 100, periods=2)
    spectrum = np.abs(np.fft.rfft(runs[:, 3])) ** 2
    assert np.median(spectrum[:, 2] / spectrum.sum(axis=1)) > 0.95
    power = (runs[:, 0] * runs[:, 3] - runs[:, 1] * runs[:, 5]).mean(axis=1)
    assert 0.3 < (power < 0).mean() < 0.7

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from app.inference.bundle import load_bundle
from app.varistor.life import remaining_surges
from app.varistor.reading import Limits, Reading
from benchmarks.rig import SURGEWATCH
from tests.support import ROOT, command
from training.export import run_onnx, torch_to_onnx
from training.varistor.network import Calibrated, Hyperparameters, fit_network, outputs_of, quantile_loss, table_of
from training.varistor.own_runs import run_from_readings
from training.varistor.reproduce import simulated_batches, split_by_varistor
from training.varistor.runs import samples_by_module, samples_of
from training.varistor.scores import covered
from training.varistor.shapes import LEFT_OUT_SHAPES
from training.varistor.simulator import Fleet, simulate_runs
from training.varistor.train_own import Validation

TRAIN = SURGEWATCH + "-train"


def test_the_simulator_repeats_and_keeps_left_out_shapes_out():
    runs = simulate_runs(Fleet(lives=(20, 100)), 60, 5)
    assert runs == simulate_runs(Fleet(lives=(20, 100)), 60, 5) != simulate_runs(Fleet(lives=(20, 100)), 60, 6)
    assert not {run.batch for run in runs} & set(LEFT_OUT_SHAPES)


def test_samples_use_past_readings_only():
    (run,) = simulate_runs(Fleet(lives=(80, 100), mid_life=0), 1, 0)
    early = samples_of([replace(run, readings=run.readings[:30], failed=False)])
    np.testing.assert_array_equal(early.features().matrix, samples_of([run]).features().matrix[: len(early)])


def test_a_short_life_gives_as_many_samples_as_a_long_one():
    runs = [
        run_from_readings("a", [Reading(n, alpha=50 - 30 * n / life) for n in range(life + 1)], Limits(), "", False)
        for life in (60, 600)
    ]
    samples = samples_by_module(runs * 20, 10, 0)
    assert np.bincount(samples.run % 2) == pytest.approx([200, 200], rel=0.2)


@pytest.mark.parametrize(
    ("alphas", "burst", "end", "failed"),
    [
        ([50, 45, 40, 30, 19, 21, 15], None, 4, True),
        ([50, 45, 5, 43, 40, 38], None, 5, False),
        ([50, 45, 44, 43, 40, 38], 4, 4, True),
    ],
    ids=["limit", "wild reading and unfinished", "burst"],
)
def test_how_a_run_ends(alphas, burst, end, failed):
    readings = [
        Reading(k, alpha=alpha, disconnected=burst is not None and k >= burst) for k, alpha in enumerate(alphas)
    ]
    run = run_from_readings("a", readings[::-1], Limits(), "", False)
    assert (run.end, run.failed) == (end, failed)


def test_unfinished_runs_do_not_pull_the_median_down():
    rng = np.random.default_rng(0)
    lives, stops = rng.normal(4, 0.5, 4000), rng.uniform(2.5, 6, 4000)
    seen, censored = torch.tensor(np.minimum(lives, stops)), torch.tensor(stops < lives)
    quantiles = torch.linspace(3, 4, 7, requires_grad=True)
    optimiser = torch.optim.Adam([quantiles], 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        quantile_loss(quantiles.expand(4000, 7), seen, censored).backward()
        optimiser.step()
    assert seen.median() < 3.75
    assert quantiles[[0, 3, 6]].tolist() == pytest.approx([3.18, 4, 4.82], abs=0.08)


def test_onnx_equals_the_trained_bilstm_at_several_batch_sizes():
    table = table_of(samples_of(simulate_runs(Fleet(lives=(20, 100)), 30, 0)))
    model = Calibrated(
        [fit_network(table, Hyperparameters(8, 16, 40, 64, 0.1, 0.1), seed) for seed in (0, 1)], 0.2, 0.4, 0.1
    )
    onnx = torch_to_onnx(model, table.inputs)
    assert b"bidirectional" in onnx
    for size in (1, 2, 7, 500):
        outputs = run_onnx(onnx, table.inputs[:size])
        np.testing.assert_allclose(outputs, outputs_of(model, table.inputs[:size]), atol=1e-4)
        assert (np.diff(remaining_surges(outputs)) >= 0).all()


def write_bench(path):
    """A dozen runs of a part that hardly ages and then drops: three are unfinished and two burst."""
    rng, lines = np.random.default_rng(0), ["device_id,batch,surge_count,alpha,peak_current_ka,disconnected"]
    for run in range(12):
        life = int(rng.integers(38, 46))
        last = life - 12 if run < 3 else life - 2 if run < 5 else life
        for k in range(last + 1):
            alpha = 60 - 30.5 * (k / life) ** 8 + rng.normal(0, 0.1)
            lines.append(f"bench {run},B{run // 8},{k},{alpha:.2f},12,{run in (3, 4) and k == last}")
    path.write_text("\n".join(lines))
    return path


def test_training_on_own_runs(tmp_path):
    bench, out = write_bench(tmp_path / "bench.csv"), tmp_path / "out"
    result = command("life", bench, "--out", out, "--alpha-end-of-life", 30, "--steps", 250, program=TRAIN)
    assert "is better than the shipped one" in result.stdout, result.stderr
    manifest = load_bundle(out).manifest
    assert "9 runs to failure and 3 unfinished" in manifest.description
    assert (manifest.trained_on, manifest.training_range.peak_current_ka) == ("user_data", (12, 12))
    scores = manifest.scores["cross_validated"]
    assert len(scores) == 6 and scores["this model"]["mean_absolute_error"] < 4
    assert (out / "report.html").read_text().count("data:image/png") == 4
    field = tmp_path / "field.csv"
    field.write_text("device_id,surge_count,alpha,peak_current_ka\n" + "".join(f"a,{k},60,0.5\n" for k in range(500)))
    (forecast,) = json.loads(command("forecast", field, "--model", out, "--json").stdout)
    assert (forecast["status"], forecast["outside_training_range"]) == ("ok", True)
    assert sum("outside the range" in reason for reason in forecast["reasons"]) == 2


def test_a_poor_model_is_called_not_better_and_nothing_is_left_in_the_home_folder(tmp_path, home):
    runs = simulate_runs(Fleet(lives=(20, 400), wild_reading=0, bursts=0, old_counter=0), 6, 1)
    rows = [
        f"{run.name},{each.surge_count},{each.alpha if each is not run.readings[-1] else 19}"
        for run in runs
        for each in run.readings
    ]
    (tmp_path / "runs.csv").write_text("\n".join(["device_id,surge_count,alpha", *rows]))
    result = command("life", tmp_path / "runs.csv", "--out", tmp_path, "--steps", 20, "--simulated", program=TRAIN)
    assert list(home.iterdir()) == []
    assert "NOT better" in result.stdout and "NOT better" in (tmp_path / "report.html").read_text()
    assert (load_bundle(tmp_path).manifest.better_than_shipped, load_bundle(tmp_path).manifest.trained_on) == (
        False,
        "simulated",
    )


def test_too_few_finished_runs_are_refused(tmp_path):
    result = command("life", ROOT / "examples/history.csv", "--out", tmp_path, program=TRAIN)
    assert result.returncode == 1 and "0 of the file's 3" in result.stderr


def test_training_on_simulation(tmp_path):
    command("life", "--out", tmp_path, "--runs", 200, "--steps", 150, "--seed", 4, program=TRAIN)
    manifest = load_bundle(tmp_path).manifest
    assert (manifest.trained_on, manifest.seed) == ("simulated", 4)
    assert 0.8 < manifest.scores["simulated"]["coverage"] < 0.99


def test_the_papers_study_splits_by_varistor(tmp_path):
    split = split_by_varistor(simulated_batches(1), 1)
    assert [len(part) for part in vars(split).values()] == [4, 1, 3]
    assert split.same_batch[0] not in split.training
    assert {run.batch for run in split.training}.isdisjoint(run.batch for run in split.other_batches)
    output = command(
        "reproduce", "life", write_bench(tmp_path / "b.csv"), "--epochs", 30, "--repeats", 1, program=TRAIN
    ).stdout
    assert all(
        name in output
        for name in ("GRU | enhanced", "BiLSTM | original", "same as last time", "continue the slope", "| 6 | 3 |")
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_verdict_holds_where_most_runs_are_unfinished(seed):
    """The test is stopped at the eighth failure of 77. One model knows the lives; the other fits those eight."""
    rng = np.random.default_rng(seed)
    lives = rng.lognormal(np.log(100), 0.5, 77).round()
    stop = np.sort(lives)[7]
    runs = [
        run_from_readings(
            str(k), [Reading(n, alpha=50 - 30 * n / life) for n in range(int(min(life, stop)) + 1)], Limits(), "", False
        )
        for k, life in enumerate(lives)
    ]
    samples = samples_of(runs)
    left = lives[samples.run] - samples.age
    knowing = (left * rng.lognormal(0, 0.3, 77)[samples.run])[:, None] * np.exp([-0.5, 0, 0.5])
    short = np.maximum(np.sort(lives)[[0, 4, 12]] - samples.age[:, None], [1, 2, 3])
    right, wrong = Validation(runs, samples, knowing, short, {}), Validation(runs, samples, short, knowing, {})
    assert right.is_better() and not wrong.is_better()
    assert covered(short, samples)[~samples.censored].mean() > 0.8
    truth = ((short[:, 0] <= left) & (left <= short[:, 2])).mean()
    assert wrong.scores()["this model"]["coverage"] == pytest.approx(truth, abs=0.1)

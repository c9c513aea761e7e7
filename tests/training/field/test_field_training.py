import numpy as np
import pytest

from app.inference.bundle import load_bundle, shipped_bundle
from app.times import now
from benchmarks.rig import SURGEWATCH
from tests.support import ROOT, command, decline
from training.field.fleet import simulate_fleet
from training.field.network import hazards_of
from training.field.samples import simulated_samples
from training.field.scores import curve_scores
from training.field.train_default import shipped_network

TRAIN = SURGEWATCH + "-train"


def test_the_shipped_weights_are_the_shipped_model_and_fit_todays_features():
    samples = simulated_samples(1200, [99])
    samples = samples[samples.weight == 1]
    hazards = shipped_bundle("field").predict(samples.inputs)
    ours, theirs = (np.exp(-each.cumsum(axis=1)) for each in (hazards, hazards_of(shipped_network(), samples.inputs)))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    scores = curve_scores(hazards, samples)
    assert scores["brier_skill"] > 0.13 and scores["p05_too_late"] < 0.09 and scores["coverage"] > 0.8


def test_training_on_simulation(tmp_path):
    result = command("field", "--out", tmp_path, "--modules", 300, "--steps", 200, program=TRAIN)
    manifest = load_bundle(tmp_path).manifest
    assert (manifest.kind, manifest.trained_on) == ("field", "simulated"), result.stderr
    assert manifest.scores["simulated"]["coverage"] > 0.5


@pytest.mark.only("sqlite")
def test_training_on_an_export_and_going_live(api, client, url, tmp_path):
    for data in simulate_fleet(100, now(), 1, frailty=4).files():
        api.upload(data)
    api.call("PUT", "parts/SPD-180-20", {"nominal_discharge_ka": 10})
    for name in ("history.csv", "parts.csv"):
        (tmp_path / name).write_bytes(client.get(f"/v1/exports/{name}").content)
    files, out = (tmp_path / "history.csv", "--parts", tmp_path / "parts.csv"), tmp_path / "out"
    result = command("field", *files, "--out", out, "--steps", 100, program=TRAIN)
    assert "is better than the shipped one" in result.stdout, result.stderr
    assert command("model", "use", out, url=url).returncode == 0
    forecast = api.get("devices", status="ok")["items"][0]["forecast"]
    assert forecast["field_model"] == {"id": load_bundle(out).manifest.id, "trained_on": "simulated_and_user_data"}
    assert forecast["failures_learnt_from"] > 50


def test_too_few_failures_are_refused(tmp_path):
    result = command("field", ROOT / "examples/history.csv", "--out", tmp_path, program=TRAIN)
    assert result.returncode == 1 and "has 0 failures, and training needs 8" in result.stderr


def test_specimens_and_bench_runs_are_no_failures_to_train_on(tmp_path):
    lines = ["device_id,bench,surge_count,alpha,measured_at"]
    for name, is_flagged, days_apart in (("field", False, 10), ("flagged", True, 10), ("run", False, 0.1)):
        for each in decline(32, life=30, days_apart=days_apart):
            lines.append(",".join(map(str, (name, is_flagged, *each.values()))))
    (tmp_path / "history.csv").write_text("\n".join(lines))
    assert "has 1 failures" in command("field", tmp_path / "history.csv", "--out", tmp_path, program=TRAIN).stderr


def test_no_simulated_module_lives_on_with_a_leakage_that_would_burn_it():
    leakages = [row["online_leakage_ua"] or 0 for row in simulate_fleet(300, now(), 5, frailty=3).history]
    assert 1500 < max(leakages) < 10_000

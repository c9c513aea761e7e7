from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from app.errors import Invalid
from app.inference.bundle import load_bundle, shipped_bundle
from app.varistor.life import NEXT_HEALTH
from app.varistor.life_features import CONTEXT, WEAR, features_of
from tests.support import ROOT
from training import cli
from training.varistor import monotonicity, train_default
from training.varistor.monotonicity import random_pairs, violations
from training.varistor.network import Calibrated, Hyperparameters, LifeNetwork, outputs_of

VERSION_1 = ROOT / "tests/data/release-0.1.0/bundle"


@pytest.fixture(scope="module")
def pairs():
    return random_pairs(600, 20, seed=7)


def inputs_of(pairs, which):
    return features_of([(getattr(pair, which), pair.limits) for pair in pairs]).matrix


def test_a_worse_history_has_no_less_wear_in_any_input_and_the_same_context(pairs):
    change = inputs_of(pairs, "worse") - inputs_of(pairs, "better")
    assert change[:, WEAR].min() > -1e-5
    assert (change[:, WEAR].max(axis=0) > 0.1).all()
    assert not change[:, CONTEXT].any()


@pytest.mark.parametrize("seed", range(3))
def test_the_network_is_monotone_and_ordered_whatever_it_has_learnt(pairs, seed):
    torch.manual_seed(seed)
    inputs = inputs_of(pairs, "better")
    members = [LifeNetwork(inputs, Hyperparameters(4, 16, 0, 0, 0)) for _ in range(2)]
    with torch.no_grad():
        for member in members:
            for values in member.parameters():
                values += 0.1 * torch.randn_like(values)
            member.sequence.project()
            member.gaps.project()
    network = Calibrated(members, below=0.3, above=0.5, caution=0.2)
    model = replace(shipped_bundle("life").life_model, predict=lambda matrix: outputs_of(network, matrix))
    assert not violations(model, pairs)
    assert violations(model, [pair._replace(better=pair.worse, worse=pair.better) for pair in pairs])
    assert (np.diff(model.predict(inputs)[:, :NEXT_HEALTH]) >= 0).all()


def test_the_shipped_model_never_gives_a_worse_history_more_surges(pairs):
    assert not violations(shipped_bundle("life").life_model, pairs)


def test_the_check_finds_each_kind_of_violation_in_a_version_1_bundle(pairs):
    found = violations(load_bundle(VERSION_1).life_model, pairs)
    assert {pair.field for pair in found} == {"alpha", "peak_current_ka", "u_1ma_v", "leakage_ua"}


def test_training_writes_no_bundle_that_fails_the_check(tmp_path, monkeypatch):
    monkeypatch.setattr(train_default, "train_default", lambda *_: load_bundle(VERSION_1))
    monkeypatch.setattr(monotonicity, "PAIRS", 100)
    result = CliRunner().invoke(cli.command, ["life", "--out", str(tmp_path / "out")])
    assert isinstance(result.exception, Invalid) and "gives a worse history more surges" in str(result.exception)
    assert not list((tmp_path / "out").iterdir())

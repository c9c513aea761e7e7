"""Train the classifier on simulated captures, and calibrate and score it on drives that it has not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.inference.bundle import Bundle, shipped_bundle
from app.inverter.topologies import Topology
from app.progress import console
from training.export import make_bundle, torch_to_onnx
from training.inverter.dataset import simulated_table, window_table
from training.inverter.evaluation import score_by_view
from training.inverter.examples import BATCH, SOURCES, Example, batch_examples
from training.inverter.networks import calibrate, fit_network
from training.parallel import in_parallel

RUNS = {"two_level": 247_000, "npc": 171_000, "t_type": 95_000}  # unless the user gives a number
_OWN_SHARE = 0.05  # of the training windows, so that a few own captures are not drowned
_MAX_REPEATS = 200
_MIN_BATCHES = 8  # the first eight of SOURCES hold one batch of each common kind


def train_faults(topology: Topology, runs: int, epochs: int, seed: int, own: Sequence[Example] = ()) -> Bundle:
    """Train on about `runs` simulated runs and three quarters of the user's `own` captures.

    The other quarter decides whether the result is better than the shipped classifier.
    """
    batches = max(_MIN_BATCHES, runs // BATCH)
    size, unseen = runs // batches, -(-batches // len(SOURCES)) * len(SOURCES)
    checks = _MIN_BATCHES if batches > _MIN_BATCHES else 2
    jobs = [(topology.name, seed, batch, size) for batch in (*range(batches), *range(unseen, unseen + checks))]
    tables = in_parallel(simulated_table, jobs, "Simulating")
    features, classes = map(np.concatenate, zip(*tables[:batches], strict=True))
    check = tuple(map(np.concatenate, zip(*tables[batches:], strict=True)))
    del tables
    own_training, own_held_out = _hold_out(own, seed)
    if own_training:
        own_features, own_classes = window_table(topology, own_training, per_capture=20)
        repeats = int(np.clip(_OWN_SHARE * len(classes) / len(own_classes), 1, _MAX_REPEATS))
        features = np.concatenate((features, np.repeat(own_features, repeats, axis=0)))
        classes = np.concatenate((classes, np.repeat(own_classes, repeats)))

    network = fit_network(topology, features, classes, epochs, seed)
    scores: dict[str, Any] = {"validation_accuracy_per_window": round(calibrate(network, *check), 4)}
    onnx = torch_to_onnx(network, features)
    facts: dict[str, Any] = {
        "seed": seed,
        "topology": topology.name,
        "trained_on": "simulated_and_user_data" if own else "simulated",
        "description": f"neural network trained on {batches * size} simulated drives and grids"
        + (f" and {len(own_training)} of the user's captures" if own else ""),
    }
    classify = make_bundle("faults", onnx, scores={}, **facts).classifier
    console.print("Scoring")
    fresh = (
        each for k in range(checks) for each in batch_examples(topology, seed, unseen + len(SOURCES) + k, size // 2)
    )
    scores["simulated"] = score_by_view(fresh, classify)
    if own_held_out:
        scores["held_out"] = score_by_view(own_held_out, classify)
        scores["held_out_shipped"] = score_by_view(own_held_out, shipped_bundle("faults", topology.name).classifier)
        facts["better_than_shipped"] = _merit(scores["held_out"]) > _merit(scores["held_out_shipped"])
    elif own:
        facts["better_than_shipped"] = False  # too few captures to show it
    return make_bundle("faults", onnx, scores=scores, **facts)


def _hold_out(own: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    shuffled = [own[k] for k in np.random.default_rng(seed).permutation(len(own))]
    return shuffled[len(own) // 4 :], shuffled[: len(own) // 4]


def _merit(scores: dict[str, dict[str, float]]) -> float:
    """Sum the scores into one number, in which a wrong label costs three times what a right one gains."""
    return sum(group["captures"] * (group["right"] - 3 * group["wrong"]) for group in scores.values())

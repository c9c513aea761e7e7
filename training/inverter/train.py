"""Train both kinds of classifier on simulated captures, and bundle the one that validates better."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.inference.bundle import Bundle, shipped_bundle
from app.progress import console
from training.export import make_bundle, run_onnx, sklearn_to_onnx, torch_to_onnx
from training.inverter.dataset import BATCH, Example, field_examples, simulated_table, window_table
from training.inverter.evaluation import score_by_view
from training.inverter.networks import fit_network, fit_svm
from training.parallel import in_parallel

_OWN_SHARE = 0.05  # of the training windows, so that a few own captures are not drowned
_MOST_REPEATS = 200


def train_faults(runs: int, epochs: int, seed: int, own: Sequence[Example] = ()) -> Bundle:
    batches = max(3, runs // BATCH)
    size = runs // batches
    # The last three batches validate, and three more give the scores.
    tables = in_parallel(simulated_table, [(seed, batch, size) for batch in range(batches + 3)], "Simulating")
    features, classes = map(np.concatenate, zip(*tables[:batches], strict=True))
    check_features, check_classes = map(np.concatenate, zip(*tables[batches:], strict=True))
    own_training, own_held_out = _hold_out(own, seed)
    if own_training:
        own_features, own_classes = window_table(own_training, per_capture=20)
        repeats = int(np.clip(_OWN_SHARE * len(classes) / len(own_classes), 1, _MOST_REPEATS))
        features = np.concatenate((features, np.repeat(own_features, repeats, axis=0)))
        classes = np.concatenate((classes, np.repeat(own_classes, repeats)))

    contenders = {"neural network": torch_to_onnx(fit_network(features, classes, epochs, seed), features)}
    console.print("Training the SVM")
    contenders["SVM"] = sklearn_to_onnx(fit_svm(features, classes, seed), features)
    accuracy = {
        name: round(float((run_onnx(onnx, check_features).argmax(axis=1) == check_classes).mean()), 4)
        for name, onnx in contenders.items()
    }
    winner = max(accuracy, key=accuracy.__getitem__)
    facts: dict[str, Any] = {
        "seed": seed,
        "trained_on": "simulated_and_user_data" if own else "simulated",
        "description": f"{winner} trained on {batches * size} simulated drives"
        + (f" and {len(own_training)} of the user's captures" if own else ""),
    }
    classify = make_bundle("faults", contenders[winner], scores={}, **facts).classifier
    console.print("Scoring")
    fresh = (example for batch in range(batches + 3, batches + 6) for example in field_examples(seed, batch, size))
    scores: dict[str, Any] = {"validation_accuracy_per_window": accuracy, "simulated": score_by_view(fresh, classify)}
    if own_held_out:
        scores["held_out"] = score_by_view(own_held_out, classify)
        scores["held_out_shipped"] = score_by_view(own_held_out, shipped_bundle("faults").classifier)
        facts["better_than_shipped"] = _merit(scores["held_out"]) > _merit(scores["held_out_shipped"])
    elif own:
        facts["better_than_shipped"] = False  # too few captures to show it
    return make_bundle("faults", contenders[winner], scores=scores, **facts)


def _hold_out(own: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    shuffled = [own[k] for k in np.random.default_rng(seed).permutation(len(own))]
    return shuffled[len(own) // 4 :], shuffled[: len(own) // 4]


def _merit(scores: dict[str, dict[str, float]]) -> float:
    """A wrong label costs three times what a right one gains."""
    return sum(group["captures"] * (group["right"] - 3 * group["wrong"]) for group in scores.values())

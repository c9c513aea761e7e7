"""The inverter paper's study, beside the served classifier, on the paper's conditions and on the field's."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from app.arrays import Array
from app.inference.bundle import shipped_bundle
from app.inverter.capture import LINE_VOLTAGES, Capture
from app.inverter.topologies import TWO_LEVEL
from training.export import run_onnx, sklearn_to_onnx
from training.inverter import recorder
from training.inverter.evaluation import diagnosis_of
from training.inverter.paper import NO_LABEL, decode, fit_paper_network, fit_paper_svm, paper_features
from training.inverter.simulator import STEPS, ideal_drives, random_drives, simulate
from training.tables import percent, print_table

TRAINING_EACH, TEST_EACH = 6, 2  # 132 and 44 samples
_FIELD_EACH = 20


@dataclass(frozen=True)
class Sample:
    """Three line voltages in volts, their samples per period, and the index of their condition in TWO_LEVEL.labels."""

    voltages: Array
    per_period: float
    label: int


def paper_samples(rng: np.random.Generator, each: int) -> list[Sample]:
    """Simulate `each` samples of every condition as in the paper.

    That is an ideal bridge on a resistive load, at 200-220 V DC and about full modulation, recorded from time 0.
    """
    labels = [*TWO_LEVEL.labels] * each
    drives = replace(ideal_drives(len(labels)), modulation_index=rng.uniform(0.95, 1, len(labels)))
    runs = simulate(drives, labels, periods=3, settle=0)[:, :3] * rng.uniform(200, 220, (len(labels), 1, 1))
    return [
        Sample(run + rng.normal(0, 2, run.shape), STEPS, TWO_LEVEL.labels.index(label))
        for run, label in zip(runs, labels, strict=True)
    ]


def field_samples(rng: np.random.Generator, each: int) -> list[Sample]:
    """Simulate `each` samples of every condition with any load, voltage and starting instant, through a recorder."""
    labels = [*TWO_LEVEL.labels] * each
    samples = []
    for run, label in zip(simulate(random_drives(rng, len(labels), False), labels, periods=4), labels, strict=True):
        voltages, per_period, _ = recorder.sample(rng, run[:3] * np.exp(rng.uniform(np.log(48), np.log(1500))), STEPS)
        samples.append(Sample(recorder.with_sensor_errors(rng, voltages), per_period, TWO_LEVEL.labels.index(label)))
    return samples


def _table(samples: list[Sample]) -> tuple[Array, Array]:
    features = [paper_features(sample.voltages[0], sample.per_period) for sample in samples]
    return np.array(features), np.array([sample.label for sample in samples])


def _served(samples: list[Sample], channels: int) -> Array:
    classes = []
    for sample in samples:
        capture = Capture(
            50 * sample.per_period,
            dict(zip(LINE_VOLTAGES[:channels], sample.voltages, strict=False)),
            rotation="forward",
        )
        condition = diagnosis_of(capture, shipped_bundle("faults").classifier).condition
        classes.append(TWO_LEVEL.labels.index(condition.label) if condition else NO_LABEL)
    return np.array(classes)


def _print_confusion(title: str, truth: Array, found: Array) -> None:
    print(f"\nConfusion matrix: {title} (rows: true; columns: answer)\n")
    print(" " * 7 + "".join(f"{label[:4]:>5}" for label in (*TWO_LEVEL.labels, "none")))
    for row, label in enumerate(TWO_LEVEL.labels):
        print(
            f"{label:<7}"
            + "".join(f"{count or '.':>5}" for count in np.bincount(found[truth == row], minlength=NO_LABEL + 1))
        )


def reproduce_faults(out: Path | None, seed: int) -> None:
    """Train the paper's two models, and print their accuracy and confusions beside the served classifier's.

    The paper's models are run as ONNX, and are given the true fundamental. The served one has to estimate it.
    """
    rng = np.random.default_rng([seed, 2010])
    rows, confusions = [], []
    for conditions, make, test_each in (("paper's", paper_samples, TEST_EACH), ("field", field_samples, _FIELD_EACH)):
        (features, classes), test = _table(make(rng, TRAINING_EACH)), make(rng, test_each)
        test_features, truth = _table(test)
        svm = fit_paper_svm(features, classes, seed)
        models = {
            "network": sklearn_to_onnx(fit_paper_network(features, classes, seed), features),
            "svm": sklearn_to_onnx(svm, features),
        }
        if out and make is paper_samples:
            out.mkdir(parents=True, exist_ok=True)
            for name, onnx in models.items():
                (out / f"paper-{name}.onnx").write_bytes(onnx)
        answers = {
            "paper's 6-21-6 network, u_ab": decode(run_onnx(models["network"], test_features)),
            f"paper's SVM (C {svm[-1].C:g}, gamma {svm[-1].gamma:g}), u_ab": run_onnx(
                models["svm"], test_features, output=0
            ),
            "served classifier, u_ab": _served(test, 1),
            "served classifier, three line voltages": _served(test, 3),
        }
        for method, found in answers.items():
            shares = (found == truth, (found != truth) & (found != NO_LABEL), found == NO_LABEL)
            rows.append([conditions, method, len(truth), *(percent(share.mean()) for share in shares)])
            confusions.append((f"{method}, {conditions} conditions", truth, found))
    for confusion in confusions:
        _print_confusion(*confusion)
    title = f"All data is simulated. The paper's models train on {len(classes)} samples of the same conditions."
    print_table(title, ["Conditions", "Method", "Test samples", "Right", "Wrong", "No label"], rows)

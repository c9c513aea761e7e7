"""The default life model, from simulated runs."""

from dataclasses import fields, replace

import numpy as np

from app.inference.bundle import Bundle
from app.varistor.life import remaining_surges
from training.export import make_bundle, torch_to_onnx
from training.parallel import in_parallel
from training.varistor.network import Calibrated, Hyperparameters, LifeNetwork, Table, fit_network, outputs_of, table_of
from training.varistor.runs import Run, Samples, samples_by_module, training_range
from training.varistor.scores import interval_scores, least_margins
from training.varistor.shapes import TRAINING_SHAPES
from training.varistor.simulator import Fleet, simulate_runs

_RUNS_PER_JOB = 500
_SAMPLES_PER_RUN = 25
STEPS = 24_000
HYPERPARAMETERS = Hyperparameters(hidden=8, width=64, steps=STEPS, batch=512, weight_decay=0.01, steadiness=0.2)
# Half of the training runs come from each fleet. The first covers all that the model may meet. The second gives more
# weight to lives of a bench's length, and to a smooth decline and a knee.
ANY_LIFE = Fleet()
ORDINARY_LIFE = Fleet(lives=(35, 300), shapes=(*TRAINING_SHAPES, *("gradual", "knee") * 2), noise=(0.005, 0.03))


def _training_runs(count: int, seed: list[int], alpha_end_of_life: float) -> list[Run]:
    fleets = [replace(fleet, alpha_end_of_life=alpha_end_of_life) for fleet in (ANY_LIFE, ORDINARY_LIFE)]
    return [run for part, fleet in enumerate(fleets) for run in simulate_runs(fleet, count // 2, [*seed, part])]


def _simulated_table(runs: int, seed: int, job: int, alpha_end_of_life: float) -> Table:
    simulated = _training_runs(runs, [seed, 0, job], alpha_end_of_life)
    return table_of(samples_by_module(simulated, _SAMPLES_PER_RUN, seed + job))


def _calibrated(network: LifeNetwork, unseen: Samples) -> Calibrated:
    """Widen the network's range until p05 is too late, and p95 too soon, for at most 5 % of the unseen samples."""
    inputs = unseen.features().matrix
    _, above = least_margins(outputs_of(network, inputs), unseen)
    for caution in np.arange(0, 0.31, 0.02):
        model = Calibrated([network], above=above, caution=float(caution))
        if (unseen.remaining < remaining_surges(outputs_of(model, inputs))[:, 0]).mean() <= 0.05:
            break
    return model


def train_default(runs: int, steps: int, seed: int, alpha_end_of_life: float | None = None) -> Bundle:
    """Train on this many simulated runs, then calibrate and score on two further sets of ANY_LIFE."""
    limit = alpha_end_of_life or Fleet.alpha_end_of_life
    jobs = max(1, runs // _RUNS_PER_JOB)
    parts = in_parallel(_simulated_table, [(runs // jobs, seed, job, limit) for job in range(jobs)], "Simulating")
    table = Table(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Table)))
    network = fit_network(table, replace(HYPERPARAMETERS, steps=steps), seed, show_progress=True)

    fleet = replace(ANY_LIFE, alpha_end_of_life=limit)
    calibration_runs, scoring_runs = (simulate_runs(fleet, min(runs, 1500), [seed, part]) for part in (1, 2))
    model = _calibrated(network, samples_by_module(calibration_runs, _SAMPLES_PER_RUN, seed))
    scoring = samples_by_module(scoring_runs, _SAMPLES_PER_RUN, seed)
    lives = remaining_surges(outputs_of(model, scoring.features().matrix))
    return make_bundle(
        "life",
        torch_to_onnx(model, table.inputs),
        seed=seed,
        trained_on="simulated",
        description=f"BiLSTM trained on {runs // jobs * jobs} simulated varistor runs",
        scores={"simulated": interval_scores(lives, scoring)},
        training_range=training_range(calibration_runs),
    )

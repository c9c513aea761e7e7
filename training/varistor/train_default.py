"""The default life model, from simulated runs."""

from dataclasses import fields

import numpy as np

from app.inference.bundle import Bundle
from app.varistor.life import remaining_surges
from training.export import make_bundle, torch_to_onnx
from training.parallel import in_parallel
from training.varistor.network import Calibrated, Hyperparameters, LifeNetwork, Table, fit_network, outputs_of, table_of
from training.varistor.runs import Samples, samples_of, training_range
from training.varistor.scores import interval_scores
from training.varistor.simulator import Fleet, simulate_runs

_RUNS_PER_JOB = 500
_DENSITY = 10
STEPS = 24_000


def _simulated_table(fleet: Fleet, seed: int, job: int, runs: int) -> Table:
    return table_of(samples_of(simulate_runs(fleet, runs, [seed, 0, job]), _DENSITY, seed + job))


def _with_caution(network: LifeNetwork, unseen: Samples) -> Calibrated:
    """Give the network the least caution with which p05 is too late at most 5 % of the time.

    Each module counts about alike here. The network itself is calibrated over readings, most of which come from long
    lives, but a planner counts modules.
    """
    some = unseen[np.random.default_rng(0).random(len(unseen)) < 15 / np.bincount(unseen.run)[unseen.run]]
    inputs = some.features().matrix
    for caution in np.arange(0, 0.31, 0.02):
        model = Calibrated([network], caution=float(caution))
        if (some.remaining < remaining_surges(outputs_of(model, inputs))[:, 0]).mean() <= 0.05:
            break
    return model


def train_default(runs: int, steps: int, seed: int, alpha_end_of_life: float | None = None) -> Bundle:
    """Train on this many simulated runs, then calibrate and score on two further sets."""
    fleet = Fleet(alpha_end_of_life=alpha_end_of_life or Fleet.alpha_end_of_life)
    jobs = max(1, runs // _RUNS_PER_JOB)
    parts = in_parallel(_simulated_table, [(fleet, seed, job, runs // jobs) for job in range(jobs)], "Simulating")
    table = Table(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Table)))
    hyperparameters = Hyperparameters(hidden=16, width=96, steps=steps, batch=512, weight_decay=0.05)
    network = fit_network(table, hyperparameters, seed, show_progress=True)

    calibration_runs, scoring_runs = (simulate_runs(fleet, min(runs, 1500), [seed, part]) for part in (1, 2))
    model = _with_caution(network, samples_of(calibration_runs, seed=seed))
    scoring = samples_of(scoring_runs, _DENSITY, seed)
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

"""The study of "Predicting the Life of Varistors via a Nonlinear Coefficient Based on a Small-Scale Data Model"."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from training.parallel import in_parallel
from training.tables import print_table
from training.varistor.network import outputs_of
from training.varistor.paper import CELLS, NAIVE, WINDOW, fit_next_value, scaled, windows_of, with_noise_copies
from training.varistor.runs import Run
from training.varistor.simulator import Fleet, simulate_runs

LENGTHS, DEPTHS = (2, 3, 4, 5, 6), (1, 2, 3)


@dataclass(frozen=True)
class Split:
    """The runs to train on, and the paper's two test sets."""

    training: list[Run]
    same_batch: list[Run]
    other_batches: list[Run]


def simulated_batches(seed: int) -> list[Run]:
    """Simulate two bench batches, of 5 and 3 runs, whose curves differ as the paper's do."""
    bench = {
        "short_lives": 0.0,
        "old_counter": 0.0,
        "mixed_surges": 0.0,
        "bursts": 0.0,
        "missed_readings": 0.0,
        "wild_reading": 0.0,
        "mid_life": 0.0,
    }
    fleets = (Fleet((40, 55), (shape,), (45, 60), (0.004, 0.012), **bench) for shape in ("knee", "early_drop"))
    return [
        run for fleet, count in zip(fleets, (5, 3), strict=True) for run in simulate_runs(fleet, count, [seed, count])
    ]


def split_by_varistor(runs: Sequence[Run], seed: int) -> Split:
    """Split the largest batch 80/20 into training and test runs. All other batches make the second test set."""
    batches = defaultdict(list)
    for run in runs:
        if len(run.curve()[0]) > max(LENGTHS):
            batches[run.batch].append(run)
    ranked = sorted(batches.values(), key=len, reverse=True)
    if not ranked or len(ranked[0]) < 2:
        raise Invalid(f"the study needs two runs of one batch with more than {max(LENGTHS)} readings of alpha each")
    shuffled = [ranked[0][k] for k in np.random.default_rng(seed).permutation(len(ranked[0]))]
    held_out = max(1, round(0.2 * len(shuffled)))
    return Split(shuffled[held_out:], shuffled[:held_out], [run for batch in ranked[1:] for run in batch])


def _series(runs: Sequence[Run]) -> list[Array]:
    return [scaled(run.curve()[1]) for run in runs]


def _test_windows(split: Split, length: int) -> list[tuple[Array, Array]]:
    return [windows_of(_series(runs), length) for runs in (split.same_batch, split.other_batches) if runs]


def _rmse(predicted: Array, truth: Array) -> float:
    return float(np.sqrt(((predicted - truth) ** 2).mean()))


def _trial(split: Split, cell: str, enhanced: bool, length: int, layers: int, epochs: int, seed: int) -> list[float]:
    """Train one design. Return the seconds that it took, and the RMSE on each test set."""
    series = _series(split.training)
    if enhanced:
        series = with_noise_copies(np.random.default_rng(seed), series)
    fit_next_value(series, cell, 4, seed)  # the first use of torch in a process is slow, and must not be timed
    start = time.perf_counter()
    network = fit_next_value(series, cell, epochs, seed, length, layers)
    seconds = time.perf_counter() - start
    return [seconds, *(_rmse(outputs_of(network, inputs), truth) for inputs, truth in _test_windows(split, length))]


def _errors(values: Sequence[float]) -> list[str]:
    return [*(f"{value:.4f}" for value in values), "no other batch"][:2]


def reproduce_life(runs: Sequence[Run], source: str, epochs: int, repeats: int, seed: int) -> None:
    """Print the paper's two comparisons: of the cells with and without noise copies, and of window and depth."""
    split = split_by_varistor(runs, seed)
    compared = [(cell, enhanced, WINDOW, 1) for cell in CELLS for enhanced in (False, True)]
    swept = [("BiLSTM", True, length, layers) for layers in DEPTHS for length in LENGTHS]
    designs = list(dict.fromkeys(compared + swept))
    jobs = [(split, *design, epochs, seed + repeat) for design in designs for repeat in range(repeats)]
    results = np.array(in_parallel(_trial, jobs, "Training")).reshape(len(designs), repeats, -1).mean(axis=1)
    mean = dict(zip(designs, results.tolist(), strict=True))

    print(
        f"Data: {source}. Varistors: {len(split.training)} to train, {len(split.same_batch)} of the same batch and "
        f"{len(split.other_batches)} of others to test. Means of {repeats} training(s) of {epochs} epochs."
    )
    header = ["RMSE, same batch", "RMSE, other batch", "Training, s"]
    rows = [
        [design[0], "enhanced" if design[1] else "original", *_errors(mean[design][1:]), f"{mean[design][0]:.1f}"]
        for design in compared
    ]
    for name, predict in NAIVE.items():
        rows.append(
            [
                name,
                "-",
                *_errors([_rmse(predict(inputs), truth) for inputs, truth in _test_windows(split, WINDOW)]),
                "0",
            ]
        )
    print_table(f"The next value from a window of {WINDOW}, on a scale of 0 to 1", ["Method", "Data", *header], rows)
    rows = [[str(design[2]), str(design[3]), *_errors(mean[design][1:]), f"{mean[design][0]:.1f}"] for design in swept]
    print_table("BiLSTM on enhanced data, by window length and depth", ["Window", "Layers", *header], rows)

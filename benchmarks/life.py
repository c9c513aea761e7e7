"""Remaining life: the shipped model on two simulators' runs, and training from a dozen measured battery runs."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from app.formats.tables.history import read_fleet_file
from app.formats.tables.module_histories import module_histories
from app.formats.tables.table import TableOptions
from app.inference.bundle import Bundle, load_bundle, shipped_bundle
from app.varistor.forecast import forecast_modules
from app.varistor.life import next_alpha, projection, remaining_surges
from app.varistor.reading import Limits, Reading
from app.varistor.summary import copy_of, replay
from benchmarks.outside_data import DATA
from training.tables import percent, print_table
from training.varistor.baselines import baseline_forecasts
from training.varistor.monotonicity import PAIRS, random_pairs, violations
from training.varistor.own_runs import runs_from_file
from training.varistor.runs import Run, samples_of
from training.varistor.scores import covered, interval_scores, point_scores
from training.varistor.shapes import LEFT_OUT_SHAPES, TRAINING_SHAPES
from training.varistor.simulator import Fleet, simulate_runs

FIELD = Fleet(
    lives=(20, 2000),
    shapes=(*TRAINING_SHAPES, *LEFT_OUT_SHAPES),
    alpha_new=(30, 90),
    noise=(0.005, 0.03),
    short_lives=0,
    rare_below=0,
)
_SEED = 2026
_PER_RUN = 20


def warnings_of(run: Run, bundle: Bundle) -> tuple[bool, bool]:
    """Whether it shows `replace` or worse at least three surges before failing, and whether in its first half."""
    modules = [(copy_of(summary), run.limits) for summary, _ in replay(run.readings[:-1])]
    forecasts = forecast_modules(modules, bundle.life_model)
    shown = [
        summary.position
        for (summary, _), each in zip(modules, forecasts, strict=True)
        if each["status"] in ("replace", "failed")
    ]
    middle = run.start + run.life / 2
    early = [position for position in shown if position < middle]
    # A wild reading early in life is no warning of the end.
    return any(middle <= position <= run.end - 3 for position in shown), bool(early)


def _method_rows(scores: dict[str, dict[str, float]]) -> list[list[object]]:
    return [
        [name, each["mean_absolute_error"], percent(each["median_relative_error_second_half"])]
        + ([percent(each["coverage"]), each["mean_width"]] if "coverage" in each else ["", ""])
        for name, each in scores.items()
    ]


_METHOD_HEADER = ["Method", "Mean absolute error", "Median relative error, second half", "Coverage", "Mean width"]


def simulated(runs: Sequence[Run]) -> None:
    bundle = shipped_bundle("life")
    every = samples_of(runs)
    features = every.features()
    outputs = bundle.predict(features.matrix)
    lives = remaining_surges(outputs)
    # The same number of points from each run, so that long lives do not decide alone.
    even = np.concatenate(
        [
            own[np.linspace(0, len(own) - 1, _PER_RUN).astype(int)]
            for k in range(len(runs))
            if len(own := np.flatnonzero(every.run == k))
        ]
    )
    inside, shapes = covered(lives, every), np.array([run.batch for run in runs])
    warned = np.array([warnings_of(run, bundle) for run in runs])
    rows = []
    for shape in (*FIELD.shapes, "all"):
        chosen = (shapes == shape) | (shape == "all")
        picked = even[chosen[every.run[even]]]
        error = point_scores(lives[picked, 1], every[picked])["median_relative_error_second_half"]
        figures = (inside[picked].mean(), inside[chosen[every.run]].mean(), error, *warned[chosen].mean(axis=0))
        rows.append([shape + " (left out)" * (shape in LEFT_OUT_SHAPES), *map(percent, figures)])
    header = [
        "Shape",
        "Coverage, by run",
        "Coverage, by reading",
        "Median relative error, second half",
        "Warned in time",
        "Warned in first half",
    ]
    print_table(f"{bundle.manifest.id} on {len(runs)} simulated runs", header, rows)

    baselines = baseline_forecasts(simulate_runs(Fleet(), 1200, _SEED + 1), every[even], _SEED, epochs=2000)
    scores = {"shipped model": interval_scores(lives[even], every[even])}
    scores |= {name: point_scores(values, every[even]) for name, values in baselines.items()}
    print_table(f"The same runs, {_PER_RUN} points from each", _METHOD_HEADER, _method_rows(scores))

    some = every[even]
    ahead, band = projection(some.features(), outputs[even], some.limit)
    curves = [run.curve() for run in runs]
    truth = np.array(
        [
            np.interp(runs[k].start + age + steps[2], curves[k][0], curves[k][1], right=0)
            for k, age, steps in zip(some.run, some.age, ahead, strict=True)
        ]
    )
    within = (band[:, 0, 2] <= np.maximum(truth, some.limit)) & (truth <= band[:, 2, 2])
    last = every.recent_alphas()[:, -1]
    errors = [
        np.nanmean(np.abs(values - every.future_alpha[:, 0]))
        for values in (next_alpha(features, outputs, every.limit), last)
    ]
    print(f"\nHalf-way to p50 the projected band holds {percent(within.mean())} of true alphas.")
    print(f"The error of next_alpha is {errors[0] / errors[1]:.2f} x that of 'same as last time'.")
    found = violations(bundle.life_model, random_pairs(PAIRS, Limits.alpha_end_of_life, _SEED))
    print(f"The worse history gets more surges in {len(found)} of {PAIRS} random pairs.")


def outside_curve_scores() -> dict[str, float]:
    """Score the shipped model on another simulator's curves, at every reading from the fourth.

    Each of those modules reaches the limit at the surge after its last row.
    """
    file, limits = read_fleet_file((DATA / "life-curves/runs.csv").read_bytes(), TableOptions()), Limits()
    runs = []
    for history in module_histories(file, limits):
        readings = sorted(history.readings, key=lambda reading: reading.surge_count)
        failure = Reading(readings[-1].surge_count + 1, alpha=limits.alpha_end_of_life)
        runs.append(Run(history.device_id, [*readings, failure], True, limits))
    samples = samples_of(runs)
    return interval_scores(remaining_surges(shipped_bundle("life").predict(samples.features().matrix)), samples)


def batteries() -> None:
    files = [DATA / "life-battery" / name for name in ("train.csv", "test.csv")]
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            [Path(sys.executable).with_name("surgewatch-train"), "life", files[0], "--out", folder],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        seconds = time.perf_counter() - start
        models = {"trained on train.csv": load_bundle(Path(folder)), "shipped model": shipped_bundle("life")}
    training, test = (runs_from_file(read_fleet_file(file.read_bytes(), TableOptions()), Limits()) for file in files)
    samples = samples_of(test)
    scores = {
        name: interval_scores(remaining_surges(bundle.predict(samples.features().matrix)), samples)
        for name, bundle in models.items()
    }
    scores |= {
        name: point_scores(values, samples)
        for name, values in baseline_forecasts(training, samples, _SEED, epochs=1000).items()
    }
    print_table(
        f"{len(test)} battery runs, {len(samples)} steps; training took {seconds:.0f} s",
        _METHOD_HEADER,
        _method_rows(scores),
    )


if __name__ == "__main__":
    simulated(simulate_runs(FIELD, 1500, _SEED))
    print_table("Curves simulated elsewhere", _METHOD_HEADER, _method_rows({"shipped model": outside_curve_scores()}))
    batteries()

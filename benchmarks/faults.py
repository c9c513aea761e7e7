"""The shipped classifier on outside captures, without `fundamental_hz`. An abstention counts as a miss."""

import json
import sys
import timeit
import tracemalloc
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from app.formats.recordings.channel_names import map_channels
from app.formats.recordings.files import open_recording
from app.inference.bundle import shipped_bundle
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, Capture, Rotation
from app.inverter.diagnosis import diagnose
from app.inverter.topologies import TWO_LEVEL
from app.inverter.verdict import Diagnosis
from benchmarks.outside_data import DATA
from training.inverter.evaluation import diagnosis_of, score
from training.inverter.examples import SOURCES, Example, batch_examples
from training.inverter.simulator import STEPS, ideal_drives, simulate
from training.tables import percent, print_table

MEASURED = {
    "inverter-bench/T3T4.csv": ("T3T4", {}),
    "inverter-bench/T3T6.csv": ("T3T6", {}),
    "inverter-bench/healthy_before_fault.csv": ("healthy", {}),
    "inverter-bench/healthy_then_T3T4.csv": ("T3T4", {}),
    "inverter-bench/healthy_torque_step.csv": ("healthy", {}),
    "mains/keating_1999.CFG": ("healthy", {"u_a": "U1", "u_b": "U2", "u_c": "U3"}),
    "mains/relay_1999_bin.cfg": ("no fault", {"u_a": "J2 -VA", "u_b": "J2 -VB", "u_c": "J2 -VC"}),
    "mains/sepam_rundown_1997.CFG": ("no fault", {"u_ab": "-U21", "u_bc": "-U32"}),
}


def outside_captures(
    folder: str, names: Sequence[str], reverse: bool, rotation: Rotation | None = None
) -> Iterator[Example]:
    arrays = np.load(DATA / folder / "captures.npz")
    for entry in json.loads((DATA / folder / "captures.json").read_text()):
        rows, label = arrays[entry["key"]].astype(float), entry["label"]
        if reverse:  # b and c swapped
            rows = np.array([-rows[2], -rows[1], -rows[0], rows[3], rows[5], rows[4]])
            label = TWO_LEVEL.labels[TWO_LEVEL.swap_b_c[TWO_LEVEL.labels.index(label)]]
        channels = dict(zip((*LINE_VOLTAGES, *CURRENTS), rows, strict=True))
        capture = Capture(entry["sample_rate_hz"], {name: channels[name] for name in names}, rotation=rotation)
        yield Example(capture, label, entry.get("onset_s") or -np.inf)


def spice_score(names: Sequence[str], reverse: bool, rotation: Rotation | None = None) -> dict[str, float]:
    classify = shipped_bundle("faults").classifier
    return score(
        (each.label, diagnosis_of(each.capture, classify))
        for each in outside_captures("inverter-spice", names, reverse, rotation)
    )


def measured_diagnosis(file: str) -> Diagnosis:
    recording = open_recording(DATA / file)
    channels = map_channels(recording, MEASURED[file][1]).channels
    return diagnosis_of(Capture(recording.sample_rate_hz, channels), shipped_bundle("faults").classifier)


def _spice_rows() -> Iterator[list[str]]:
    sets = [(names, False) for names in (LINE_VOLTAGES, LINE_VOLTAGES[:2], CURRENTS, CURRENTS[:2])]
    for names, given in (*sets, (("u_ab",), True), (("u_ab",), False)):
        for reverse in (False, True):
            rotation: Rotation = "reverse" if reverse else "forward"
            found = spice_score(names, reverse, rotation if given else None)
            shares = [percent(found[key]) for key in ("right", "among_four", "wrong")]
            false_alarms = str(round(found["false_alarm"] * found["captures"]))
            yield [", ".join(names) + ", rotation given" * given, rotation, *shares, false_alarms]


def _diagnosed(examples: Iterable[Example]) -> list[tuple[Example, Diagnosis]]:
    return [(each, diagnosis_of(each.capture, shipped_bundle("faults").classifier)) for each in examples]


def _drive_row(results: list[tuple[Example, Diagnosis]]) -> list[object]:
    """Onset errors are in periods. A switch shows only once it should conduct, so they are mostly late."""
    labelled = [(each.label, found.condition.label) for each, found in results if found.condition]
    faults, sound = (
        [found for each, found in results if (each.label == "healthy") == which] for which in (False, True)
    )
    late = [
        (found.onset_s - each.onset_s) * found.fundamental_hz
        for each, found in results
        if each.onset_s > 0 and found.onset_s is not None and found.fundamental_hz
    ]
    return [
        f"{sum(truth == label != 'healthy' for truth, label in labelled)} of {len(faults)}",
        sum(truth not in (label, "healthy") for truth, label in labelled),
        sum(found.shows_a_fault and not found.condition for found in faults),
        f"{sum(found.outcome == 'healthy' for found in sound)}, {sum(found.shows_a_fault for found in sound)}",
        "{:.2f}, {:.2f}".format(*np.quantile(np.abs(late), [0.5, 0.9])) + f" ({len(late)})",
    ]


def closed_loop() -> None:
    header = ["Channels", "Right", "Wrong, or healthy on a fault", "A choice among faults"]
    header += ["Healthy: called so, blamed", "Onset error in periods: median, p90 (of)"]
    sets = {"line voltages": LINE_VOLTAGES, "currents": CURRENTS, "both": (*LINE_VOLTAGES, *CURRENTS)}
    rows = [
        [name + ", reverse" * reverse, *_drive_row(_diagnosed(outside_captures("inverter-drives", names, reverse)))]
        for name, names in sets.items()
        for reverse in (False, True)
    ]
    print_table("Drives simulated with motulator", header, rows)


def own_simulation() -> None:
    """On drives and grids of another seed than training's."""
    drives = [
        each
        for batch in (0, 2, 4)
        for each in batch_examples(TWO_LEVEL, 2027, batch, 600)
        if len(each.capture.channels) > 1
    ]
    results = _diagnosed(each for each in drives if each.label != "other")
    rows = [
        [name, *_drive_row([each for each in results if min(each[0].capture.channels)[0] == letter])]
        for name, letter in (("voltages", "u"), ("currents", "i"))
    ]
    print_table("The project's own drives", ["Channels", "Right", "Wrong", "A choice", "Healthy", "Onset"], rows)
    told = np.array(
        [(found.confidence, found.candidates[0][0] == each.label) for each, found in results if found.candidates]
    )
    bands = [told[(told[:, 0] >= low) & (told[:, 0] < high)] for low, high in pairwise((0, 0.5, 0.7, 0.9, 0.99, 1))]
    rows = [[len(each), *map(percent, each.mean(axis=0))] for each in bands]
    print_table("Their confidence", ["Diagnoses", "Mean confidence", "First candidate right"], rows)
    foreign = {"shorted or three open switches": [each for each in drives if each.label == "other"]}
    foreign["grid events"] = list(batch_examples(TWO_LEVEL, 2027, SOURCES.index("grid"), 600))
    rows = [
        [name, len(some), percent(sum(found.shows_a_fault for _, found in _diagnosed(some)) / len(some))]
        for name, some in foreign.items()
    ]
    print_table("Other causes", ["", "Captures", "Blamed on open switches"], rows)


def _best_time(work: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeat))


def _speed_rows() -> Iterator[list[str]]:
    period = 560 * simulate(ideal_drives(1, 0.5), ["T1T4"], periods=1)[0, :3].reshape(3, STEPS // 8, 8).mean(axis=2)
    classify = shipped_bundle("faults").classifier
    for count in (2000, 10_000, 100_000, 1_000_000):
        samples = np.tile(period, count // period.shape[1] + 1)[:, :count]
        samples = (samples + np.random.default_rng(0).normal(0, 5, samples.shape)).round(2)
        channels = dict(zip(LINE_VOLTAGES, samples, strict=True))
        request = json.dumps(
            {"sample_rate_hz": 9600, "channels": {name: row.tolist() for name, row in channels.items()}}
        )
        work = partial(diagnose, Capture(9600, channels), classify)
        repeat = max(3, 600_000 // count)
        ratio = _best_time(work, repeat) / _best_time(partial(json.loads, request), repeat)
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"3 x {count:,}", f"{ratio:.2f} x", f"{peak / samples.nbytes:.1f} x"]


def open_loop() -> None:
    header = ["Channels", "Rotation", "Right", "Label or among 4", "Wrong", "Healthy called a fault"]
    print_table("525 captures simulated by ngspice", header, _spice_rows())
    rows = []
    for file, (expected, _) in MEASURED.items():
        found = measured_diagnosis(file)
        answer = found.condition.label if found.condition else f"{found.outcome}: {found.reasons[0]}"
        rows.append([file, expected, answer + (f" from {found.onset_s} s" if found.onset_s else "")])
    print_table("Measured records", ["File", "Expected", "Answer"], rows)


def cost() -> None:
    print_table("Cost of a diagnosis", ["Samples", "Time / json.loads", "Peak memory / samples"], _speed_rows())


if __name__ == "__main__":
    steps = {"open": open_loop, "closed": closed_loop, "own": own_simulation, "cost": cost}
    for step in sys.argv[1:] or steps:
        steps[step]()

"""The shipped classifier on outside captures, without `fundamental_hz`. An abstention counts as a miss."""

import json
import timeit
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from app.formats.recordings.channel_names import map_channels
from app.formats.recordings.files import open_recording
from app.inference.bundle import shipped_bundle
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, Capture, Rotation
from app.inverter.conditions import LABELS, SWAP_B_C
from app.inverter.diagnosis import Diagnosis, diagnose
from benchmarks.outside_data import DATA
from training.inverter.evaluation import diagnosis_of, score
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


def spice_captures(
    names: Sequence[str], reverse: bool, rotation: Rotation | None = None
) -> Iterator[tuple[str, Capture]]:
    arrays = np.load(DATA / "inverter-spice" / "captures.npz")
    for entry in json.loads((DATA / "inverter-spice" / "captures.json").read_text()):
        rows, label = arrays[entry["key"]].astype(float), entry["label"]
        if reverse:  # b and c swapped
            rows = np.array([-rows[2], -rows[1], -rows[0], rows[3], rows[5], rows[4]])
            label = LABELS[SWAP_B_C[LABELS.index(label)]]
        channels = dict(zip((*LINE_VOLTAGES, *CURRENTS), rows, strict=True))
        yield label, Capture(entry["sample_rate_hz"], {name: channels[name] for name in names}, rotation=rotation)


def spice_score(names: Sequence[str], reverse: bool, rotation: Rotation | None = None) -> dict[str, float]:
    classify = shipped_bundle("faults").classifier
    return score(
        (label, diagnosis_of(capture, classify)) for label, capture in spice_captures(names, reverse, rotation)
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


def main() -> None:
    header = ["Channels", "Rotation", "Right", "Label or among 4", "Wrong", "Healthy called a fault"]
    print_table("525 captures simulated by ngspice", header, _spice_rows())
    rows = []
    for file, (expected, _) in MEASURED.items():
        found = measured_diagnosis(file)
        answer = found.condition.label if found.condition else f"{found.outcome}: {found.reasons[0]}"
        rows.append([file, expected, answer + (f" from {found.onset_s} s" if found.onset_s else "")])
    print_table("Measured records", ["File", "Expected", "Answer"], rows)
    print_table("Cost of a diagnosis", ["Samples", "Time / json.loads", "Peak memory / samples"], _speed_rows())


if __name__ == "__main__":
    main()

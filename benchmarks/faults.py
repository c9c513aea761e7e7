"""The shipped classifiers on outside captures, without `fundamental_hz`. An abstention counts as a miss."""

import json
import operator
import sys
import tracemalloc
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from app.inference.bundle import shipped_bundle
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Capture, Rotation
from app.inverter.diagnosis import diagnose
from app.inverter.topologies import TOPOLOGIES, TWO_LEVEL, BridgeName
from app.inverter.verdict import Diagnosis
from benchmarks.classical_methods import METHODS, Places, last_periods, places_of
from benchmarks.outside_captures import BOTH, MEASURED, measured_capture, outside_captures
from benchmarks.timing import best_time
from training.inverter.evaluation import diagnosis_of, score
from training.inverter.examples import SOURCES, Example, batch_examples
from training.inverter.simulator import STEPS, ideal_drives, simulate
from training.tables import percent, print_table

_SETS = {"line voltages": LINE_VOLTAGES, "currents": CURRENTS, "both": BOTH}
_THREE_LEVEL: tuple[BridgeName, ...] = ("npc", "t_type")


def spice_score(names: Sequence[str], reverse: bool, rotation: Rotation | None = None) -> dict[str, float]:
    classify = shipped_bundle("faults").classifier
    return score(
        (each.label, diagnosis_of(each.capture, classify))
        for each in outside_captures("inverter-spice", names, reverse, rotation)
    )


def measured_diagnosis(file: str) -> Diagnosis:
    return diagnosis_of(measured_capture(file), shipped_bundle("faults").classifier)


def _spice_rows() -> Iterator[list[str]]:
    sets = [(names, False) for names in (LINE_VOLTAGES, LINE_VOLTAGES[:2], CURRENTS, CURRENTS[:2])]
    for names, given in (*sets, (("u_ab",), True), (("u_ab",), False)):
        for reverse in (False, True):
            rotation: Rotation = "reverse" if reverse else "forward"
            found = spice_score(names, reverse, rotation if given else None)
            shares = [percent(found[key]) for key in ("right", "among_four", "wrong")]
            false_alarms = str(round(found["false_alarm"] * found["captures"]))
            yield [", ".join(names) + ", rotation given" * given, rotation, *shares, false_alarms]


def _diagnosed(examples: Iterable[Example], bridge: BridgeName = "two_level") -> list[tuple[Example, Diagnosis]]:
    return [(each, diagnosis_of(each.capture, shipped_bundle("faults", bridge).classifier)) for each in examples]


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
    rows = [
        [name + ", reverse" * reverse, *_drive_row(_diagnosed(outside_captures("inverter-drives", names, reverse)))]
        for name, names in _SETS.items()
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


def no_open_switch(names: Sequence[str], label: str, bridge: BridgeName = "two_level") -> dict[str, int]:
    """Count the answers for the measured records of a sound converter (`healthy`) or of short circuits (`other`)."""
    found = [
        each
        for _, each in _diagnosed((e for e in outside_captures("no-open-switch", names) if e.label == label), bridge)
    ]
    healthy, blamed = sum(each.outcome == "healthy" for each in found), sum(each.shows_a_fault for each in found)
    return {"records": len(found), "healthy": healthy, "blamed": blamed}


def measured() -> None:
    cases: list[tuple[str, str, str, Sequence[str]]] = [("Sound converter", "healthy", "currents", CURRENTS)]
    sets = {"both": (*PHASE_VOLTAGES, *CURRENTS), "voltages": PHASE_VOLTAGES, "currents": CURRENTS}
    cases += [("Generator short circuits", "other", name, names) for name, names in sets.items()]
    rows = [
        [bridge, title, name, *no_open_switch(names, label, bridge).values()]
        for bridge in TOPOLOGIES
        for title, label, name, names in cases
    ]
    print_table(
        "Measured, with no open switch",
        ["Taken as", "", "Channels", "Records", "Called healthy", "A switch blamed"],
        rows,
    )


def three_level_counts(names: Sequence[str], bridges: Sequence[BridgeName] = _THREE_LEVEL) -> dict[str, int]:
    """Count the answers for the three-level captures. A fault that is called healthy is wrong."""
    counts = dict.fromkeys(("faults", "right", "wrong", "leg and side only", "sound", "called healthy", "blamed"), 0)
    for bridge in bridges:
        for each, found in _diagnosed(outside_captures("inverter-three-level", names, bridge=bridge), bridge):
            label = found.condition and found.condition.label
            if each.label == "healthy":
                hits = {"sound": True, "called healthy": label == "healthy", "blamed": found.shows_a_fault}
            else:
                located = any(each.label in said["values"].get("parts", ()) for said in found.findings)
                hits = {"faults": True, "right": label == each.label, "wrong": label not in (None, each.label)}
                hits["leg and side only"] = located
            counts |= {name: counts[name] + hit for name, hit in hits.items()}
    return counts


def three_level() -> None:
    counts = {
        (bridge, name): three_level_counts(names, [bridge]) for bridge in _THREE_LEVEL for name, names in _SETS.items()
    }
    header = ["Topology", "Channels", *map(str.capitalize, counts["npc", "both"])]
    print_table(
        "Three-level bridges simulated by ngspice", header, [[*key, *each.values()] for key, each in counts.items()]
    )
    rows = []
    for bridge in _THREE_LEVEL:
        examples = (each for k in (0, 1, 2, 4, 5, 7) for each in batch_examples(TOPOLOGIES[bridge], 2027, k, 300))
        results = _diagnosed((each for each in examples if len(each.capture.channels) > 1), bridge)
        for name, letter in (("voltages", "u"), ("currents", "i")):
            seen = [each for each in results if min(each[0].capture.channels)[0] == letter]
            diodes = [found for each, found in seen if each.label in TOPOLOGIES[bridge].clamp_diodes]
            blamed = f"{sum(each.outcome == 'fault' for each in diodes)} of {len(diodes)}"
            rows.append(
                [
                    bridge,
                    name,
                    *_drive_row([each for each in seen if each[0].label in TOPOLOGIES[bridge].labels])[:4],
                    blamed,
                ]
            )
    header = [
        "Topology",
        "Channels",
        "Right",
        "Wrong",
        "A choice",
        "Healthy: called so, blamed",
        "A switch named for a diode",
    ]
    print_table("The project's own three-level drives, in open and closed loop", header, rows)


def beside_classical_methods() -> dict[str, dict[str, tuple[int, int]]]:
    """Count (right, wrong) for each set and method, from the currents. A method need only find the leg and side."""
    sound = list(outside_captures("no-open-switch", CURRENTS))
    bench = [Example(measured_capture(file), label) for file, (label, _) in MEASURED.items() if "bench" in file]
    sets: dict[str, tuple[BridgeName, list[Example]]] = {
        "ngspice": ("two_level", list(outside_captures("inverter-spice", CURRENTS))),
        "closed-loop": ("two_level", list(outside_captures("inverter-drives", CURRENTS))),
        "measured on a bench": ("two_level", bench),
        "measured, sound": ("two_level", [each for each in sound if each.label == "healthy"]),
        "measured short circuits": ("two_level", [each for each in sound if each.label == "other"]),
    }
    sets |= {
        name: (name, list(outside_captures("inverter-three-level", CURRENTS, bridge=name))) for name in _THREE_LEVEL
    }
    return {f"{len(examples)} {name}": _of_each_method(bridge, examples) for name, (bridge, examples) in sets.items()}


def _of_each_method(bridge: BridgeName, examples: list[Example]) -> dict[str, tuple[int, int]]:
    topology, periods = TOPOLOGIES[bridge], [last_periods(each.capture) for each in examples]
    answers = {name: [None if each is None else method(each) for each in periods] for name, method in METHODS.items()}
    answers["Classifier"] = [_places_named(found, each.label, bridge) for each, found in _diagnosed(examples, bridge)]
    truths = [places_of(each.label, topology) for each in examples]
    return {
        name: (
            sum(map(operator.eq, said, truths)),
            sum(each not in (None, truth) for each, truth in zip(said, truths, strict=True)),
        )
        for name, said in answers.items()
    }


def _places_named(found: Diagnosis, truth: str, bridge: BridgeName) -> Places | None:
    """Return the legs and sides that a diagnosis names, or None for an abstention."""
    if found.condition or (truth == "other" and found.shows_a_fault):
        return places_of(found.candidates[0][0], TOPOLOGIES[bridge])
    located = [(each["values"]["leg"], each["values"]["side"]) for each in found.findings if "side" in each["values"]]
    return frozenset(located) if located or truth == "other" else None


def classical() -> None:
    rows = [
        [name, *(f"{right}; {wrong}" for right, wrong in each.values())]
        for name, each in beside_classical_methods().items()
    ]
    print_table("Right; wrong, from the currents", ["Captures", *METHODS, "Classifier"], rows)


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
        ratio = best_time(work, repeat) / best_time(partial(json.loads, request), repeat)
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
    steps = {"open": open_loop, "closed": closed_loop, "own": own_simulation, "measured": measured}
    steps |= {"three-level": three_level, "classical": classical, "cost": cost}
    for step in sys.argv[1:] or steps:
        steps[step]()

"""The inverter captures of the outside test data, with their true labels."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from app.formats.recordings.channel_names import map_channels
from app.formats.recordings.files import open_recording
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, Capture, Rotation
from app.inverter.topologies import TOPOLOGIES, BridgeName
from benchmarks.outside_data import DATA
from training.inverter.examples import Example

BOTH = (*LINE_VOLTAGES, *CURRENTS)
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
    folder: str,
    names: Sequence[str],
    reverse: bool = False,
    rotation: Rotation | None = None,
    bridge: BridgeName = "two_level",
) -> Iterator[Example]:
    """Yield these channels of a folder's captures of one topology. `reverse` swaps b and c, of line voltages only."""
    arrays, topology = np.load(DATA / folder / "captures.npz"), TOPOLOGIES[bridge]
    for entry in json.loads((DATA / folder / "captures.json").read_text()):
        rows, label = arrays[entry["key"]].astype(float), entry["label"]
        if entry.get("topology", "two_level") != bridge:
            continue
        if reverse:
            rows = np.array([-rows[2], -rows[1], -rows[0], rows[3], rows[5], rows[4]])
            label = topology.classes[topology.swap_b_c[topology.classes.index(label)]]
        held = dict(zip(entry["channels"].split() if "channels" in entry else BOTH, rows, strict=True))
        if channels := {name: held[name] for name in names if name in held}:
            capture = Capture(entry["sample_rate_hz"], channels, rotation=rotation)
            yield Example(capture, label, entry.get("onset_s") or -np.inf)


def measured_capture(file: str) -> Capture:
    """Read one of MEASURED."""
    recording = open_recording(DATA / file)
    return Capture(recording.sample_rate_hz, map_channels(recording, MEASURED[file][1]).channels)

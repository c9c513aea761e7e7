"""Events in words."""

from collections.abc import Mapping
from typing import Any

from app.times import with_times_in

_TITLES = {
    "alert.noted": "Note on an alert",
    "alert.unacknowledged": "Acknowledgement taken back",
    "device.merged": "Another device merged in",
    "device.unmerged": "Merge undone",
    "diagnosis.unlabelled": "Label taken back",
    "import.done": "File imported",
    "job.module_added": "Put in a job",
    "job.module_taken_out": "Taken out of a job",
    "limits.changed": "The fleet's limits changed",
    "name.corrected": "Spelling corrected",
    "name.unified": "Spellings of one name joined",
    "part.merged": "Two entries of one part joined, with the stricter limits",
}
_UNSHOWN = ("alert", "capture", "merge")  # ids, which mean nothing to a reader
_NAMES = {
    "peak_current_ka": "peak current, kA",
    "front_time_us": "front time, µs",
    "half_time_us": "time to half value, µs",
    "charge_c": "charge, C",
    "specific_energy_a2s": "specific energy, A²s",
    "residual_voltage_v": "residual voltage, V",
    "energy_j": "absorbed energy, J",
}


def title(kind: str) -> str:
    return _TITLES.get(kind) or kind.replace(".", " ").replace("_", " ").capitalize()


def details(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None, zone: str = "UTC") -> list[str]:
    sides = [side for side in (before, after) if side]
    return [
        _NAMES.get(name, name.replace("_", " "))
        + ": "
        + " → ".join(_value(side[name], zone) for side in sides if name in side)
        for name in dict.fromkeys(name for side in reversed(sides) for name in side)
        if name not in _UNSHOWN
    ]


def _value(value: Any, zone: str) -> str:
    if isinstance(value, dict):
        return ", ".join(details(None, {name: each for name, each in value.items() if each is not None}, zone))
    if isinstance(value, float):
        return f"{value:g}"
    return "none" if value is None else with_times_in(zone, str(value))

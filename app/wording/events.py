"""Events in words."""

import re
from collections.abc import Mapping
from typing import Any

_TITLES = {
    "alert.noted": "Note on an alert",
    "alert.unacknowledged": "Acknowledgement taken back",
    "device.merged": "Another device merged in",
    "device.unmerged": "Merge undone",
    "diagnosis.unlabelled": "Label taken back",
    "import.done": "File imported",
    "limits.changed": "The fleet's limits changed",
}
_UNSHOWN = ("alert", "capture", "merge")  # ids, which mean nothing to a reader
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):[\d.]+Z")


def title(kind: str) -> str:
    return _TITLES.get(kind) or kind.replace(".", " ").capitalize()


def details(before: Mapping[str, Any] | None, after: Mapping[str, Any] | None) -> list[str]:
    sides = [side for side in (before, after) if side]
    return [
        f"{name.replace('_', ' ')}: " + " → ".join(_value(side[name]) for side in sides if name in side)
        for name in dict.fromkeys(name for side in reversed(sides) for name in side)
        if name not in _UNSHOWN
    ]


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(details(None, {name: each for name, each in value.items() if each is not None}))
    if isinstance(value, float):
        return f"{value:g}"
    time = _TIME.fullmatch(str(value))
    return "none" if value is None else f"{time[1]} {time[2]}" if time else str(value)

"""Values that a broker brought one at a time, for one device and one time, are sent as one reading."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from app.gateway.entries import Entry


@dataclass
class Combined:
    """One reading, and the entries that it is made of."""

    parts: list[Entry]
    fields: dict[str, Any]

    @property
    def body(self) -> bytes:
        return msgspec.json.encode(self.fields) if self.parts[1:] else self.parts[0].body or b""


def combined(entries: Iterable[Entry]) -> list[Combined]:
    """Join each entry to its device's previous one, if they differ in no field, the time included."""
    readings: list[Combined] = []
    latest: dict[str | None, Combined] = {}
    for entry in entries:
        fields = msgspec.json.decode(entry.body) if entry.link and entry.body and not entry.is_capture else {}
        before = latest.get(entry.device_id)
        if (
            before
            and before.fields
            and fields
            and all(before.fields.get(name, value) == value for name, value in fields.items())
        ):
            before.parts.append(entry)
            before.fields |= fields
        else:
            latest[entry.device_id] = Combined([entry], fields)
            readings.append(latest[entry.device_id])
    return readings

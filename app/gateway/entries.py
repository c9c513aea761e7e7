"""What the spool holds: a reading or a capture on its way, or a message that could not be read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

# Held is for a device that the service does not take yet. Again is what a person wants read and sent once more.
State = Literal["queued", "held", "aside", "again"]
PARTS_WITHIN_S = 1  # a device's values that come one at a time, and this close together, are one reading


@dataclass(slots=True)
class Entry:
    source: str  # a link's address, or a topic
    received_at: int
    device_id: str | None = None
    body: bytes | None = None  # as REST takes it
    is_capture: bool = False
    shows_trip: bool = False
    state: State = "queued"
    cause: str | None = None
    # With these, a message can be read again after the gateway's file was mended.
    message: bytes | None = None
    link: str | None = None
    is_retained: bool = False
    id: int | None = None

    @property
    def content(self) -> bytes:
        return self.message or self.body or b""

    @property
    def text(self) -> str:
        return self.content[:2000].decode(errors="replace")


def reading_entry(device_id: str, reading: Mapping[str, object], source: str, received_at: int) -> Entry:
    body = msgspec.json.encode({"device_id": device_id, **reading})  # orjson would hold kilobytes for each
    return Entry(source, received_at, device_id, body, shows_trip=reading.get("disconnected") is True)

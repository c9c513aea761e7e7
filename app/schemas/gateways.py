"""What a gateway reports of itself, and the devices that terminals name but nobody has created."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from app.schemas.base import DeviceId, Kind, Strict, Text, Time

MOST_LINKS, MOST_LISTED, MOST_NEW_DEVICES = 100, 200, 1000
GatewayName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
Explanation = Annotated[str, Field(max_length=500, pattern=r"^[^\x00-\x1f\x7f]*$")]
OrderAction = Literal["resend", "discard"]
_Count = Annotated[int, Field(ge=0, lt=2**53)]
_Seconds = Annotated[float, Field(ge=0, le=1e9)]


class Trouble(Strict):
    about: Text = Field(description="A link, a device, `spool` or `clock`.")
    cause: Explanation


class LinkReport(Strict):
    name: Text
    is_up: bool
    new_devices: list[DeviceId] = Field([], max_length=MOST_NEW_DEVICES, description="Not yet named in a report.")


class SetAside(Strict):
    id: _Count
    received_at: Time
    device_id: DeviceId | None
    source: Text
    cause: Explanation
    text: Explanation = Field(description="How it begins.")


class HeldTrip(Strict):
    device_id: DeviceId | None
    cause: Explanation


class HeldDevice(Strict):
    device_id: DeviceId
    entries: _Count
    cause: Explanation


class GatewayState(Strict):
    name: GatewayName
    site: Text | None = None
    report_every_s: _Seconds = 30
    quiet_after_s: _Seconds = 600
    links: list[LinkReport] = Field([], max_length=MOST_LINKS)
    troubles: list[Trouble] = Field([], max_length=MOST_LISTED)
    queued: _Count = 0
    behind_s: _Seconds = Field(0, description="The age of the oldest that is queued.")
    held: _Count = Field(0, description="For devices that the service does not take yet.")
    most_held: list[HeldDevice] = Field([], max_length=MOST_LISTED)
    aside: _Count = 0
    newest_aside: list[SetAside] = Field([], max_length=MOST_LISTED)
    trips: list[HeldTrip] = Field([], max_length=MOST_LISTED, description="Shown by what is held or set aside.")


class GatewayReport(GatewayState):
    spool_id: GatewayName = Field(description="Tells it from another of its name. It is never shown.")
    order_done: Text | None = None


class OrderIn(Strict):
    """The entries set aside whose ids run from `first` to `last`."""

    first: _Count = 0
    last: _Count


class DiscardIn(Strict):
    """The entries set aside whose ids run from `first` to `last`, and all that are held for a device."""

    first: _Count = 0
    last: _Count = 0
    held_for: DeviceId | None = None


class Order(TypedDict):
    id: str
    action: OrderAction
    first: int
    last: int
    held_for: str | None


class ReportAnswer(TypedDict):
    """Devices that are unknown should be named again, and all of them if the gateway `is_new` to the service.

    Those with `new_modules` have not been heard since a replacement or a void.
    """

    at: str
    is_new: bool
    unknown_devices: list[str]
    new_modules: list[str]
    order: Order | None


class GatewayView(TypedDict):
    id: str
    last_seen_at: str
    quiet: bool
    report: GatewayState
    order: Order | None


class UnknownDevice(TypedDict):
    id: str
    kind: Kind
    first_seen_at: str
    last_seen_at: str
    sent_by: str
    site: str | None  # of the gateway that it came through
    shows_trip: bool
    now_called: str | None


class AdoptIn(Strict):
    ids: list[DeviceId] = Field(min_length=1, max_length=1000)
    site: Text | None = Field(None, description="That of each one's gateway, if left out.")


class Adopted(TypedDict):
    ids: list[str]

"""Alerts."""

from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from app.findings import Finding
from app.schemas.base import DeviceId, PageQuery, Period, Strict, Text, Time

Cause = Literal["life", "surge", "fault", "silent", "link", "kept_back"]
Severity = Literal["replace", "failed", "test", "silent"]
AlertSelection = Literal["open", "shelved", "closed", "all"]


class Note(TypedDict):
    at: str
    by: str
    text: str


class AlertView(TypedDict):
    """`note` is the latest of `notes`. An alert `about` a gateway has the gateway's id as its `device_id`."""

    id: str
    about: Literal["device", "gateway"]
    device_id: str
    site: str | None
    cabinet: str | None
    slot: str | None
    cause: Cause
    severity: Severity
    message: str
    finding: Finding
    model: dict[str, str] | None
    opened_at: str
    raised_at: str
    acknowledged_at: str | None
    acknowledged_by: str | None
    shelved_at: str | None
    shelved_by: str | None
    shelved_until: str | None
    note: str | None
    notes: list[Note]
    closed_at: str | None
    closed_because: str | None


class AlertFilter(Period):
    """The period is that in which they opened."""

    state: AlertSelection = "open"
    device_id: DeviceId | None = None
    site: Text | None = None


class AlertQuery(AlertFilter, PageQuery):
    pass


class AcknowledgeIn(Strict):
    note: Text | None = Field(None, examples=["part ordered"])
    raised_at: Time | None = Field(None, description="As you last saw it: 409 if the alert has got worse since.")


class NoteIn(Strict):
    note: Text = Field(min_length=1, examples=["part ordered"])


class ShelveIn(AcknowledgeIn):
    days: float = Field(ge=0, le=365, examples=[14], description="0 takes the alert off the shelf.")

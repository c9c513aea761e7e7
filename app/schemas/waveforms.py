"""Waveforms and their diagnoses."""

import math
from typing import Annotated, Any, Literal, NotRequired

import numpy as np
from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from app.findings import Finding
from app.inverter.capture import MAX_SAMPLES, Capture, Quantity, Rotation
from app.inverter.indicators import Indicators
from app.inverter.topologies import TopologyName
from app.inverter.verdict import Diagnosis, DiagnosisOutcome
from app.schemas.base import Strict, Text, Time, Voided

ChannelName = Literal["u_ab", "u_bc", "u_ca", "u_a", "u_b", "u_c", "i_a", "i_b", "i_c"]
Hertz = Annotated[float, Field(ge=0.001, le=1e12)]
_Samples = Annotated[list[float], Field(max_length=MAX_SAMPLES, fail_fast=True)]
_EXAMPLE: dict[str, Any] = {
    name: [round(560 * math.sin(2 * math.pi * (k / 16 - phase / 3))) for k in range(48)]
    for phase, name in enumerate(("u_ab", "u_bc"))
}


class CaptureDetails(Strict):
    fundamental_hz: Hertz | None = Field(None, description="Estimated if left out.")
    rotation: Rotation | None = Field(None, description="Only a lone line voltage needs it.")
    captured_at: Time | None = Field(None, description="For a file, its own start time if left out.")
    event_id: Text | None = Field(None, description="Makes a resend safe.")


class WaveformIn(CaptureDetails):
    model_config = ConfigDict(json_schema_extra={"examples": [{"sample_rate_hz": 800, "channels": _EXAMPLE}]})

    sample_rate_hz: Hertz
    channels: dict[ChannelName, _Samples]
    id: Text | None = Field(None, description="Not used; it lets a downloaded capture be posted as it is.")

    def capture(self) -> Capture:
        channels = {str(name): np.array(samples) for name, samples in self.channels.items()}
        return Capture(self.sample_rate_hz, channels, self.fundamental_hz, self.rotation)


class Candidate(TypedDict):
    label: str
    probability: float


class DiagnosisView(TypedDict):
    outcome: DiagnosisOutcome
    topology: TopologyName
    label: str | None
    open_switches: list[str]
    category: str | None
    code: str | None
    onset_s: float | None
    deciding_s: NotRequired[tuple[float, float] | None]  # from and to; older diagnoses lack it
    indicators: NotRequired[dict[Quantity, Indicators]]  # older diagnoses lack them
    confidence: float | None
    candidates: list[Candidate]
    reasons: list[str]
    findings: list[Finding]
    fundamental_hz: float | None
    model: dict[str, str] | None  # None where no classifier was used


class IndicatorPoint(TypedDict):
    id: str
    at: str
    indicators: dict[Quantity, Indicators]


class LabelIn(Strict):
    label: str = Field(
        examples=["T1"],
        description="`healthy`, a condition of the device's topology such as `T1T4` or `Sa2`, or `other` for neither.",
    )


class Confirmed(TypedDict):
    label: str
    at: str
    by: str


class StoredDiagnosis(DiagnosisView):
    """The model's answer stays as it was. A `confirmed` label counts in its place."""

    id: str
    captured_at: str | None
    received_at: str
    event_id: str | None
    file_name: str | None
    mapping: dict[str, str] | None
    confirmed: Confirmed | None
    voided: Voided | None


class Diagnosed(TypedDict):
    id: str
    captured_at: str | None
    diagnosis: DiagnosisView


class WaveformView(TypedDict):
    id: str
    sample_rate_hz: float
    fundamental_hz: float | None
    rotation: Rotation | None
    captured_at: str | None
    channels: dict[str, list[float]]


class RecordingView(TypedDict):
    sample_rate_hz: float
    samples: int
    channels: list[str]
    started_at: NotRequired[str]
    notes: NotRequired[list[str]]


def diagnosis_view(found: Diagnosis, topology: TopologyName, model: dict[str, str] | None) -> DiagnosisView:
    condition = found.condition
    return {
        "outcome": found.outcome,
        "topology": topology,
        "label": condition.label if condition else None,
        "open_switches": list(condition.open_switches) if condition else [],
        "category": condition.category if condition else None,
        "code": condition.code if condition else None,
        "onset_s": found.onset_s,
        "deciding_s": found.deciding_s,
        "indicators": found.indicators,
        "confidence": found.confidence,
        "candidates": [{"label": label, "probability": probability} for label, probability in found.candidates],
        "reasons": found.reasons,
        "findings": list(found.findings),
        "fundamental_hz": found.fundamental_hz,
        "model": model,
    }

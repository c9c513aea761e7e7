"""Readings, as they are answered and listed."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from app.schemas.base import FieldError, Voided
from app.varistor.forecast import Forecast
from app.varistor.impulse import ImpulseFit
from app.varistor.reading import SweepState


class SweepView(TypedDict):
    voltage_v: list[float]
    current_a: list[float]


class ImpulseSamples(TypedDict):
    sample_rate_hz: float
    current_a: list[float]
    voltage_v: list[float] | None


class ImpulseView(TypedDict):
    impulse: ImpulseSamples  # as it was sent
    fit: ImpulseFit | None  # None for a trip's record that shows no impulse


class ReadingView(TypedDict):
    id: int
    module: int
    surge_count: int | None
    counter_epoch: int | None
    measured_at: str | None
    time_trusted: bool
    received_at: str
    alpha: float | None
    u_1ma_v: float | None
    u_1ma_negative_v: float | None
    u_0_1ma_v: float | None
    constant_c: float | None
    leakage_ua: float | None
    online_leakage_ua: float | None
    peak_current_ka: float | None
    temperature_c: float | None
    disconnected: bool | None
    sparkover_v: float | None
    passed: bool | None
    polarity: int | None
    front_time_us: float | None
    half_time_us: float | None
    charge_c: float | None
    specific_energy_a2s: float | None
    residual_voltage_v: float | None
    energy_j: float | None
    impulse_clipped: bool | None
    impulse_record: Literal["kept", "pruned"] | None
    sweep_state: SweepState | None
    sweep: SweepView | None
    voided: Voided | None


class Accepted(TypedDict):
    measurement: ReadingView
    forecast: Forecast


class AcceptedFile(Accepted):
    notes: list[str]  # what was noticed in the file, or left out of it


class ItemResult(TypedDict):
    status: int
    measurement: NotRequired[ReadingView]
    forecast: NotRequired[Forecast]
    code: NotRequired[str]
    detail: NotRequired[str]
    errors: NotRequired[list[FieldError]]


class BatchResults(TypedDict):
    results: list[ItemResult]


class VoidedReadings(TypedDict):
    items: list[ReadingView]

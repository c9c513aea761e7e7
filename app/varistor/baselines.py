"""A module's values when new, and how far it has moved from them. Past readings only."""

from app.varistor.reading import Limits
from app.varistor.summary import ROOM_TEMPERATURE_C, Summary


def _when_new(first: list[float]) -> float:
    """The median of the first three values, which one wild reading cannot move far; until then, the first."""
    return sorted(first)[1] if len(first) == 3 else first[0]


def alpha_when_new(summary: Summary, limits: Limits) -> float | None:
    return limits.alpha_new or (_when_new(summary.first_alphas) if summary.first_alphas else None)


def leakage_when_new(summary: Summary) -> float | None:
    return _when_new(summary.first_leakages) if summary.first_leakages else None


def u_1ma_drift(summary: Summary, limits: Limits, measured: list[float] | None = None) -> float | None:
    """The relative change of U_1mA, the latest unless another is given, with both values taken to 25 degrees."""
    if not summary.last_u_1ma:
        return None

    def corrected(volts: float, degrees: float) -> float:
        return volts / (1 + limits.u_1ma_change_per_kelvin * (degrees - ROOM_TEMPERATURE_C))

    new = limits.u_1ma_new_v or _when_new([corrected(*pair) for pair in summary.first_u_1ma])
    return corrected(*(measured or summary.last_u_1ma)) / new - 1

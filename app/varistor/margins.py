"""Hysteresis for alerts: how far a module must move back from a limit before it counts as clear of it."""

from app.findings import Status
from app.varistor.forecast import Forecast
from app.varistor.leakage import share_of_dc_limit
from app.varistor.reading import Limits
from app.varistor.rules import REPLACE_DRIFT
from app.varistor.summary import Summary

_HEALTH = 0.15
_DRIFT = 0.2  # of the limit on U_1mA
_LEAKAGE = 0.7  # of its limit
_KELVIN = 10
_LIFE = 3  # times the surges or days at which a module is to be replaced


def status_within_margin(forecast: Forecast, summary: Summary, limits: Limits) -> Status:
    """Return the status that the module has or is within a margin of: `failed`, `replace`, or else `ok`.

    Noise alone could bring that status back. For example, `replace` starts at a health of 0.1 by default, and the
    module is clear of it only above 0.25.
    """
    health = 1.0 if forecast["health"] is None else forecast["health"]
    drift = abs(forecast["u_1ma_drift"] or 0) / limits.u_1ma_drift_limit
    if forecast["status"] == "failed" or health <= limits.replace_health or drift > 1 - _DRIFT:
        return "failed"
    surges, days, degrees = forecast["remaining_surges"], forecast["remaining_days"], summary.latest("temperature_c")
    close = (
        forecast["status"] == "replace",
        health <= limits.replace_health + _HEALTH,
        drift > REPLACE_DRIFT - _DRIFT,
        share_of_dc_limit(summary, limits) > _LEAKAGE,
        (summary.latest("online_leakage_ua") or 0) > _LEAKAGE * limits.online_leakage_limit_ua,
        degrees is not None and degrees > limits.temperature_limit_c - _KELVIN,
        surges and surges["p05"] <= _LIFE * limits.replace_surges,
        days
        and days["p05"] <= _LIFE * limits.replace_days
        and (forecast["projection"] or forecast["status"] == "watch"),
    )
    return "replace" if any(close) else "ok"

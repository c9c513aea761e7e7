"""Where a varistor's charts draw the rules' limits."""

from app.varistor.baselines import first_values, median_of_first, when_new
from app.varistor.leakage import dc_limit_ua
from app.varistor.reading import Limits
from app.varistor.summary import Summary
from app.varistor.technologies import shows_wear, sparkover_band, u_1ma_band


def limit_lines(summary: Summary, limits: Limits) -> dict[str, list[float]]:
    """Return the limits that apply to the module, by a reading's field and in its unit. Temperature is left aside."""
    low, high = u_1ma_band(limits) or (None, None)
    if "u_1ma_v" in summary.indicators and shows_wear("u_1ma_v", limits):
        new = when_new(summary, "u_1ma_v", limits)
        drift = new * limits.u_1ma_drift_limit
        low, high = max(new - drift, low or 0), min(new + drift, high or float("inf"))
    in_service = limits.online_leakage_limit_ua
    if "online_leakage_ua" in summary.indicators and shows_wear("online_leakage_ua", limits):
        at_first = median_of_first(first_values(summary, "online_leakage_ua", limits))
        in_service = min(in_service, limits.online_leakage_rise * at_first)
    lines: dict[str, tuple[float | None, ...]] = {
        "alpha": (limits.alpha_end_of_life,) if shows_wear("alpha", limits) else (),
        "u_1ma_v": (low, high),
        "u_1ma_negative_v": (low, high),
        "sparkover_v": sparkover_band(limits) or (),
        "leakage_ua": (dc_limit_ua(limits),),
        "online_leakage_ua": (in_service,),
        "temperature_c": (limits.temperature_limit_c,),
        "peak_current_ka": (limits.max_discharge_ka,),
    }
    return {name: [value for value in values if value is not None] for name, values in lines.items()}

"""A posted reading as the science takes it."""

from app.schemas.readings import ReadingIn
from app.times import to_micros
from app.varistor.reading import Reading, is_trusted
from app.varistor.sweep import SweepFit, fit_sweep, two_point_alpha


def derive(posted: ReadingIn, received_at: int) -> tuple[Reading, SweepFit | None]:
    alpha, u_1ma_v, fit = posted.alpha, posted.u_1ma_v, None
    if posted.sweep:
        fit = fit_sweep(posted.sweep.voltage_v, posted.sweep.current_a)
        alpha, u_1ma_v = fit.alpha, u_1ma_v or fit.u_1ma_v
    elif posted.u_1ma_v and posted.u_0_1ma_v:
        alpha = two_point_alpha(posted.u_1ma_v, posted.u_0_1ma_v)
    measured_at = to_micros(posted.measured_at) if posted.measured_at else None
    reading = Reading(
        posted.count,
        None if posted.surge_count is None else posted.counter_epoch,
        measured_at,
        is_trusted(measured_at, received_at),
        received_at,
        alpha,
        u_1ma_v,
        posted.leakage_ua,
        posted.peak_current_ka,
        posted.temperature_c,
        posted.disconnected,
        fit.state if fit else None,
        posted.online_leakage_ua,
        posted.u_1ma_negative_v or (fit.u_1ma_negative_v if fit else None),
        posted.sparkover_v,
        posted.passed,
        fit.better_alpha if fit else None,
    )
    return reading, fit

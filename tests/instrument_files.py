"""Simulated V-I curves and impulse records, and the text that instruments make of them."""

import numpy as np

from training.varistor.impulses import Scope, simulate_impulse

AMPERES = np.logspace(-6, -2, 13)


def volts(alpha=40, u_1ma_v=430, amperes=AMPERES):
    return u_1ma_v * (amperes / 1e-3) ** (1 / alpha)


def table(header, row, *columns, footer=""):
    """A file with a line for each point. `row` is a format, whose {0} is the point's number."""
    lines = (row.format(number, *values) for number, values in enumerate(zip(*columns, strict=True), 1))
    return "\n".join([*filter(None, [header]), *lines, footer]).encode()


def curve_file(alpha=40, u_1ma_v=430):
    return table("Voltage (V),Current (mA)", "{1:.3f},{2:.6g}", volts(alpha, u_1ma_v), AMPERES * 1e3)


def shot(peak_ka=20, wave_us=(8, 20), **scope):
    """Times in seconds, amperes and volts."""
    record = simulate_impulse(np.random.default_rng(1), peak_ka, wave_us, scope=Scope(**{"samples": 500} | scope))
    return np.arange(len(record.current_a)) / record.sample_rate_hz, record.current_a, record.voltage_v


def scope_file(peak_ka=20, **scope):
    return table("Time (s),Current (A),Voltage (V)", "{1:.8e},{2:.6g},{3:.6g}", *shot(peak_ka, **scope))


def monitor_file(peak_ka=20):
    """As a scope saves a current monitor of 1000 A per V and a divider of 1000."""
    times, current, voltage = shot(peak_ka)
    return table("X,CH1,CH2\nSecond,Volt,Volt", "{1:.8e},{2:.6g},{3:.6g}", times, current / 1e3, voltage / 1e3)

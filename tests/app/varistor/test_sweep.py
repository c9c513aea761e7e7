import numpy as np
import pytest

from app.varistor.sweep import SweepFit, fit_sweep, two_point_alpha


def curve(alpha, currents, leak_ohms=2e8, series_ohms=0.5):
    voltage = 180 * (currents / 1e-3) ** (1 / alpha)
    return voltage + series_ohms * currents, currents + voltage / leak_ohms


@pytest.mark.parametrize("alpha", [8, 20, 45, 90])
@pytest.mark.parametrize("points", [8, 25, 400])
def test_ohmic_and_upturn_regions_do_not_bias_the_fit(alpha, points):
    fit = fit_sweep(*curve(alpha, np.logspace(-10, 2, points)))
    assert fit.alpha == pytest.approx(alpha, rel=0.03)
    assert fit.u_1ma_v == pytest.approx(180, rel=0.002)
    assert fit.constant_c == pytest.approx(180 * 1000 ** (1 / alpha), rel=0.02)


def test_a_sweep_agrees_with_two_points():
    voltage, current = curve(40, np.array([1e-4, 3e-4, 1e-3]), np.inf, 0)
    assert fit_sweep(voltage, current).alpha == pytest.approx(two_point_alpha(voltage[2], voltage[0]))
    assert two_point_alpha(voltage[2], voltage[0]) == pytest.approx(40)


def test_polarity_and_order_do_not_matter():
    voltage, current = curve(35, np.logspace(-7, -1, 30))
    order = np.random.default_rng(0).permutation(30)
    expected = fit_sweep(voltage, current).alpha
    assert fit_sweep(-voltage[order], -current[order]).alpha == pytest.approx(expected)
    assert fit_sweep([*-voltage, 0, *(1.03 * voltage)], [*-current, 0, *current]).alpha == pytest.approx(expected)


def test_noise_and_a_glitch_move_the_fit_little():
    errors = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        voltage, current = curve(40, np.logspace(-7, 0, 60))
        voltage = voltage * (1 + rng.normal(0, 0.001, 60))
        voltage[30] *= 0.9
        errors.append(fit_sweep(voltage, current * (1 + rng.normal(0, 0.01, 60))).alpha / 40 - 1)
    assert abs(np.mean(errors)) < 0.01
    assert np.abs(errors).max() < 0.06


@pytest.mark.parametrize(
    ("voltage", "current", "state"),
    [
        ([10, 20, 40, 80], [0.01, 0.02, 0.04, 0.08], "shorted"),
        ([0, 0, 0], [1e-4, 1e-3, 1e-2], "shorted"),
        ([20, 100, 200], [1e-4, 5e-4, 1e-3], "shorted"),
        ([50, 100, 200, 400], [0, 0, 0, 0], "not_conducting"),
        ([50, 100, 200, 400], [1e-8, 2e-8, 4e-8, 8e-8], "not_conducting"),
        ([180, 180, 180], [1e-4, 1e-3, 1e-2], "out_of_range"),
    ],
)
def test_a_destroyed_module_is_evidence(voltage, current, state):
    assert fit_sweep(voltage, current).state == state


def test_points_at_the_instruments_limit_are_left_out():
    voltage = np.linspace(0, 258, 130)
    assert fit_sweep(voltage, np.minimum(1e-3 * (voltage / 180) ** 40, 1e-3)).alpha == pytest.approx(40)
    current = np.logspace(-5, -2, 13)
    assert fit_sweep(np.minimum(180 * (current / 1e-3) ** (1 / 40), 175), current).alpha == pytest.approx(40)


def test_u_1ma_is_not_guessed_from_afar():
    assert fit_sweep([170, 175, 180], [0.1, 0.32, 1]).u_1ma_v is None


def both_polarities(positive, negative):
    """Each is (alpha, U_1mA)."""
    current = np.logspace(-6, -2, 17)
    (up, down) = (volts * (current / 1e-3) ** (1 / alpha) for alpha, volts in (positive, negative))
    return [*up, *-down], [*current, *-current]


def test_each_polarity_keeps_its_voltage_and_the_lower_alpha_counts():
    fit = fit_sweep(*both_polarities((50, 632), (18, 546)))
    assert (fit.alpha, fit.better_alpha, fit.u_1ma_v, fit.u_1ma_negative_v) == pytest.approx((18, 50, 632, 546))
    assert fit_sweep(*both_polarities((50, 620), (48, 620))).better_alpha is None
    assert fit_sweep(*both_polarities((50, 620), (1, 200))).state == "shorted"


def test_a_polarity_that_was_not_swept_to_the_knee_is_left_out():
    voltage, current = curve(40, np.logspace(-7, -2, 20))
    fit = fit_sweep([-30, -20, -10, *voltage], [-1.5e-7, -1e-7, -5e-8, *current])
    assert (fit.state, fit.alpha, fit.u_1ma_negative_v) == ("varistor", pytest.approx(40, rel=0.02), None)


@pytest.mark.parametrize("scale", [1e3, 1e6])
@pytest.mark.parametrize("leak_ohms", [2e7, 2e8, np.inf])
@pytest.mark.parametrize("decades", [(-7, -2), (-6, -3), (-5, -2), (-4, -3)])
def test_currents_in_a_smaller_unit_give_no_values(scale, leak_ohms, decades):
    voltage, current = curve(40, np.logspace(*decades, 20), leak_ohms)
    assert fit_sweep(voltage, scale * current) == SweepFit("wrong_unit")


def test_a_pulsed_curve_that_goes_on_to_amperes_is_still_fitted():
    assert fit_sweep(*curve(40, np.logspace(-4, 2, 25))).alpha == pytest.approx(40, rel=0.03)


@pytest.mark.parametrize("farads", [1e-9, 3e-9, 8e-9])
@pytest.mark.parametrize("peak_v", [480, 620, 650])
def test_an_ac_curve_of_a_sound_disc_gives_no_values(farads, peak_v):
    phase, admittance = np.linspace(0, 2 * np.pi, 200), 2 * np.pi * 50 * farads
    voltage = peak_v * np.sin(phase)
    current = admittance * peak_v * np.cos(phase) + 1e-3 * np.sign(voltage) * np.abs(voltage / 620) ** 40
    assert fit_sweep(voltage, current) == SweepFit("capacitive")
    rms = np.linspace(20, peak_v / np.sqrt(2), 15)
    assert fit_sweep(rms, np.hypot(admittance * rms, 3e-4 * (rms / 438) ** 40)) == SweepFit("capacitive")


def test_the_fitted_stretch_lies_on_the_curve_around_the_test_currents():
    voltage, current = curve(40, np.logspace(-10, 2, 49))
    (stretch,) = fit_sweep(voltage, current).stretches
    assert 1e-6 < stretch.current_a[0] <= 1.01e-4 and 0.99e-3 <= stretch.current_a[1] < 0.1
    assert stretch.voltage_v == pytest.approx(np.interp(stretch.current_a, current, voltage), rel=0.005)
    stretches = fit_sweep(*both_polarities((50, 632), (18, 546))).stretches
    assert [each.alpha for each in stretches] == pytest.approx([50, 18], rel=0.03)

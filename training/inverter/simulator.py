"""A bridge at a fixed frequency, into a passive load, a back EMF or a filter: many runs at once, at switching level.

Per unit: the DC link is 1, time is in periods of the fundamental, and the load's impedance at the fundamental is 1.
"""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from training.inverter.bridge import SLICES, Bridge, Runs, duty_of, runs_of, step_response

STEPS = 1536  # per period
_OMEGA = 2 * np.pi


@dataclass(frozen=True)
class Drives:
    """The bridges' modulation, load and control. Each field has one value per run."""

    modulation_index: Array
    space_vector_pwm: Array
    carrier_ratio: Array
    dead_time: Array  # as a share of the carrier period
    load_angle: Array  # of the load's impedance
    back_emf: Array  # complex, relative to the commanded voltage
    induction: Array  # the EMF follows the rotor flux, and is not fixed by magnets
    bandwidth: Array  # of the controller, in fundamentals; 0 is open loop
    step_at: Array
    step_gain: Array  # of the voltage or current command from `step_at` on
    filter_reactance: Array | None = None
    filter_susceptance: Array | None = None


def ideal_drives(count: int, load_angle: float = 0.0) -> Drives:
    """Make drives with sine PWM at full modulation into a passive load. `load_angle` is in radians."""
    zero = np.zeros(count)
    return Drives(zero + 1, zero > 0, zero + 45, zero, zero + load_angle, zero + 0j, zero > 0, zero, zero, zero + 1)


def random_drives(rng: np.random.Generator, count: int, output_filter: bool) -> Drives:
    """Draw drives with random modulation, load and control, all with an LC output filter or all without."""

    def uniform(low: float, high: float) -> Array:
        return rng.uniform(low, high, count)

    def sometimes(share: float) -> Array:
        return rng.random(count) < share

    motor = sometimes(0.15 if output_filter else 0.6)
    space_vector = sometimes(0.5)
    index = np.where(sometimes(0.85), uniform(0.35, 1.0) * (1 + 0.12 * space_vector), uniform(0.15, 1.3))
    angle = np.where(motor, uniform(25, 87), np.where(sometimes(0.85), uniform(-8, 62).clip(0), uniform(55, 85)))
    # Half the motors are set by their operating point, braking included, and half by their EMF.
    current_lag = np.where(sometimes(0.85), uniform(0, 65), uniform(115, 170))
    by_current = 1 - uniform(0.12, 0.6) * np.exp(1j * np.radians(np.maximum(angle, 60) - current_lag))
    by_emf = uniform(0.25, 0.92) * np.exp(-1j * np.radians(uniform(2, 30)))
    by_operating_point = sometimes(0.5)
    carrier_ratio = np.exp(uniform(np.log(12 + 18 * output_filter), np.log(300)))
    controlled = sometimes(0.35) & (motor != output_filter)
    return Drives(
        modulation_index=index,
        space_vector_pwm=space_vector,
        carrier_ratio=carrier_ratio,
        dead_time=uniform(0, 0.16) ** 2,
        load_angle=np.radians(np.where(motor & by_operating_point, np.maximum(angle, 60), angle)),
        back_emf=motor * np.where(by_operating_point, by_current, by_emf),
        induction=motor & sometimes(0.4),
        bandwidth=controlled
        * (uniform(0.03, 0.4) if output_filter else np.minimum(np.exp(uniform(0, 3)), carrier_ratio / 10)),
        step_at=np.full(count, np.inf),
        step_gain=np.ones(count),
        filter_reactance=np.exp(uniform(np.log(0.015), np.log(0.25))) if output_filter else None,
        filter_susceptance=np.exp(uniform(np.log(0.015), np.log(0.35))) if output_filter else None,
    )


def simulate(
    drives: Drives, labels: list[str], periods: float, settle: float = 2.0, fault_at: float = -np.inf
) -> Array:
    """Simulate a run for each label, giving shape (runs, 6, steps) with rows u_ab, u_bc, u_ca, i_a, i_b, i_c.

    A run starts in healthy steady state, `settle` periods before time 0, and is recorded from time 0. Phase a's command
    is a sine that starts at time 0. The switches named in the label open at `fault_at`.
    """
    return simulate_runs(drives, labels, periods, settle, np.full(len(labels), fault_at)).channels


def simulate_runs(drives: Drives, labels: list[str], periods: float, settle: float, fault_at: Array) -> Runs:
    """Simulate as `simulate` does, with a time of failure for each run, and also return the fault's effect."""
    single = np.float32
    step = 1 / STEPS
    command = (-0.5j * drives.modulation_index * np.exp(-1j * _OMEGA * settle)).astype(np.complex64)
    load = _Load(drives, command)
    target = load.current.copy()
    output = _Filter(drives, command, load) if drives.filter_reactance is not None else None
    branch = output or load
    # A drive controls its current, and a supply the voltage behind its filter.
    gain = (drives.bandwidth * np.maximum(np.sin(drives.load_angle), 0.2) * (output is None)).astype(single)
    integral_gain = (drives.bandwidth * (1 if output else np.cos(drives.load_angle)) * _OMEGA * step).astype(single)
    integral, controlled = np.zeros_like(command), drives.bandwidth > 0
    bridge, never = Bridge(labels, drives.carrier_ratio * step, drives.dead_time), np.zeros(len(labels), bool)

    skipped, losses = round(settle * STEPS), []
    voltages = np.empty((round(periods * STEPS), len(labels)), np.complex64)
    currents = np.empty_like(voltages)
    for tick in range(-skipped, len(voltages)):
        rotation = np.complex64(np.exp(1j * _OMEGA * (tick + skipped + 0.5) * step))
        level = np.where(tick * step >= drives.step_at, drives.step_gain, 1).astype(single)
        error = command - output.terminal_voltage / rotation if output else target * level - load.current / rotation
        integral += integral_gain * error
        integral *= 1 / np.maximum(1, np.abs(integral) / single(0.3))
        reference = (np.where(controlled, command, command * level) + gain * error + integral) * rotation
        duty = duty_of(reference, drives.space_vector_pwm, never)
        voltage = bridge.voltage(duty, branch.voltage_for_no_current(), tick * step >= fault_at)
        branch.advance(voltage)
        if tick >= 0:
            voltages[tick] = output.terminal_voltage if output else voltage
            currents[tick] = np.where(output.senses_bridge, output.current, load.current) if output else load.current
        if (tick + 1) % (STEPS // SLICES) == 0:
            losses.append(bridge.take_loss())
    return runs_of(voltages, currents, losses, STEPS)


class _Load:
    """Resistance, inductance and back EMF in star."""

    def __init__(self, drives: Drives, voltage: Array) -> None:
        resistance = np.cos(drives.load_angle)
        self.keep, self.drive = step_response(resistance, np.sin(drives.load_angle), _OMEGA / STEPS)
        emf = drives.back_emf * voltage
        current = (voltage - emf) * np.exp(-1j * drives.load_angle)
        # An induction machine's rotor adds e' = pole * (e + r i); choose the pole that keeps the steady state.
        coupling = 0.5 * resistance * current / np.where(emf == 0, 1, emf)
        pole = 1j * _OMEGA / (1 + coupling)
        induction = drives.induction & (pole.real < 0) & (np.abs(coupling) < 0.3)
        pole = np.where(induction, pole, 1j * _OMEGA)
        self.spin = np.exp(pole / STEPS).astype(np.complex64)
        self.feedback = ((self.spin - 1) * 0.5 * resistance * induction).astype(np.complex64)
        self.emf, self.current = emf.astype(np.complex64), current.astype(np.complex64)

    def voltage_for_no_current(self) -> Array:
        voltage: Array = self.emf - self.keep / self.drive * self.current
        return voltage

    def advance(self, voltage: Array) -> None:
        self.current = self.keep * self.current + self.drive * (voltage - self.emf)
        self.emf = self.spin * self.emf + self.feedback * self.current


class _Filter:
    """A damped LC filter between the bridge and the load."""

    def __init__(self, drives: Drives, voltage: Array, load: _Load) -> None:
        reactance, susceptance = drives.filter_reactance, drives.filter_susceptance
        assert reactance is not None and susceptance is not None
        order = np.arange(len(voltage))
        self.damping = (np.sqrt(reactance / susceptance) * (0.01 + 0.06 * (order % 7))).clip(max=0.4).astype(np.float32)
        self.senses_bridge = order % 2 == 0
        self.keep, self.drive = step_response(0.02 + 0 * reactance, reactance, _OMEGA / STEPS)
        self.charge = (_OMEGA / STEPS / susceptance).astype(np.float32)
        self.load = load
        self.capacitor_voltage = self.terminal_voltage = voltage
        self.current = (load.current + 1j * susceptance * voltage).astype(np.complex64)

    def voltage_for_no_current(self) -> Array:
        voltage: Array = self.terminal_voltage - self.keep / self.drive * self.current
        return voltage

    def advance(self, voltage: Array) -> None:
        self.current = self.keep * self.current + self.drive * (voltage - self.terminal_voltage)
        self.load.advance(self.terminal_voltage)
        self.capacitor_voltage = self.capacitor_voltage + self.charge * (self.current - self.load.current)
        self.terminal_voltage = self.capacitor_voltage + self.damping * (self.current - self.load.current)

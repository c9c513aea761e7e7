"""A bridge at a fixed frequency, into a passive load, a back EMF, the grid or a filter: many runs at once.

Per unit: the DC link is 1, time is in periods of the fundamental, and the load's impedance at the fundamental is 1.
"""

from dataclasses import dataclass, replace

import numpy as np

from app.arrays import Array
from app.inverter.topologies import TWO_LEVEL, Topology
from training.inverter.bridge import SLICES, Fault, Runs, duty_of, runs_of, step_response
from training.inverter.draws import Draw
from training.inverter.three_level_bridge import SplitLinks, ideal_links, new_bridge, random_links

STEPS = 1536  # per period
_OMEGA = 2 * np.pi
GRID_ORDERS = np.array([-1, -5, 7, -11, 13])  # of the space vector: unbalance, and the harmonics of rectifiers
_GRID_SPIN = np.exp(1j * _OMEGA / STEPS * GRID_ORDERS[:, None]).astype(np.complex64)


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
    links: SplitLinks
    grid_distortion: Array | None = None  # complex, by GRID_ORDERS and run, relative to the EMF
    filter_reactance: Array | None = None
    filter_susceptance: Array | None = None


def ideal_drives(count: int, load_angle: float = 0.0) -> Drives:
    """Make drives with sine PWM at full modulation into a passive load. `load_angle` is in radians."""
    zero = np.zeros(count)
    links = ideal_links(count)
    return Drives(
        zero + 1, zero > 0, zero + 45, zero, zero + load_angle, zero + 0j, zero > 0, zero, zero, zero + 1, links
    )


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
        links=random_links(Draw(rng, count)),
        filter_reactance=np.exp(uniform(np.log(0.015), np.log(0.25))) if output_filter else None,
        filter_susceptance=np.exp(uniform(np.log(0.015), np.log(0.35))) if output_filter else None,
    )


def grid_converters(rng: np.random.Generator, count: int) -> Drives:
    """Draw converters that control their current into a distorted grid: feeding it, rectifying, or at any angle."""
    draw = Draw(rng, count)
    space_vector, angle = draw.sometimes(0.7), np.radians(draw.between(70, 89))
    lag = np.pi * np.where(draw.sometimes(0.75), draw.sometimes(0.5) + draw.between(-0.12, 0.12), draw.between(-1, 1))
    drop = draw.log_uniform(0.03, 0.35)  # across the choke, as a share of the voltage
    carrier_ratio = draw.log_uniform(20, 300)
    sizes = np.array([0.03, 0.05, 0.035, 0.02, 0.015])[:, None] * rng.random((len(GRID_ORDERS), count)) ** 2
    return replace(
        random_drives(rng, count, output_filter=False),
        modulation_index=draw.between(0.6, 0.95) * (1 + 0.15 * space_vector),
        space_vector_pwm=space_vector,
        carrier_ratio=carrier_ratio,
        load_angle=angle,
        back_emf=1 - drop * np.exp(1j * (angle - lag)),
        induction=np.zeros(count, bool),
        bandwidth=np.minimum(draw.log_uniform(3, 25), carrier_ratio / 8),
        grid_distortion=(sizes * np.exp(2j * np.pi * rng.random(sizes.shape))).astype(np.complex64),
    )


def simulate(
    drives: Drives,
    labels: list[str],
    periods: float,
    settle: float = 2.0,
    fault_at: float = -np.inf,
    topology: Topology = TWO_LEVEL,
) -> Array:
    """Simulate a run for each label, giving shape (runs, 6, steps) with rows u_ab, u_bc, u_ca, i_a, i_b, i_c.

    A run starts in healthy steady state, `settle` periods before time 0, and is recorded from time 0. Phase a's command
    is a sine that starts at time 0. A label is one of the topology's classes, whose parts open at `fault_at`, or a
    short such as `T1 shorted`.
    """
    known = dict(zip(topology.classes, topology.open_parts, strict=False))
    faults: list[Fault] = [known.get(label, {label}) for label in labels]
    return simulate_runs(drives, topology, faults, periods, settle, np.full(len(labels), fault_at)).channels


def simulate_runs(
    drives: Drives, topology: Topology, faults: list[Fault], periods: float, settle: float, fault_at: Array
) -> Runs:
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
    bridge = new_bridge(topology, faults, drives.carrier_ratio * step, drives.dead_time, drives.links, STEPS)
    never = np.zeros(len(faults), bool)

    skipped, losses = round(settle * STEPS), []
    voltages = np.empty((round(periods * STEPS), len(faults)), np.complex64)
    currents = np.empty_like(voltages)
    for tick in range(-skipped, len(voltages)):
        rotation = np.complex64(np.exp(1j * _OMEGA * (tick + skipped + 0.5) * step))
        level = np.where(tick * step >= drives.step_at, drives.step_gain, 1).astype(single)
        error = command - output.terminal_voltage / rotation if output else target * level - load.current / rotation
        integral += integral_gain * error
        integral *= 1 / np.maximum(1, np.abs(integral) / single(0.3))
        reference = (np.where(controlled, command, command * level) + gain * error + integral) * rotation
        duty = duty_of(reference, drives.space_vector_pwm, never)
        voltage = bridge.voltage(duty, branch.voltage_for_no_current(), branch.current, tick * step >= fault_at)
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
        self.distortion = None if drives.grid_distortion is None else drives.grid_distortion * self.emf

    def source(self) -> Array:
        """Return the EMF with the grid's distortion."""
        return self.emf if self.distortion is None else self.emf + self.distortion.sum(axis=0)

    def voltage_for_no_current(self) -> Array:
        voltage: Array = self.source() - self.keep / self.drive * self.current
        return voltage

    def advance(self, voltage: Array) -> None:
        self.current = self.keep * self.current + self.drive * (voltage - self.source())
        self.emf = self.spin * self.emf + self.feedback * self.current
        if self.distortion is not None:
            self.distortion *= _GRID_SPIN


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

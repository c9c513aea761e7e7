"""A switching-level three-phase bridge with antiparallel diodes, many runs at once.

Per unit: the DC link is 1, time is in periods of the fundamental, and the load's impedance at the fundamental is 1.
"""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.inverter.capture import CLARKE

STEPS = 1536  # per period
_OMEGA = 2 * np.pi
_AXES = np.exp(-2j * np.pi / 3 * np.arange(3)).astype(np.complex64)[:, None]


@dataclass(frozen=True)
class Drives:
    """Each field has one value per run."""

    modulation_index: Array
    space_vector_pwm: Array
    carrier_ratio: Array
    dead_time: Array  # as a share of the carrier period
    load_angle: Array  # of the load's impedance
    back_emf: Array  # complex, relative to the commanded voltage
    induction: Array  # the EMF follows the rotor flux, and is not fixed by magnets
    current_bandwidth: Array  # of the current controller, in fundamentals; 0 is open loop
    step_at: Array
    step_gain: Array  # of the voltage or current command from `step_at` on
    filter_reactance: Array | None = None
    filter_susceptance: Array | None = None


def ideal_drives(count: int, load_angle: float = 0.0) -> Drives:
    """Sine PWM at full modulation into a passive load."""
    zero = np.zeros(count)
    return Drives(zero + 1, zero > 0, zero + 45, zero, zero + load_angle, zero + 0j, zero > 0, zero, zero, zero + 1)


def random_drives(rng: np.random.Generator, count: int, output_filter: bool) -> Drives:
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
    controlled = motor & sometimes(0.35) & (not output_filter)
    return Drives(
        modulation_index=index,
        space_vector_pwm=space_vector,
        carrier_ratio=carrier_ratio,
        dead_time=uniform(0, 0.16) ** 2,
        load_angle=np.radians(np.where(motor & by_operating_point, np.maximum(angle, 60), angle)),
        back_emf=motor * np.where(by_operating_point, by_current, by_emf),
        induction=motor & sometimes(0.4),
        current_bandwidth=controlled * np.minimum(np.exp(uniform(0, 3)), carrier_ratio / 10),
        step_at=np.full(count, np.inf),
        step_gain=np.ones(count),
        filter_reactance=np.exp(uniform(np.log(0.015), np.log(0.25))) if output_filter else None,
        filter_susceptance=np.exp(uniform(np.log(0.015), np.log(0.35))) if output_filter else None,
    )


def switch_mask(labels: list[str]) -> Array:
    """Open switches by (side, phase, run); side 0 is the upper."""
    return np.array(
        [[[f"T{2 * phase + side + 1}" in label for label in labels] for phase in range(3)] for side in (0, 1)]
    )


def simulate(
    drives: Drives, labels: list[str], periods: float, settle: float = 2.0, fault_at: float = -np.inf
) -> Array:
    """Rows u_ab, u_bc, u_ca, i_a, i_b, i_c of each run, from `settle` periods after a start in healthy steady state.

    The switches named in each label open at `fault_at`. Phase a's command is a sine that starts at time 0.
    """
    single = np.float32
    step = 1 / STEPS
    is_open = switch_mask(labels)
    command = (-0.5j * drives.modulation_index * np.exp(-1j * _OMEGA * settle)).astype(np.complex64)
    load = _Load(drives, command)
    target = load.current.copy()
    output = _Filter(drives, command, load) if drives.filter_reactance is not None else None
    branch = output or load
    gain = (drives.current_bandwidth * np.maximum(np.sin(drives.load_angle), 0.2)).astype(single)
    integral_gain = (drives.current_bandwidth * np.cos(drives.load_angle) * _OMEGA * step).astype(single)
    integral = np.zeros_like(command)
    controlled = drives.current_bandwidth > 0
    zero_sequence = (0.5 * drives.space_vector_pwm).astype(single)
    carrier_step, dead_time = (drives.carrier_ratio * step).astype(single), drives.dead_time.astype(single)
    carrier = np.zeros(len(labels), single)

    skipped = round(settle * STEPS)
    voltages = np.empty((round(periods * STEPS), len(labels)), np.complex64)
    currents = np.empty_like(voltages)
    for tick in range(-skipped, len(voltages)):
        rotation = np.complex64(np.exp(1j * _OMEGA * (tick + skipped + 0.5) * step))
        level = np.where(tick * step >= drives.step_at, drives.step_gain, 1).astype(single)
        error = target * level - load.current / rotation
        integral += integral_gain * error
        integral /= np.maximum(1, np.abs(integral) / single(0.3))
        reference = _phases((np.where(controlled, command, command * level) + gain * error + integral) * rotation)
        duty = 0.5 + reference - zero_sequence * (reference.max(axis=0) + reference.min(axis=0))
        # A leg's mean voltage over the step is `low` if its current flows out, and `high` if it flows in.
        low = _time_on(duty - dead_time, carrier, carrier_step)
        high = _time_on(duty + dead_time, carrier, carrier_step)
        carrier = (carrier + carrier_step) % 1
        if tick * step >= fault_at:
            low[is_open[0]], high[is_open[1]] = 0, 1
        voltage = _bridge_voltage(low, high, _phases(branch.voltage_for_no_current()))
        branch.advance(voltage)
        if tick >= 0:
            voltages[tick] = output.terminal_voltage if output else voltage
            currents[tick] = np.where(output.senses_bridge, output.current, load.current) if output else load.current
    line = voltages.T * np.complex64(1 - np.exp(-2j * np.pi / 3))
    return np.stack([(vector * axis).real for vector in (line, currents.T) for axis in _AXES[:, 0]], axis=1)


def _phases(vector: Array) -> Array:
    phases: Array = np.ascontiguousarray((vector * _AXES).real)
    return phases


def _time_on(duty: Array, carrier: Array, carrier_step: Array) -> Array:
    """The share of this step that a centred pulse covers."""
    duty = duty.clip(0, 1)
    start = carrier - (1 - duty) / 2
    end = start + carrier_step
    covered = np.minimum(np.maximum(end, 0), duty) - np.minimum(np.maximum(start, 0), duty)
    share: Array = (covered + np.minimum(np.maximum(end - 1, 0), duty)) / carrier_step
    return share


def _bridge_voltage(low: Array, high: Array, floating: Array) -> Array:
    """Solve the diodes: a leg floats where its current stays zero, unless that lies outside [low, high]."""
    lowest, highest = low - floating, high - floating
    two_legs = (lowest.max(axis=0) + highest.min(axis=0)) / 2
    star = np.minimum(np.maximum(two_legs, lowest), highest).mean(axis=0)
    legs = np.minimum(np.maximum(star + floating, low), high)
    voltage: Array = CLARKE.astype(np.complex64) @ legs
    return voltage


def _step_response(resistance: Array, reactance: Array) -> tuple[Array, Array]:
    """(keep, drive) such that one step takes an RL branch's current to keep * i + drive * u."""
    keep = np.exp(-resistance * _OMEGA / STEPS / np.maximum(reactance, 1e-9))
    return keep.astype(np.float32), ((1 - keep) / resistance).astype(np.float32)


class _Load:
    """Resistance, inductance and back EMF in star."""

    def __init__(self, drives: Drives, voltage: Array) -> None:
        resistance = np.cos(drives.load_angle)
        self.keep, self.drive = _step_response(resistance, np.sin(drives.load_angle))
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
        self.keep, self.drive = _step_response(0.02 + 0 * reactance, reactance)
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

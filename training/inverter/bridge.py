"""A bridge with antiparallel diodes, for many runs at once. Voltages are in units of the DC link's."""

from abc import ABC, abstractmethod
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.inverter.capture import CLARKE
from app.inverter.topologies import TWO_LEVEL, Topology

Fault = Set[str]
LegVoltages = tuple[Array, Array]  # by leg and run: if the current flows out, and if it flows in

# The parts of a period over which a fault's effect is summed.
SLICES = 16
_AXES = np.exp(-2j * np.pi / 3 * np.arange(3)).astype(np.complex64)[:, None]
_CLARKE = CLARKE.astype(np.complex64)


class Runs(NamedTuple):
    """The waveforms of simulated runs, and when a fault changed them."""

    channels: Array  # by run, channel (u_ab, u_bc, u_ca, i_a, i_b, i_c) and step
    steps: int  # in a period
    effect: Array  # by run and slice of a period: what the fault did to the voltage, as a share of its size


def phases_of(vector: Array) -> Array:
    """Convert a space vector for each run into its three phases, shape (3, runs)."""
    phases: Array = np.ascontiguousarray((vector * _AXES).real)
    return phases


def runs_of(voltages: Array, currents: Array, losses: list[Array], steps: int) -> Runs:
    """Build `Runs` from space vectors of shape (steps, runs), and each slice's `Bridge.take_loss`."""
    rows = np.empty((voltages.shape[1], 6, len(voltages)), np.float32)
    for first, vector in ((0, voltages.T * np.complex64(1 - np.exp(-2j * np.pi / 3))), (3, currents.T.copy())):
        for phase, axis in enumerate(_AXES[:, 0]):
            rows[:, first + phase] = (vector * axis).real
    usual = np.abs(voltages[::7]).mean(axis=0) * steps / SLICES + 1e-9
    return Runs(rows, steps, (np.array(losses[-len(voltages) * SLICES // steps :]) / usual).T)


def duty_of(reference: Array, space_vector: Array, discontinuous: Array) -> Array:
    """Compute each leg's duty cycle, shape (3, runs), for the reference voltage's space vector.

    This is sine PWM, except in the runs marked `space_vector`, which centre their pulses, and in those marked
    `discontinuous`, which hold the leg that is furthest out on its rail. Duties are not yet clipped to 0-1.
    """
    phases = phases_of(reference)
    top, bottom = phases.max(axis=0), phases.min(axis=0)
    to_rail = np.where(top + bottom > 0, 0.5 - top, -0.5 - bottom)
    is_held = discontinuous & (top - bottom < 1)
    duty: Array = 0.5 + phases + np.where(is_held, to_rail, (top + bottom) * space_vector * np.float32(-0.5))
    return duty


class Bridge(ABC):
    """One bridge for each run. A fault is a set of parts that open, or one that shorts, written as `T1 shorted`.

    `carrier_step` (one time step) and `dead_time` are shares of the carrier's period.
    """

    def __init__(self, topology: Topology, faults: list[Fault], carrier_step: Array, dead_time: Array) -> None:
        self._topology, self._faults = topology, faults
        self._step, self._dead_time = carrier_step.astype(np.float32), dead_time.astype(np.float32)
        self.carrier = np.zeros(len(faults), np.float32)
        self._lost = np.zeros(len(faults), np.complex64)
        self._shorted = self._has(0, " shorted"), self._has(-1, " shorted")
        self._has_short = np.any(self._shorted)

    def voltage(self, duty: Array, floating: Array, current: Array, has_failed: Array) -> Array:
        """Advance one step, and return the space vector of the mean output voltage over it.

        `floating` is the voltage at which the load's `current` would be zero by the step's end. The fault acts in the
        runs where `has_failed` is true.
        """
        sound, (low, high) = self._leg_voltages(duty, current, has_failed)
        self.carrier += self._step
        self.carrier -= self.carrier >= 1
        if self._has_short:
            to_top, to_bottom = (each & has_failed for each in self._shorted)
            low, high = (np.maximum(each, to_top) * ~to_bottom for each in (low, high))
        floating = phases_of(floating)
        voltage = _through_diodes(low, high, floating)
        self._lost += voltage - _through_diodes(*sound, floating)
        return voltage

    def take_loss(self) -> Array:
        """Return how far the voltage was from a sound bridge's, summed since the last call, and start a new sum."""
        lost, self._lost = np.abs(self._lost), 0 * self._lost
        return lost

    @abstractmethod
    def _leg_voltages(self, duty: Array, current: Array, has_failed: Array) -> tuple[LegVoltages, LegVoltages]:
        """Compute the legs' mean voltages over this step: of a sound bridge, and with the open parts."""

    def _has(self, place: int, suffix: str = "") -> Array:
        """Mark, by leg and run, the faults that name the part at this place in a leg."""
        return np.array([[leg[place] + suffix in fault for fault in self._faults] for leg in self._topology.legs])

    def _times_on(self, duty: Array, carrier: Array) -> tuple[Array, Array]:
        """Compute the share of this step that a centred pulse covers, shortened and lengthened by the dead time."""
        dead_time = self._dead_time * ((duty > 1e-3) & (duty < 0.999))
        return self._time_on(duty - dead_time, carrier), self._time_on(duty + dead_time, carrier)

    def _time_on(self, duty: Array, carrier: Array) -> Array:
        duty = np.minimum(np.maximum(duty, 0), 1)
        start = carrier - (1 - duty) / 2
        end = start + self._step
        covered = np.minimum(np.maximum(end, 0), duty) - np.minimum(np.maximum(start, 0), duty)
        share: Array = (covered + np.minimum(np.maximum(end - 1, 0), duty)) / self._step
        return share


class TwoLevelBridge(Bridge):
    """Each leg is at one rail or the other."""

    def __init__(self, faults: list[Fault], carrier_step: Array, dead_time: Array) -> None:
        super().__init__(TWO_LEVEL, faults, carrier_step, dead_time)
        self._upper_open, self._lower_open = self._has(0), self._has(1)

    def _leg_voltages(self, duty: Array, current: Array, has_failed: Array) -> tuple[LegVoltages, LegVoltages]:
        low, high = self._times_on(duty, self.carrier)
        return (low, high), (low * ~(self._upper_open & has_failed), np.maximum(high, self._lower_open & has_failed))


def _through_diodes(low: Array, high: Array, floating: Array) -> Array:
    """A leg floats where its current stays zero, unless that lies outside [low, high]."""
    lowest, highest = low - floating, high - floating
    two_legs = (lowest.max(axis=0) + highest.min(axis=0)) / 2
    star = np.minimum(np.maximum(two_legs, lowest), highest).sum(axis=0) / 3
    voltage: Array = _CLARKE @ np.minimum(np.maximum(star + floating, low), high)
    return voltage


def step_response(resistance: Array, inductance: Array, step: Array | float) -> tuple[Array, Array]:
    """(keep, drive) such that one step takes an RL branch's current to keep * i + drive * u."""
    keep = np.exp(-resistance.astype(float) * step / np.maximum(inductance, 1e-9))
    return keep.astype(np.float32), ((1 - keep) / resistance).astype(np.float32)

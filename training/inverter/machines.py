"""Induction and permanent-magnet machines with their loads, from a kilowatt to traction size.

Per unit of each machine's ratings, with time in radians of its rated frequency. Every field has a value for each run.
"""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from training.inverter.bridge import step_response
from training.inverter.draws import Draw


@dataclass(frozen=True)
class Machines:
    """The machines' parameters.

    Stator flux is `inductance` times the current, plus a flux that turns with the rotor and makes the torque.
    """

    has_magnets: bool
    resistance: Array
    inductance: Array  # the leakage, or that of the q axis
    flux: Array  # rated, or the magnets'
    flux_per_current: Array  # along the flux: the magnetising inductance, or L_d - L_q
    rotor_resistance: Array
    inertia: Array  # the time that rated torque takes to reach rated speed


def random_machines(draw: Draw, has_magnets: bool) -> Machines:
    """Draw a permanent-magnet or an induction machine for each run."""
    resistance, inertia = (
        draw.log_uniform(0.01, 0.13),
        np.where(draw.sometimes(0.6), draw.log_uniform(25, 250), draw.log_uniform(250, 5e3)),
    )
    if has_magnets:
        inductance = draw.log_uniform(0.15, 0.9)
        saliency = inductance * draw.between(-0.55, 0) * draw.sometimes(0.7)
        return Machines(True, resistance, inductance, draw.between(0.65, 0.97), saliency, 0 * resistance, inertia)
    leakage, magnetising = draw.log_uniform(0.1, 0.3), draw.log_uniform(1.1, 3.5)
    return Machines(
        False,
        resistance,
        leakage,
        1 / (1 + leakage / magnetising),
        magnetising,
        resistance * draw.log_uniform(0.45, 1.1),
        inertia,
    )


@dataclass(frozen=True)
class OperatingPoint:
    """A steady state, in the frame of the flux."""

    frequency: Array
    speed: Array
    flux: Array
    current: Array
    voltage: Array

    @property
    def torque(self) -> Array:
        torque: Array = self.flux * self.current.imag
        return torque


def operating_point(machines: Machines, frequency: Array, load: Array, max_voltage: Array) -> OperatingPoint:
    """Find the steady state at a stator `frequency`, with `load` as the current that makes torque.

    The voltage is u = R i + j frequency (L i + flux). While |u| exceeds `max_voltage`, the field is weakened and the
    load cut, in small steps.
    """
    along = 0 * load if machines.has_magnets else machines.flux / machines.flux_per_current
    for _ in range(60):
        flux = machines.flux * machines.has_magnets + machines.flux_per_current * along
        current = (along + 1j * load).astype(np.complex64)
        voltage = machines.resistance * current + 1j * frequency * (machines.inductance * current + flux)
        is_over = np.abs(voltage) > max_voltage
        along = np.where(is_over, along - 0.025 if machines.has_magnets else 0.98 * along, along)
        load = np.where(is_over, 0.99 * load, load)
    speed = frequency - machines.rotor_resistance * current.imag / flux
    return OperatingPoint(frequency, speed, flux, current, voltage)


class Motors:
    """The state of the running machines: current and flux as space vectors in the stator's frame, and speed.

    Each time step is a call of `turn`, and then one of `apply`.
    """

    def __init__(
        self, machines: Machines, start: OperatingPoint, at_rest: Array, unexcited: Array, step: Array
    ) -> None:
        self._machines, self._step = machines, step
        self._keep, self._drive = step_response(machines.resistance, machines.inductance, step)
        self._decay = 0 * step if machines.has_magnets else machines.rotor_resistance / machines.flux_per_current
        self.current = np.where(at_rest, start.current.real * ~unexcited, start.current).astype(np.complex64)
        self.flux: Array = np.where(unexcited, 0.01, start.flux).astype(np.complex64)
        self.speed = start.speed * ~at_rest
        self._rotor: Array = np.ones(len(step), np.complex64)
        self._emf = 0 * self.flux

    def turn(self, load_torque: Array) -> Array:
        """Move the rotor on by a step, and return the voltage at which the current would be zero after it."""
        machines, before = self._machines, self.flux
        self.speed += ((self.current * before.conj()).imag - load_torque) * self._step / machines.inertia
        half = (1j * self.speed - self._decay) * (self._step / 2)
        if machines.has_magnets:
            along = (self.current * self._rotor.conj()).real
            self._rotor *= (1 + half) / (1 - half)  # the midpoint rule, under which a phasor keeps its length
            self.flux = self._rotor * (machines.flux + machines.flux_per_current * along)
        else:
            self.flux = (before * (1 + half) + machines.rotor_resistance * self._step * self.current) / (1 - half)
        self._emf = (self.flux - before) * (1 / self._step)
        floating: Array = self._emf - self._keep / self._drive * self.current
        return floating

    def apply(self, voltage: Array) -> None:
        """Advance the current by a step under this voltage."""
        self.current = self._keep * self.current + self._drive * (voltage - self._emf)

"""Drive controllers, sampled twice in a carrier period. Each acts on the runs that are `due`, and holds the others.

Units are those of `machines`. `period` is the time between two samples, and `elapsed` the time since the last one, or 0
for a run that is not due.
"""

import numpy as np

from app.arrays import Array
from training.inverter.draws import Draw
from training.inverter.machines import Machines, Motors, OperatingPoint


def _unit(vector: Array) -> Array:
    unit: Array = vector * (1 / (np.abs(vector) + 1e-6))
    return unit


def _phasor(angle: Array) -> Array:
    phasor: Array = np.cos(angle) + 1j * np.sin(angle)
    return phasor


def _within(value: Array, low: Array | float, high: Array | float) -> Array:
    held: Array = np.minimum(np.maximum(value, low), high)
    return held


class FieldOriented:
    """Current control in the frame of the flux, with a speed loop, a current limit and field weakening.

    A sensorless drive finds the flux from the voltage that it commands, which an open switch makes untrue.
    """

    def __init__(
        self, draw: Draw, machines: Machines, start: OperatingPoint, motors: Motors, period: Array, max_voltage: Array
    ) -> None:
        self._machines, self._period, self._max_voltage = machines, period, max_voltage
        self._bandwidth = np.minimum(draw.log_uniform(0.8, 10), draw.between(0.2, 0.5) / period)
        self._gain = self._bandwidth * machines.inductance
        self._damping = self._gain * draw.between(0.3, 1) * draw.sometimes(0.6)  # an active resistance
        self._speed_bandwidth = np.minimum(
            draw.log_uniform(0.02, 0.3), np.minimum(self._bandwidth / 8, 25 / machines.inertia)
        )
        self._holds_torque = draw.sometimes(0.2)  # as in traction
        self._max_current = np.maximum(draw.between(1.1, 2), 1.1 * np.abs(start.current))
        self._is_sensorless = draw.sometimes(0.17) & (start.frequency > 0.12)
        self._correction, self._tracking = (
            draw.log_uniform(0.3, 1.5),
            np.minimum(draw.log_uniform(0.5, 4), 0.3 / period),
        )
        self._weakening, self._margin = draw.log_uniform(0.03, 0.3), draw.between(0.88, 0.97)
        self._misalignment = _phasor(draw.between(-0.1, 0.1) * ~self._is_sensorless)
        self._full_field = 0 * period if machines.has_magnets else machines.flux / machines.flux_per_current
        self._min_field = -0.85 * self._max_current if machines.has_magnets else 0.15 * self._full_field

        is_running = motors.speed != 0
        self._field, self._torque = start.current.real.copy(), start.torque * (is_running | self._holds_torque)
        self._integral = start.voltage * is_running + self._damping * motors.current
        self._stator_flux, self._flux = motors.flux + machines.inductance * motors.current, np.abs(motors.flux)
        self._frame, self._speed = _unit(motors.flux), motors.speed.copy()
        self._commanded: Array = start.voltage * is_running

    def command(self, motors: Motors, speed_wanted: Array, due: Array, elapsed: Array) -> Array:
        """Return the voltage to apply, as a space vector in the stator's frame."""
        machines = self._machines
        frame, speed = self._observe(motors, due, elapsed)
        current = motors.current * frame.conj()

        error = (speed_wanted - speed) * machines.inertia * self._speed_bandwidth * ~self._holds_torque
        torque, flux = self._torque + 2 * error, np.maximum(self._flux, 0.2)
        room = np.sqrt(np.maximum(self._max_current**2 - self._field**2, 0.01))
        across = _within(torque / flux, -room, room)
        self._torque += elapsed * self._speed_bandwidth * (error + (across * flux - torque) * ~self._holds_torque)

        lack = self._field + 1j * across - current
        wanted = self._gain * lack - self._damping * current + self._integral
        size = np.abs(wanted) + 1e-6
        voltage = wanted * np.minimum(1.1 * self._max_voltage / size, 1)
        impedance = machines.resistance + machines.rotor_resistance + self._damping + 1j * speed * machines.inductance
        self._integral += elapsed * self._bandwidth * impedance * (lack + (voltage - wanted) * (1 / self._gain))
        self._integral *= 1 / np.maximum(np.abs(self._integral) / (3 + 2 * self._damping), 1)
        spare = np.maximum(self._margin * self._max_voltage - size, -0.3) * self._weakening / machines.inductance
        self._field = _within(self._field + elapsed * spare, self._min_field, self._full_field)
        self._commanded = np.where(due, voltage * frame * _phasor(speed * self._period / 2), self._commanded)
        return self._commanded

    def _observe(self, motors: Motors, due: Array, elapsed: Array) -> tuple[Array, Array]:
        """Return the flux's direction and the speed as the controller knows them, measured or estimated."""
        machines, current = self._machines, motors.current
        self._stator_flux += elapsed * (self._commanded - machines.resistance * current)
        found = self._stator_flux - machines.inductance * current
        frame = _unit(np.where(self._is_sensorless, found, motors.flux)) * self._misalignment
        local = current * frame.conj()
        if machines.has_magnets:
            self._flux = machines.flux + machines.flux_per_current * local.real
        else:
            self._flux += elapsed * machines.rotor_resistance * (local.real - self._flux / machines.flux_per_current)
        pull = np.minimum(elapsed * self._correction * (np.abs(self._speed) + 0.1), 0.5)
        self._stator_flux += pull * (self._flux * frame - found)
        slip = machines.rotor_resistance * local.imag / np.maximum(self._flux, 0.2)
        turned = (frame * self._frame.conj()).imag * due
        self._speed += self._tracking * (turned - elapsed * (self._speed + slip))
        self._frame = np.where(due, frame, self._frame)
        return frame, np.where(self._is_sensorless, self._speed, motors.speed)


class VoltsPerHertz:
    """V/Hz control, open loop or with current feedback that damps it.

    When it asks for more voltage than the DC link gives, the modulation tends to six-step.
    """

    def __init__(
        self, draw: Draw, machines: Machines, start: OperatingPoint, motors: Motors, period: Array, max_voltage: Array
    ) -> None:
        self._machines, self._period, self._start = machines, period, start
        is_steadied = draw.sometimes(0.7) | machines.has_magnets
        self._resistance = np.minimum(draw.log_uniform(0.1, 2), 0.4 / period) * machines.inductance * is_steadied
        self._softness = draw.log_uniform(0.02, 0.25) * is_steadied * np.minimum(start.frequency + 0.1, 1)
        self._smoothing, self._boost = draw.log_uniform(0.01, 0.1), draw.between(0.5, 1) * machines.resistance
        self._flux = (start.voltage - self._boost * start.current) / (1j * start.frequency)
        is_at_limit = np.abs(start.voltage) > 0.88 * max_voltage
        self._overdrive = np.where(is_at_limit & draw.sometimes(0.5), 1 + draw.log_uniform(0.05, 30), 1).astype(
            np.float32
        )
        self._angle, self._usual, self._frequency = 0 * period, start.current.copy(), 0 * period
        self._commanded: Array = start.voltage * (motors.speed != 0)

    def command(self, motors: Motors, speed_wanted: Array, due: Array, elapsed: Array) -> Array:
        """Return the voltage to apply, as a space vector in the stator's frame."""
        self._angle += elapsed * self._frequency
        swing = motors.current * _phasor(-self._angle) - self._usual
        self._usual += elapsed * self._smoothing * swing
        wanted = speed_wanted + self._start.frequency - self._start.speed
        frequency = wanted - self._softness * (swing * self._flux.conj()).imag
        voltage = 1j * frequency * self._flux + self._boost * self._usual - self._resistance * swing
        voltage *= _phasor(self._angle + frequency * self._period / 2) * np.where(
            wanted > 0.9 * self._start.frequency, self._overdrive, 1
        )
        self._frequency = np.where(due, frequency, self._frequency)
        self._commanded = np.where(due, voltage, self._commanded)
        return self._commanded

"""Motor drives in closed loop, at switching level: steady, starting, changing speed or load, and after a fault."""

from dataclasses import replace
from typing import Literal

import numpy as np

from app.arrays import Array
from app.inverter.topologies import Topology
from training.inverter.bridge import SLICES, Fault, Runs, duty_of, runs_of
from training.inverter.controllers import FieldOriented, VoltsPerHertz
from training.inverter.draws import SINGLE, Draw
from training.inverter.machines import Motors, operating_point, random_machines
from training.inverter.three_level_bridge import new_bridge, random_links

STEPS = 512  # in a period of the frequency at which a drive is set to run
SETTLE = 4  # periods before the record
Kind = Literal["induction, field-oriented", "magnets, field-oriented", "induction, V/Hz", "magnets, V/Hz"]


def simulate_drives(
    rng: np.random.Generator,
    topology: Topology,
    kind: Kind,
    faults: list[Fault],
    fault_at: Array,
    periods: int,
    starting: Array,
) -> Runs:
    """Simulate a random drive of this kind for each fault, and record it for `periods` periods.

    `fault_at` is in periods from the record's start. The drives marked `starting` begin at rest, and speed up around
    the record's start.
    """
    draw, is_oriented = Draw(rng, len(faults)), "field-oriented" in kind
    machines = random_machines(draw, "magnets" in kind)
    frequency = np.where(
        draw.sometimes(0.85), draw.between(0.12, 1), draw.between(1, 1.4 if machines.has_magnets else 2)
    )
    frequency = np.where(draw.sometimes(0.07 * is_oriented), draw.log_uniform(0.02, 0.12), frequency)
    brisk = np.minimum(
        machines.inertia, draw.log_uniform(10, 60) / frequency**2
    )  # so that a start is over within the record
    machines = replace(machines, inertia=np.where(starting, np.maximum(brisk, 20), machines.inertia))
    load = np.where(draw.sometimes(0.25), draw.log_uniform(0.02, 0.25), draw.between(0.15, 1.1))
    load = np.where(draw.sometimes(0.25) & ~starting & (frequency > 0.15), -load, load)
    link = draw.between(1.55, 2.1)
    space_vector = draw.sometimes(0.8)
    max_voltage = link * np.where(space_vector, 3**-0.5, 0.5).astype(SINGLE)
    start = operating_point(machines, frequency, load, max_voltage * draw.between(0.88, 0.98))

    carrier_ratio = (draw.log_uniform(15, 200) / frequency).clip(15, STEPS / 2)
    pulses = rng.choice([9, 15, 21] if is_oriented else [3, 5, 7, 9, 15], len(faults))
    carrier_ratio = np.where(draw.sometimes(0.15) & (frequency > 0.4) & ~starting, pulses, carrier_ratio).astype(SINGLE)
    step = (2 * np.pi / STEPS / frequency).astype(SINGLE)
    unexcited = starting & draw.sometimes(0.5 * (not machines.has_magnets))
    motors = Motors(machines, start, starting, unexcited, step)
    control = (FieldOriented if is_oriented else VoltsPerHertz)(
        draw, machines, start, motors, np.pi / frequency / carrier_ratio, max_voltage
    )
    dead_time = draw.between(0, 0.14) ** 2 * np.minimum(2 * frequency, 1)
    bridge = new_bridge(topology, faults, carrier_ratio / STEPS, dead_time, random_links(draw), STEPS)
    discontinuous = space_vector & draw.sometimes(0.15)

    # The speed and the load may each change once, over some periods or at a stroke.
    change_at, change_over = (
        np.where(starting, draw.between(-1, 2), draw.between(-2, periods)),
        draw.log_uniform(0.05, 12),
    )
    change_over = np.maximum(
        change_over, 0 if is_oriented else machines.inertia * frequency**2 / 5 * np.where(starting, 1, 0.4)
    )
    speed_from = np.where(starting, 0, start.speed)
    speed_to = start.speed * np.where(draw.sometimes(0.2) & ~starting, draw.between(0.4, 1.4), 1)
    load_at = np.where(draw.sometimes(0.2), draw.between(-1, periods), np.inf)
    torque_after, is_fan = (
        start.torque + draw.between(-0.6, 0.6) / np.maximum(frequency, 1),
        draw.sometimes(0.4) | starting,
    )

    voltages, currents = (np.empty((periods * STEPS, len(faults)), np.complex64) for _ in range(2))
    losses, elapsed = [], 0 * step
    was_rising = np.zeros(len(faults), bool)
    for tick in range(-SETTLE * STEPS, len(voltages)):
        if tick % 8 == 0:
            time = tick / STEPS
            speed_wanted = speed_from + (speed_to - speed_from) * ((time - change_at) / change_over).clip(0, 1)
            share = np.where(is_fan, motors.speed * np.abs(motors.speed) / (start.speed**2 + 1e-4), 1)
            load_torque = np.where(time > load_at, torque_after, start.torque) * share.clip(-2, 2)
            has_failed = time >= fault_at
        is_rising = (bridge.carrier + carrier_ratio / STEPS / 2) % 1 < 0.5
        due, was_rising = is_rising != was_rising, is_rising
        reference = control.command(motors, speed_wanted, due, elapsed * due) * (1 / link)
        elapsed = elapsed * ~due + step
        duty = duty_of(reference, space_vector, discontinuous)
        voltage = bridge.voltage(duty, motors.turn(load_torque) * (1 / link), motors.current, has_failed) * link
        motors.apply(voltage)
        if tick >= 0:
            voltages[tick], currents[tick] = voltage, motors.current
        if (tick + 1) % (STEPS // SLICES) == 0:
            losses.append(bridge.take_loss() * link)
    return runs_of(voltages, currents, losses, STEPS)

"""NPC and T-type bridges, whose legs can also rest at the midpoint of a split DC link."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.inverter.topologies import NPC, TWO_LEVEL, Topology
from training.inverter.bridge import Bridge, Fault, LegVoltages, TwoLevelBridge, phases_of
from training.inverter.draws import Draw

_MAX_DRIFT = 0.25  # of the DC link; a converter trips on its capacitors' voltage before this


@dataclass(frozen=True)
class SplitLinks:
    """Each run's DC midpoint, and the carriers above and below it."""

    rest: Array  # the midpoint's voltage without current
    softness: Array  # how far a unit of current moves it in a period
    recovery: Array  # the share of its deviation that the supply or a balancer takes back in a period
    opposed: Array  # the lower carrier is in phase opposition, where most are in phase


def ideal_links(count: int) -> SplitLinks:
    """Make links of two stiff halves, with carriers in phase."""
    zero = np.zeros(count, np.float32)
    return SplitLinks(zero + 0.5, zero, zero, zero > 0)


def random_links(draw: Draw) -> SplitLinks:
    """Draw links from stiff ones to small capacitors that nothing balances."""
    return SplitLinks(
        0.5 + draw.between(-0.25, 0.25) ** 3,
        draw.log_uniform(0.02, 1.5) * draw.sometimes(0.65),
        draw.log_uniform(0.05, 10),
        draw.sometimes(0.15),
    )


class ThreeLevelBridge(Bridge):
    """A leg whose path to a level is open falls back on the next level that its diodes or other switches offer."""

    def __init__(
        self,
        topology: Topology,
        faults: list[Fault],
        carrier_step: Array,
        dead_time: Array,
        links: SplitLinks,
        steps: int,
    ) -> None:
        super().__init__(topology, faults, carrier_step, dead_time)
        outer, inner = (np.array([self._has(place), self._has(-1 - place)]) for place in (0, 1))
        # By side, leg and run. An NPC leg's inner switch lies in both paths, and its clamp diode in the midpoint's.
        self._no_rail = outer | inner if topology is NPC else outer
        self._no_midpoint = inner | np.array([self._has(2), self._has(3)]) if topology is NPC else inner
        self._links, self._period_step = links, 1 / steps
        self._midpoint = links.rest.copy()

    def _leg_voltages(self, duty: Array, current: Array, has_failed: Array) -> tuple[LegVoltages, LegVoltages]:
        lower_carrier = (self.carrier + np.float32(0.5) * self._links.opposed) % 1
        at_top, off_bottom = self._times_on(2 * duty - 1, self.carrier), self._times_on(2 * duty, lower_carrier)
        # Shares of the step, for current that flows out and for current that flows in.
        at_rail = np.array([at_top[0], 1 - off_bottom[1]])
        at_midpoint = np.array([off_bottom[0] - at_top[0], off_bottom[1] - at_top[1]])
        sound = self._mean_voltages(at_rail, at_midpoint)
        diverted = at_rail * (self._no_rail & has_failed)
        at_midpoint = (at_midpoint + diverted) * ~(self._no_midpoint & has_failed)
        faulty = self._mean_voltages(at_rail - diverted, at_midpoint)
        self._move_midpoint(phases_of(current), at_midpoint)
        return sound, faulty

    def _mean_voltages(self, at_rail: Array, at_midpoint: Array) -> LegVoltages:
        """For the rest of the step, the current takes the diodes to the far rail."""
        return at_rail[0] + at_midpoint[0] * self._midpoint, 1 - at_rail[1] - at_midpoint[1] * (1 - self._midpoint)

    def _move_midpoint(self, currents: Array, at_midpoint: Array) -> None:
        links = self._links
        drawn = (currents * np.where(currents > 0, *at_midpoint)).sum(axis=0)
        self._midpoint -= self._period_step * (links.softness * drawn + links.recovery * (self._midpoint - links.rest))
        self._midpoint = np.minimum(np.maximum(self._midpoint, 0.5 - _MAX_DRIFT), 0.5 + _MAX_DRIFT)


def new_bridge(
    topology: Topology, faults: list[Fault], carrier_step: Array, dead_time: Array, links: SplitLinks, steps: int
) -> Bridge:
    """Make the bridges of this topology. `steps` is the number of time steps in a period of the fundamental."""
    if topology is TWO_LEVEL:
        return TwoLevelBridge(faults, carrier_step, dead_time)
    return ThreeLevelBridge(topology, faults, carrier_step, dead_time, links, steps)

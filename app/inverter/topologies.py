"""The kinds of bridge, and the conditions that each can be in.

In a two-level bridge T1/T2 are the upper/lower switch of leg a, T3/T4 of b, and T5/T6 of c. Leg a of a three-level
bridge has Sa1 to Sa4, numbered from the positive rail. In an NPC leg they lie in series, and the clamp diodes Da1 and
Da2 join them to the DC midpoint. In a T-type leg Sa2 carries current out from the midpoint, and Sa3 carries it back.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np

from app.arrays import Array

BridgeName = Literal["two_level", "npc", "t_type"]
TopologyName = Literal[BridgeName, "other"]  # `other` is any converter that there is no classifier for
Side = Literal["upper", "lower"]

# Places in any topology's `classes`.
HEALTHY, FAULTS, OTHER = 0, slice(1, -1), -1


@dataclass(frozen=True)
class Condition:
    """A set of open switches. `code` is the two-level paper's: three bits of category and three of position."""

    label: str
    category: str
    code: str | None
    open_switches: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Topology:
    """A three-phase bridge.

    `legs` names each leg's parts, so that reversing a leg exchanges its sides. Those of the upper side come first, and
    carry the current that flows out to the load.
    """

    name: BridgeName
    legs: tuple[tuple[str, ...], ...]
    conditions: tuple[Condition, ...]
    clamp_diodes: tuple[str, ...] = ()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels that a diagnosis can have."""
        return tuple(condition.label for condition in self.conditions)

    @cached_property
    def classes(self) -> tuple[str, ...]:
        """What the classifier tells apart: the conditions, each open clamp diode, and `other` for anything else."""
        return (*self.labels, *self.clamp_diodes, "other")

    @cached_property
    def open_parts(self) -> tuple[frozenset[str], ...]:
        """The parts that are open in each class but `other`."""
        switches = (frozenset(condition.open_switches) for condition in self.conditions)
        return (*switches, *(frozenset([diode]) for diode in self.clamp_diodes))

    @cached_property
    def open_legs(self) -> list[int]:
        """The classes in which a whole leg is open."""
        return [k for k, condition in enumerate(self.conditions) if condition.category == "same_leg"]

    @cached_property
    def sides(self) -> list[list[int]]:
        """For each side of each leg, the classes in which one of its parts is open."""
        halves = (half for leg in self.legs for half in (leg[: len(leg) // 2], leg[len(leg) // 2 :]))
        return [[self.classes.index(part) for part in half] for half in halves]

    def place(self, part: str) -> tuple[str, Side]:
        """Return the leg (`a`, `b` or `c`) and the side of a switch or clamp diode."""
        name, leg = next(each for each in zip("abc", self.legs, strict=True) if part in each[1])
        return name, "upper" if 2 * leg.index(part) < len(leg) else "lower"

    @cache  # noqa: B019 (the three topologies live as long as the process)
    def relabelling(self, phases: tuple[int, int, int], swap_sides: bool = False) -> Array:
        """Compute the class that each class becomes when phase k is renamed `phases[k]`, as indices into `classes`.

        `swap_sides` also exchanges upper and lower. For example, (0, 2, 1) swaps b and c, so T3 becomes T5.
        """
        moved = {
            old: new
            for leg, phase in zip(self.legs, phases, strict=True)
            for old, new in zip(leg, self.legs[phase][:: -1 if swap_sides else 1], strict=True)
        }
        places = [self.open_parts.index({moved[part] for part in parts}) for parts in self.open_parts]
        return np.array([*places, len(places)])

    def shifted_back(self, steps: int, swap_sides: bool = False) -> Array:
        """Compute the relabelling that shifts the phases round so that phase number `steps` becomes a."""
        return self.relabelling((-steps % 3, (1 - steps) % 3, (2 - steps) % 3), swap_sides)

    @property
    def swap_b_c(self) -> Array:
        """The relabelling for the other direction of rotation."""
        return self.relabelling((0, 2, 1))

    @property
    def lone_twin(self) -> Array:
        """For each class, the one that gives the same u_ab in the other rotation."""
        return self.relabelling((1, 0, 2), swap_sides=True)


_SOUND = Condition("healthy", "healthy", "001000", ())
_PAPERS_CATEGORIES = {
    "single": "T1 T2 T3 T4 T5 T6",
    "same_leg": "T1T2 T3T4 T5T6",
    "same_side": "T1T3 T2T4 T3T5 T4T6 T1T5 T2T6",
    "cross": "T1T4 T2T3 T2T5 T1T6 T3T6 T4T5",
}
_PAPERS_FAULTS = tuple(
    Condition(label, category, f"{bits:03b}{position:03b}", tuple(f"T{n}" for n in label[1::2]))
    for bits, (category, labels) in enumerate(_PAPERS_CATEGORIES.items(), start=2)
    for position, label in enumerate(labels.split(), start=1)
)


def _three_level(name: BridgeName, leg: str) -> Topology:
    """Build a bridge in which any one part may be open. `leg` lists a leg's parts, with x for its letter."""
    legs = tuple(tuple(leg.replace("x", letter).split()) for letter in "abc")
    switches, diodes = (tuple(part for each in legs for part in each if part[0] == kind) for kind in "SD")
    return Topology(name, legs, (_SOUND, *(Condition(each, "single", None, (each,)) for each in switches)), diodes)


TWO_LEVEL = Topology("two_level", (("T1", "T2"), ("T3", "T4"), ("T5", "T6")), (_SOUND, *_PAPERS_FAULTS))
NPC = _three_level("npc", "Sx1 Sx2 Dx1 Dx2 Sx3 Sx4")
T_TYPE = _three_level("t_type", "Sx1 Sx2 Sx3 Sx4")
TOPOLOGIES: dict[BridgeName, Topology] = {each.name: each for each in (TWO_LEVEL, NPC, T_TYPE)}
# A label means the same switches in every topology that has it.
CONDITION_OF = {condition.label: condition for each in TOPOLOGIES.values() for condition in each.conditions}

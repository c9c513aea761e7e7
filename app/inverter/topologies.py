"""The 22 conditions of a two-level bridge. T1/T2 are the upper/lower switch of phase a, T3/T4 of b, T5/T6 of c."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from app.arrays import Array


@dataclass(frozen=True)
class Condition:
    """A set of open switches. `code` is the paper's: three bits of category and three of position."""

    label: str
    category: str
    code: str
    open_switches: tuple[str, ...]


_CATEGORIES = {
    "single": "T1 T2 T3 T4 T5 T6",
    "same_leg": "T1T2 T3T4 T5T6",
    "same_side": "T1T3 T2T4 T3T5 T4T6 T1T5 T2T6",
    "cross": "T1T4 T2T3 T2T5 T1T6 T3T6 T4T5",
}
CONDITIONS = (
    Condition("healthy", "healthy", "001000", ()),
    *(
        Condition(label, category, f"{bits:03b}{position:03b}", tuple(f"T{n}" for n in label[1::2]))
        for bits, (category, labels) in enumerate(_CATEGORIES.items(), start=2)
        for position, label in enumerate(labels.split(), start=1)
    ),
)
LABELS = tuple(condition.label for condition in CONDITIONS)
# The classifier has one more class, for signals that are none of the conditions.
CLASSES = (*LABELS, "other")
HEALTHY, OTHER = 0, len(LABELS)


@cache
def relabelling(phases: tuple[int, int, int], swap_sides: bool = False) -> Array:
    """Compute the class that each class becomes when phase k is renamed `phases[k]`, as indices into CLASSES.

    `swap_sides` also exchanges the upper and lower switches. For example, (0, 2, 1) swaps b and c, so T3 becomes T5.
    """

    def moved(switch: str) -> str:
        phase, side = divmod(int(switch[1]) - 1, 2)
        return f"T{2 * phases[phase] + (side ^ swap_sides) + 1}"

    labels = ["".join(sorted(map(moved, condition.open_switches))) or "healthy" for condition in CONDITIONS]
    return np.array([*map(LABELS.index, labels), OTHER])


def shifted_back(steps: int, swap_sides: bool = False) -> Array:
    """Compute the relabelling that shifts the phases round so that phase number `steps` becomes a."""
    return relabelling((-steps % 3, (1 - steps) % 3, (2 - steps) % 3), swap_sides)


SWAP_B_C = relabelling((0, 2, 1))
# for each class, the one that gives the same u_ab in the other rotation
LONE_TWIN = relabelling((1, 0, 2), swap_sides=True)

"""How much each of the six half-waves carries. An open switch takes its own away, or dents it."""

from typing import get_args

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter.capture import CLARKE, Quantity
from app.inverter.topologies import Condition, Side, Topology

HALF_WAVES: list[tuple[str, Side]] = [(leg, side) for leg in "abc" for side in get_args(Side)]
_DIRECTIONS = np.outer(CLARKE, [1, -1]).view(float).reshape(6, 2)
EVIDENCE = ("weak_half_wave", "pattern_fits")  # the codes of `why_named`
_CONDUCTS = 0.35  # noise, an offset and a braking motor's diode currents stay below this in an open leg
_WHOLE = 0.85
_WEAK = 0.93


def half_wave_shares(cells: Array) -> Array:
    """Compute the mean of each of HALF_WAVES over whole periods of a space vector, relative to that of all six."""
    means = np.maximum(_DIRECTIONS @ cells.view(float).reshape(-1, 2).T, 0).sum(axis=1)
    shares: Array = means * (6 / (means.sum() + 1e-20))
    return shares


def all_conduct(shares: Array | None) -> bool:
    """Whether currents with these `half_wave_shares` flow both ways in every phase. None stands for no current."""
    return shares is not None and bool(shares.min() > _CONDUCTS)


def all_whole(shares: Array | None) -> bool:
    """Whether no half-wave is weaker than a sound converter's unbalance and probes can make it."""
    return shares is not None and bool(shares.min() > _WHOLE)


def comes_back(during: Array, after: Array) -> bool:
    """Whether a half-wave that was missing in one span of currents is whole again in a later one."""
    return bool(((half_wave_shares(during) < _CONDUCTS) & (half_wave_shares(after) > 2 * _CONDUCTS)).any())


def why_named(topology: Topology, condition: Condition, quantity: Quantity, shares: Array | None) -> list[Finding]:
    """Say what an engineer can see of this fault in the waveforms, or that only the classifier sees it."""
    places = {switch: topology.place(switch) for switch in condition.open_switches}
    weak = [
        finding("weak_half_wave", quantity=quantity, leg=leg, side=side, share=round(share, 2), switch=switch)
        for switch, (leg, side) in places.items()
        if shares is not None and (share := float(shares[HALF_WAVES.index((leg, side))])) <= _WEAK
    ]
    fits = finding("pattern_fits", quantity=quantity, label=condition.label)
    return weak if len(weak) == len(places) else [*weak, fits]

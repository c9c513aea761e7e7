"""The diagnosis, and how the chances of the classes become one."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from app.arrays import Array
from app.findings import Finding, finding
from app.inverter.capture import LINE_VOLTAGES, Quantity, Rotation, Signal
from app.inverter.indicators import Indicators
from app.inverter.topologies import CONDITION_OF, FAULTS, HEALTHY, OTHER, Condition, Topology
from app.wording import reasons

DiagnosisOutcome = Literal["healthy", "fault", "ambiguous", "unrecognised", "no_signal", "unclassified"]

CONFIDENT = 0.9
LOCATED = {"clamp_diode", "leg_and_side"}  # the findings that place an open part without naming a switch
_CANDIDATE_MASS = 0.995
_MAX_CANDIDATES = 4
_NOTES = {"offset_removed", "other_fundamental", "untested_fundamental"}
_WORTH_NAMING = 0.02
_MAY_BE_A_DIODE = 0.2
_MAX_CONFIDENT = 0.99  # a classifier trained on simulation has no right to more


@dataclass(frozen=True)
class Diagnosis:
    """The answer for a capture, or for one of its signals. Times are seconds from the capture's start.

    `condition` is set only if the outcome is `healthy` or `fault`. `candidates` are (label, chance), likeliest first.
    `deciding_s` spans the windows that the answer rests on.
    """

    outcome: DiagnosisOutcome
    findings: tuple[Finding, ...] = ()
    condition: Condition | None = None
    candidates: tuple[tuple[str, float], ...] = ()
    onset_s: float | None = None
    fundamental_hz: float | None = None
    deciding_s: tuple[float, float] | None = None
    indicators: dict[Quantity, Indicators] = field(default_factory=dict)  # of each set that has a signal
    # Of all classes. None without a signal, or if a physical check overruled the classifier.
    chances: Array | None = field(default=None, compare=False, repr=False)
    # The `half_wave_shares` of the deciding windows. None without a signal, or for a lone channel.
    half_waves: Array | None = field(default=None, compare=False, repr=False)

    @property
    def reasons(self) -> list[str]:
        return reasons(self.findings)

    def noting(self, *findings: Finding) -> "Diagnosis":
        """Return a copy with these findings added."""
        return replace(self, findings=(*self.findings, *findings))

    def unrecognised(self, why: Finding) -> "Diagnosis":
        """Return an `unrecognised` diagnosis of the same windows, with `why` as its only finding."""
        return replace(
            self,
            outcome="unrecognised",
            findings=(why, *self.notes),
            condition=None,
            candidates=(),
            onset_s=None,
            chances=None,
        )

    @property
    def notes(self) -> tuple[Finding, ...]:
        """The findings about the recording, which hold whatever the outcome is."""
        return tuple(each for each in self.findings if each["code"] in _NOTES)

    @property
    def codes(self) -> set[str]:
        return {each["code"] for each in self.findings}

    @property
    def shows_a_fault(self) -> bool:
        """Whether it names a fault, or has candidates of which none is healthy."""
        return bool(self.candidates) and (self.outcome == "fault" or "healthy" not in dict(self.candidates))

    @property
    def points_to_a_part(self) -> bool:
        """Whether it shows a fault, or an open part that may be a clamp diode."""
        return self.shows_a_fault or bool(self.codes & LOCATED)

    @property
    def shows_an_open_leg(self) -> bool:
        """Whether it shows a fault, and the likeliest is a whole leg."""
        return self.shows_a_fault and CONDITION_OF[self.candidates[0][0]].category == "same_leg"

    @property
    def confidence(self) -> float | None:
        return self.candidates[0][1] if self.candidates else None


def candidates_of(topology: Topology, chances: Array, most: int = _MAX_CANDIDATES) -> tuple[tuple[str, float], ...]:
    """List the likeliest conditions as (label, chance), up to `most` or until they hold 99.5 % of the total.

    Healthy takes the last place if it would be left out with a chance of 3 % or more, since the device's status depends
    on it.
    """
    ranked = np.argsort(-chances[: len(topology.labels)], kind="stable")
    count = int(np.searchsorted(np.cumsum(chances[ranked]) / chances[ranked].sum(), _CANDIDATE_MASS)) + 1
    listed = ranked[: min(count, most)].tolist()
    if chances[HEALTHY] >= 0.03 and HEALTHY not in listed:
        listed[-1] = HEALTHY
    return tuple((topology.labels[k], round(min(float(chances[k]), _MAX_CONFIDENT), 3)) for k in listed)


def _look_alikes(topology: Topology, signal: Signal) -> list[int]:
    """List the classes that leave a lone line voltage a sine: healthy, the third leg's faults, the other open legs."""
    if signal.view != "lone":
        return []
    third_leg = topology.legs[LINE_VOLTAGES.index(signal.names[0]) - 1]
    unseen = [k for k, parts in enumerate(topology.open_parts) if parts.issubset(third_leg)]
    return unseen + [k for k in topology.open_legs if k not in unseen]


def likeliest_side(topology: Topology, chances: Array) -> list[int]:
    """List the classes of single open parts on the likeliest side of a leg, the likeliest first."""
    side = max(topology.sides, key=lambda classes: chances[classes].sum())
    return sorted(side, key=lambda k: -chances[k])


def _located(topology: Topology, chances: Array) -> Diagnosis | None:
    """Name the leg and side, if those are sure though no switch is. A likely clamp diode makes it `unrecognised`."""
    together = likeliest_side(topology, chances)
    if chances[together].sum() < CONFIDENT or chances[HEALTHY] >= 0.03:
        return None
    parts = {topology.classes[k]: chances[k] for k in together if chances[k] >= _WORTH_NAMING}
    first = next(iter(parts))
    leg, side = topology.place(first)
    if parts[first] >= CONFIDENT:
        return Diagnosis("unrecognised", (finding("clamp_diode", diode=first, leg=leg, side=side),), chances=chances)
    where = finding("leg_and_side", leg=leg, side=side, parts=list(parts))
    if sum(parts.get(diode, 0) for diode in topology.clamp_diodes) >= _MAY_BE_A_DIODE:
        return Diagnosis("unrecognised", (where,), chances=chances)
    candidates = tuple(each for each in candidates_of(topology, chances) if each[0] in parts)
    return Diagnosis("ambiguous", (where,), candidates=candidates, chances=chances)


def verdict(topology: Topology, chances: Array, signal: Signal, rotation: Rotation | None) -> Diagnosis:
    """Turn one row of chances into a diagnosis.

    A condition is named if its chance is at least CONFIDENT. Otherwise the outcome is `ambiguous`, with candidates. It
    is `unrecognised` instead if all candidates are faults and too much chance is left for other causes.
    """
    look_alikes = _look_alikes(topology, signal)
    if look_alikes:
        other_legs = look_alikes[len(look_alikes) - len(topology.open_legs[1:]) :]
        # Nothing in the signal can favour healthy over an open switch of the third leg.
        excess = max(0.0, chances[HEALTHY] - 1.5 * chances[[k for k in look_alikes[1:] if k not in other_legs]].max())
        chances = chances - excess * (np.arange(len(chances)) == HEALTHY)
        chances[look_alikes] += excess / len(look_alikes)
    best = int(chances[: len(topology.labels)].argmax())
    if chances[best] < CONFIDENT and (located := _located(topology, chances)):
        return located
    has_twins = signal.view == "lone" and rotation is None
    candidates = candidates_of(topology, chances, 3 * _MAX_CANDIDATES if has_twins else _MAX_CANDIDATES)
    if chances[best] < CONFIDENT:
        may_be_healthy = "healthy" in dict(candidates)
        unlisted = 1 - sum(probability for _, probability in candidates)
        # Candidates that are all faults mark the device as failed, so little chance may lie outside them.
        if not may_be_healthy and chances[OTHER] > 1 - CONFIDENT:
            return Diagnosis("unrecognised", (finding("may_be_supply"),), chances=chances)
        may_be_a_diode = chances[len(topology.labels) : OTHER].sum() >= _MAY_BE_A_DIODE
        if not may_be_healthy and (may_be_a_diode or (unlisted > 0.25 and not look_alikes)):
            return Diagnosis("unrecognised", (finding("no_clear_fit"),), chances=chances)
        if signal.view == "lone":
            findings = [finding("lone_channel", channel=signal.names[0], has_rotation=rotation is not None)]
        elif signal.view == "voltage" and may_be_healthy and chances[FAULTS].sum() > chances[OTHER]:
            findings = [finding("voltages_may_hide")]
        else:
            findings = [finding("may_be_supply" if chances[OTHER] > 0.1 else "no_clear_fit")]
        if unlisted >= 0.05:
            findings.append(finding("may_be_unlisted", chance=round(unlisted, 3)))
        if look_alikes and chances[HEALTHY] >= 0.03:
            findings.append(
                finding("look_alikes", labels=[topology.classes[k] for k in look_alikes], channel=signal.names[0])
            )
        return Diagnosis("ambiguous", tuple(findings), candidates=candidates, chances=chances)
    condition = topology.conditions[best]
    found = Diagnosis("fault" if condition.open_switches else "healthy", (), condition, candidates, chances=chances)
    if condition.category == "same_leg" and signal.view != "current":
        return found.noting(finding("leg_or_conductor"))
    return (
        found.noting(finding("leg_or_probe")) if condition.category == "same_leg" and len(signal.names) == 2 else found
    )

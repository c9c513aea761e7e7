"""One diagnosis from voltages and currents. Currents weigh more: an open switch shows in them under any load."""

from dataclasses import replace

from app.arrays import Array
from app.findings import finding
from app.inverter.capture import Signal
from app.inverter.half_waves import all_conduct
from app.inverter.topologies import FAULTS, HEALTHY, OTHER, Topology
from app.inverter.trend_features import is_mains
from app.inverter.verdict import Diagnosis, candidates_of, likeliest_side, verdict

_RULED_OUT = 0.02
_SURE_TOGETHER = 0.97  # the two sets are not independent, so their product claims too much
_JOINT_WEIGHT = 0.7  # of each set, for the same reason; fitted on simulated drives that training had not seen
_DOUBTS = {"too_brief", "end_unknown"}
_NOT_THE_BRIDGE = {"short_circuit", "earth_fault", "pattern_ends"}


def reconcile(topology: Topology, voltage: Diagnosis, current: Diagnosis, currents: Signal) -> Diagnosis:
    """Combine the diagnoses of a capture's voltages and of its currents.

    The currents' label stands, unless the voltages name only other switches or show a load between two phases. Where
    the currents give no label, the voltages' stands if the currents do not rule it out. Where neither gives one, their
    chances together may. Where both point to one side of a three-level leg, they choose among its parts together.
    """
    if voltage.shows_a_fault and _conduction_rules_out(voltage, current):
        voltage = voltage.unrecognised(finding("currents_conduct", label=voltage.candidates[0][0]))
    if (both := _on_one_side(topology, voltage, current)) is not None:
        found = verdict(topology, both, currents, None)
        return replace(
            current,
            outcome=found.outcome,
            findings=(*found.findings, *current.notes),
            condition=found.condition,
            candidates=found.candidates,
            chances=both,
            onset_s=current.onset_s or voltage.onset_s,
        )
    if current.condition:
        if _is_a_load_between_phases(voltage, current):
            return current.unrecognised(finding("load_between_phases"))
        return (
            _of_two_labels(voltage, current) if voltage.condition else _with_findings_of(current, voltage, "voltages")
        )
    if voltage.outcome == "healthy":
        return _of_healthy_voltages(voltage, current)
    if voltage.shows_a_fault and _leaves_room(topology, current, voltage):
        return _with_findings_of(voltage, current, "currents")
    if voltage.condition:
        return current.noting(finding("one_set_shows", quantity="voltages", label=voltage.condition.label))
    if current.outcome == "no_signal":
        return _with_findings_of(voltage, current, "currents")
    return _joint_label(topology, voltage, current) or _with_findings_of(current, voltage, "voltages")


def _conduction_rules_out(voltage: Diagnosis, current: Diagnosis) -> bool:
    """Whether every half-wave of current conducts, and the voltages show an open leg or the currents another cause."""
    is_other_cause = current.outcome == "unrecognised" and not (
        current.points_to_a_part or "no_clear_fit" in current.codes
    )
    return all_conduct(current.half_waves) and (voltage.shows_an_open_leg or is_other_cause)


def _on_one_side(topology: Topology, voltage: Diagnosis, current: Diagnosis) -> Array | None:
    """Return both sets' chances together, if each points to the same side of a leg, and that has several parts."""
    if len(topology.sides[0]) == 1 or voltage.chances is None or current.chances is None:
        return None
    side = likeliest_side(topology, current.chances)
    if (voltage.codes | current.codes) & _DOUBTS or min(
        each[side].sum() for each in (voltage.chances, current.chances)
    ) < 0.3:
        return None
    both: Array = ((voltage.chances + 1e-4) * (current.chances + 1e-4)) ** _JOINT_WEIGHT
    both /= both.sum()
    return both


def _with_findings_of(deciding: Diagnosis, other: Diagnosis, quantity: str) -> Diagnosis:
    """Add the other set's findings to the deciding diagnosis, unless that set was merely ambiguous."""
    findings = () if other.outcome == "ambiguous" else other.findings
    return deciding.noting(*(finding("one_set_undecided", quantity=quantity, why=each) for each in findings))


def _is_a_load_between_phases(voltage: Diagnosis, current: Diagnosis) -> bool:
    """Whether the currents look like an open leg on a sound mains supply, as a traction feeder's do.

    Voltages with an earth fault count as a supply too.
    """
    is_leg = current.condition is not None and current.condition.category == "same_leg"
    is_supply = voltage.outcome == "healthy" or "earth_fault" in voltage.codes
    return is_leg and is_supply and bool(is_mains(current.fundamental_hz or 0))


def _of_healthy_voltages(voltage: Diagnosis, current: Diagnosis) -> Diagnosis:
    """Decide between healthy voltages and currents without a label.

    Voltages can hide a fault, so they decide only if current flows and shows no sign of one.
    """
    if current.outcome == "no_signal":
        return replace(voltage, outcome="ambiguous", condition=None, candidates=(("healthy", 0.5),)).noting(
            finding("no_load")
        )
    chances = current.chances
    is_no_sign = chances is None or chances[HEALTHY] > 0.5 or chances[FAULTS].sum() < _RULED_OUT
    if is_no_sign and not current.codes & {*_DOUBTS, "open_pole", *_NOT_THE_BRIDGE}:
        return _with_findings_of(voltage, current, "currents")
    return current.noting(finding("one_set_shows", quantity="voltages", label="healthy"))


def _leaves_room(topology: Topology, current: Diagnosis, voltage: Diagnosis) -> bool:
    """Whether currents without a label are compatible with the fault that the voltages show."""
    if current.codes & _NOT_THE_BRIDGE:
        return False
    if voltage.condition is None or current.chances is None:
        return not current.candidates
    shown = topology.labels.index(voltage.condition.label)
    return bool(current.chances[shown] >= _RULED_OUT * current.chances[:OTHER].sum())


def _joint_label(topology: Topology, voltage: Diagnosis, current: Diagnosis) -> Diagnosis | None:
    """Return the fault that the product of both sets' chances makes nearly certain, if there is one."""
    if voltage.chances is None or current.chances is None or not current.shows_a_fault:
        return None
    both = (voltage.chances + 1e-4) * (current.chances + 1e-4)
    both /= both.sum()
    best = 1 + int(both[1 : len(topology.labels)].argmax())
    if both[best] < _SURE_TOGETHER or current.chances[best] < 0.2:
        return None
    return replace(
        current,
        outcome="fault",
        findings=current.notes,
        condition=topology.conditions[best],
        candidates=candidates_of(topology, both),
    )


def _of_two_labels(voltage: Diagnosis, current: Diagnosis) -> Diagnosis:
    """Keep the currents' label, unless the voltages name a fault with no switch in common: that is ambiguous."""
    assert voltage.condition and current.condition
    if voltage.condition == current.condition:
        return current
    if voltage.outcome == "healthy":
        return current.noting(finding("voltages_healthy"))
    if set(voltage.condition.open_switches) & set(current.condition.open_switches):
        return current.noting(finding("one_set_shows", quantity="voltages", label=voltage.condition.label))
    labels = {"currents": current.condition.label, "voltages": voltage.condition.label}
    candidates = tuple((label, 0.5) for label in labels.values())
    return replace(
        current,
        outcome="ambiguous",
        findings=(finding("sets_disagree", **labels), *current.notes),
        condition=None,
        candidates=candidates,
    )

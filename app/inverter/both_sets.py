"""One answer from voltages and currents together. Currents weigh more: an open switch shows in them under any load."""

from dataclasses import replace

from app.findings import finding
from app.inverter.conditions import CONDITIONS, HEALTHY, LABELS, OTHER
from app.inverter.verdict import Diagnosis, candidates_of

_RULED_OUT = 0.02
_SURE_TOGETHER = 0.97  # the two sets are not independent, so their product claims too much
_NOT_THE_BRIDGE = {"short_circuit", "earth_fault", "pattern_ends"}


def reconcile(voltage: Diagnosis, current: Diagnosis) -> Diagnosis:
    if current.condition and voltage.condition:
        return _of_two_labels(voltage, current)
    if current.condition:
        return _beside(current, voltage, "voltages")
    if voltage.condition and _allows(current, voltage):
        return voltage if current.outcome == "ambiguous" else _beside(voltage, current, "currents")
    if voltage.outcome == "healthy" and current.outcome == "no_signal":
        candidates = (("healthy", 0.5),)
        return replace(voltage, outcome="ambiguous", condition=None, candidates=candidates).noting(finding("no_load"))
    if voltage.chances is not None and current.chances is not None and current.outcome == "ambiguous":
        both = (voltage.chances + 1e-4) * (current.chances + 1e-4)
        both /= both.sum()
        if both[best := 1 + int(both[1:OTHER].argmax())] >= _SURE_TOGETHER and current.chances[best] > 0.2:
            return replace(
                current, outcome="fault", findings=(), condition=CONDITIONS[best], candidates=candidates_of(both)
            )
    if voltage.condition:
        return current.noting(finding("one_set_shows", quantity="voltages", label=voltage.condition.label))
    if current.outcome == "no_signal" or (
        voltage.shows_a_fault and _allows(current, voltage) and not current.candidates
    ):
        return _beside(voltage, current, "currents")
    return _beside(current, voltage, "voltages")


def _beside(deciding: Diagnosis, other: Diagnosis, quantity: str) -> Diagnosis:
    return deciding.noting(*(finding("one_set_undecided", quantity=quantity, why=each) for each in other.findings))


def _allows(current: Diagnosis, voltage: Diagnosis) -> bool:
    """Whether currents that did not decide leave room for what the voltages show."""
    codes = {each["code"] for each in current.findings}
    if codes & _NOT_THE_BRIDGE or (voltage.outcome == "healthy" and codes & {"too_brief", "end_unknown"}):
        return False
    if voltage.outcome == "healthy":
        if current.chances is None:
            return current.outcome != "no_signal"
        return bool(current.chances[HEALTHY] >= 0.5 or current.chances[1:OTHER].sum() < _RULED_OUT)
    if current.chances is None or voltage.condition is None:
        return True
    return bool(current.chances[LABELS.index(voltage.condition.label)] >= _RULED_OUT * current.chances[:OTHER].sum())


def _of_two_labels(voltage: Diagnosis, current: Diagnosis) -> Diagnosis:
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
        findings=(finding("sets_disagree", **labels),),
        condition=None,
        candidates=candidates,
    )

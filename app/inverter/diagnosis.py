"""From a capture to a diagnosis."""

from dataclasses import replace

from app.errors import Invalid
from app.findings import finding
from app.inverter import hum
from app.inverter.capture import Capture, Signal, signals
from app.inverter.half_waves import why_named
from app.inverter.reconciliation import reconcile
from app.inverter.signal_diagnosis import Classifier, diagnose_signal, measure_signal
from app.inverter.verdict import Diagnosis


def diagnose(capture: Capture, classifier: Classifier | None) -> Diagnosis:
    """Name the open switches, or say why that cannot be done. Raises Invalid for an unusable capture.

    Voltages and currents are diagnosed apart, and then reconciled. Without a classifier, as for the topology `other`,
    the diagnosis has only indicators.
    """
    sets = signals(capture, three_phase=classifier is not None)
    found, errors = [], []
    for signal in sets:
        try:
            each = diagnose_signal(signal, capture, classifier) if classifier else measure_signal(signal, capture)
        except Invalid as error:  # one set may be mere drift while the other is sound
            each = Diagnosis("no_signal", (finding("unusable", cause=error.message),))
            errors.append(error)
        found.append(each)
    if hum.is_small(sets[0]):
        found = _without_hum(sets, found)
    if errors and all(each.outcome == "no_signal" and "hum" not in each.codes for each in found):
        raise errors[0]
    if len(found) == 1 or "three_level_steps" in found[0].codes:
        together = found[0]
    elif classifier:
        together = reconcile(classifier.topology, found[0], found[1], sets[1])
    else:
        together = found[0] if found[0].indicators else found[1]
    if classifier and together.outcome == "fault" and together.condition:
        (quantity,) = together.indicators  # of the set whose windows decided
        together = together.noting(*why_named(classifier.topology, together.condition, quantity, together.half_waves))
    return replace(together, indicators=found[0].indicators | found[-1].indicators)


def _without_hum(sets: list[Signal], found: list[Diagnosis]) -> list[Diagnosis]:
    """Take the diagnosis of small voltages back if they are hum, and then that of currents which are hum too."""
    kept = list(found)
    for k, (signal, each) in enumerate(zip(sets, found, strict=True)):
        # Raw switching and light loads are noisy too, so noise counts only where nothing was found in it.
        is_found = each.condition or "three_level_steps" in each.codes or (k > 0 and each.points_to_a_part)
        sign = hum.sign_of_hum(signal)
        if sign is None or (sign == "noisy" and is_found):
            break
        if "no_signal" not in each.codes:
            kept[k] = Diagnosis("no_signal", (finding("hum", channels=signal.names),))
    return kept

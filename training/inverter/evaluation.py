"""Scores of whole diagnoses, as the service gives them."""

from collections import defaultdict
from collections.abc import Iterable

from app.errors import Invalid
from app.findings import finding
from app.inverter.capture import Capture, signals
from app.inverter.diagnosis import diagnose
from app.inverter.signal_diagnosis import Classifier
from app.inverter.verdict import Diagnosis
from training.inverter.examples import Example


def diagnosis_of(capture: Capture, classify: Classifier) -> Diagnosis:
    """Diagnose a capture. One that is refused comes back as `unrecognised`, and so counts as an abstention."""
    try:
        return diagnose(capture, classify)
    except Invalid as error:
        return Diagnosis("unrecognised", (finding("unusable", cause=str(error)),))


def score(pairs: Iterable[tuple[str, Diagnosis]]) -> dict[str, float]:
    """Count the pairs of (true label, diagnosis), and compute four shares of them.

    - `right`: the true label, or no label where the truth is "other".
    - `wrong`: another label. An abstention is never wrong.
    - `among_four`: the true label, or no label and at most four candidates that include the true one.
    - `false_alarm`: a fault is shown where the truth is healthy or "other".
    """
    tally = dict.fromkeys(("right", "wrong", "among_four", "false_alarm"), 0)
    count = 0
    for truth, found in pairs:
        label = found.condition.label if found.condition else None
        count += 1
        tally["right"] += label == truth or (truth == "other" and label is None)
        tally["wrong"] += label not in (None, truth)
        tally["among_four"] += label == truth or (
            label is None and len(found.candidates) <= 4 and truth in dict(found.candidates)
        )
        tally["false_alarm"] += truth in ("healthy", "other") and found.shows_a_fault
    return {"captures": count} | {name: round(hits / count, 4) for name, hits in tally.items()}


def score_by_view(examples: Iterable[Example], classify: Classifier) -> dict[str, dict[str, float]]:
    """Diagnose and score the examples, grouped into voltages, currents, lone channels and "not a condition"."""
    groups = defaultdict(list)
    for example in examples:
        group = "not a condition" if example.label == "other" else signals(example.capture)[0].view
        groups[group].append((example.label, diagnosis_of(example.capture, classify)))
    return {group: score(pairs) for group, pairs in sorted(groups.items())}

"""Whether a labelled capture can teach the classifier, and which part of it."""

from dataclasses import replace

from app.errors import Invalid
from app.inverter.capture import Capture, channel_sets
from app.inverter.diagnosis import Classifier, diagnose

_MAX_CUTS = 3


def change_at(capture: Capture, classifier: Classifier) -> float | None:
    """The time in seconds at which its condition changes, if it does. Raises Invalid if it cannot teach at all."""
    if capture.rotation is None and any(len(names) == 1 for names in channel_sets(capture.channels)):
        raise Invalid("is needed to learn from a lone line voltage", "rotation")
    found = diagnose(capture, classifier)
    if found.outcome == "no_signal":
        raise Invalid(found.reasons[0])
    return found.onset_s


def steady_end(capture: Capture, classifier: Classifier) -> Capture:
    """A label is of how the capture ends, so what comes before a change is cut off."""
    for _ in range(_MAX_CUTS):
        onset_s = change_at(capture, classifier)
        if onset_s is None:
            return capture
        start = max(1, round(onset_s * capture.sample_rate_hz))
        capture = replace(capture, channels={name: samples[start:] for name, samples in capture.channels.items()})
    raise Invalid("its condition keeps changing")

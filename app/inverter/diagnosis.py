"""From a capture to a diagnosis: classify each period, then look for the last fault that lasts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.findings import Finding, finding
from app.inverter import probes
from app.inverter.capture import LINE_VOLTAGES, Capture, Rotation, Signal, signals
from app.inverter.conditions import CONDITIONS, HEALTHY, LABELS, LONE_TWIN, OTHER, SWAP_B_C, Condition, shifted_back
from app.inverter.features import BACKWARD, SUSTAINED, Windows
from app.inverter.fundamental import CELLS, HIGHEST_HZ, LOWEST_HZ, phase_grid
from app.inverter.stretches import deciding_windows
from app.wording import reasons

Outcome = Literal["healthy", "fault", "ambiguous", "unrecognised", "no_signal"]

CONFIDENT = 0.9
_CANDIDATE_MASS = 0.995
_MOST_CANDIDATES = 4
_MOST_CONFIDENT = 0.99  # a classifier trained on simulation has no right to more


@dataclass(frozen=True)
class Classifier:
    windows: Callable[[Signal, Array], Windows]  # with the features of the version that it was trained on
    predict: Callable[[Array], Array]


@dataclass(frozen=True)
class Diagnosis:
    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    condition: Condition | None = None
    candidates: tuple[tuple[str, float], ...] = ()
    onset_s: float | None = None
    fundamental_hz: float | None = None

    @property
    def reasons(self) -> list[str]:
        return reasons(self.findings)

    def noting(self, *findings: Finding) -> "Diagnosis":
        return replace(self, findings=(*self.findings, *findings))

    @property
    def confidence(self) -> float | None:
        return self.candidates[0][1] if self.candidates else None


def diagnose(capture: Capture, classify: Classifier) -> Diagnosis:
    """Name the open switches, or say why that cannot be done. Raises Invalid for an unusable capture."""
    found, refusals = [], []
    for signal in signals(capture):
        try:
            found.append(_diagnose_signal(signal, capture, classify))
        except Invalid as refusal:  # one set may be mere drift while the other is sound
            found.append(Diagnosis("no_signal", (finding("unusable", cause=refusal.message),)))
            refusals.append(refusal)
    if refusals and all(each.outcome == "no_signal" for each in found):
        raise refusals[0]
    return found[0] if len(found) == 1 else _reconcile(*found)


def _diagnose_signal(signal: Signal, capture: Capture, classify: Classifier) -> Diagnosis:
    edges = phase_grid(signal.vector, capture.sample_rate_hz, capture.fundamental_hz)
    periods = None if edges is None else classify.windows(signal, edges)
    if edges is None or periods is None or periods.live.sum() < SUSTAINED - 1:
        return Diagnosis("no_signal", (finding("no_signal", channels=signal.names),))
    mismatch = probes.mismatch(signal, edges, periods)
    suspect = probes.suspect(signal, mismatch)
    chances = _renamed(classify.predict(periods.features()), periods.reverse, signal, capture.rotation)
    chances[suspect] = np.arange(OTHER + 1) == OTHER
    # What follows a trip is small and like nothing known.
    chances[~periods.live | ((periods.amplitude < 0.2) & (chances[:, OTHER] > 0.5))] = 0

    chosen, brief = deciding_windows(chances)
    first, last = periods.starts[chosen[0]], periods.starts[chosen[-1]]
    turns = (last - first) // CELLS + 1
    start, stop = edges[first], edges[first + turns * CELLS]
    span, hertz = slice(round(start), round(stop)), float(turns / (stop - start) * capture.sample_rate_hz)
    mean = chances[chosen].mean(axis=0)
    if not brief and not suspect[chosen].any():
        features, reverse = periods.pooled(chosen)
        pooled = _renamed(classify.predict(features), reverse, signal, capture.rotation)[0]
        # Pooling may sharpen what the windows show, but not overrule some that show something else.
        if (chances[chosen, pooled.argmax()] < 0.01).sum() <= 0.2 * len(chosen):
            mean = pooled
    distortion = periods.distortion(chosen)
    complaint = probes.complaint(signal, span, mismatch[chosen], distortion, mean[HEALTHY] >= CONFIDENT)
    if complaint or mean[:OTHER].sum() < 0.5:
        found = Diagnosis("unrecognised", (complaint or _why_unrecognised(periods, chosen),))
    elif brief:
        mean[HEALTHY] = mean.sum()
        found = Diagnosis("ambiguous", (finding("too_brief"),), candidates=_candidates(mean / mean.sum()))
    else:
        found = _verdict(mean, signal, capture.rotation)
    if found.outcome == "fault" or (found.outcome == "ambiguous" and mean[HEALTHY] < 0.01):
        found = _with_timing(found, chances, chosen, periods, edges / capture.sample_rate_hz)
    notes = _frequency_notes(hertz, capture.fundamental_hz)
    return replace(found.noting(*notes), fundamental_hz=round(hertz, 2))


def _renamed(chances: Array, reverse: Array, signal: Signal, rotation: Rotation | None) -> Array:
    """The classifier's probabilities, in the capture's own names for the phases."""
    if signal.view != "lone":
        return np.where(reverse[:, None], chances[:, SWAP_B_C], chances)
    # The classifier knows u_ab in forward rotation; the rest follows from the bridge's symmetry.
    forward = {"forward": 1.0, "reverse": 0.0, None: 0.5}[rotation]
    chances = forward * chances + (1 - forward) * chances[:, LONE_TWIN]
    return chances[:, shifted_back(LINE_VOLTAGES.index(signal.names[0]))]


def _candidates(chances: Array, most: int = _MOST_CANDIDATES) -> tuple[tuple[str, float], ...]:
    """The likeliest few. Healthy stays among them while it has a real chance, since the status turns on that."""
    ranked = np.argsort(-chances[:OTHER], kind="stable")
    count = int(np.searchsorted(np.cumsum(chances[ranked]) / chances[:OTHER].sum(), _CANDIDATE_MASS)) + 1
    listed = ranked[: min(count, most)].tolist()
    if chances[HEALTHY] >= 0.03 and HEALTHY not in listed:
        listed[-1] = HEALTHY
    return tuple((LABELS[k], round(min(float(chances[k]), _MOST_CONFIDENT), 3)) for k in listed)


def _look_alikes(signal: Signal) -> list[int]:
    """What leaves a lone line voltage a sine: healthy, the third leg's faults, then the other open legs."""
    if signal.view != "lone":
        return []
    renamed = shifted_back(-LINE_VOLTAGES.index(signal.names[0]))
    return [int(renamed[LABELS.index(label)]) for label in ("healthy", "T5", "T6", "T5T6", "T1T2", "T3T4")]


def _verdict(chances: Array, signal: Signal, rotation: Rotation | None) -> Diagnosis:
    look_alikes = _look_alikes(signal)
    if look_alikes:
        # Nothing in the signal can favour healthy over an open switch of the third leg.
        excess = max(0.0, chances[HEALTHY] - 1.5 * chances[look_alikes[1:4]].max())
        chances = chances - excess * (np.arange(len(chances)) == HEALTHY)
        chances[look_alikes] += excess / len(look_alikes)
    best = int(chances[:OTHER].argmax())
    has_twins = signal.view == "lone" and rotation is None
    candidates = _candidates(chances, _MOST_CANDIDATES * (1 + 2 * has_twins))
    if chances[best] < CONFIDENT:
        if signal.view == "lone":
            findings = [finding("lone_channel", channel=signal.names[0], has_rotation=rotation is not None)]
        else:
            findings = [finding("may_be_supply" if chances[OTHER] > 0.1 else "no_clear_fit")]
        if (unlisted := 1 - sum(probability for _, probability in candidates)) >= 0.05:
            findings.append(finding("may_be_unlisted", chance=round(unlisted, 3)))
        if look_alikes and chances[HEALTHY] >= 0.03:
            findings.append(finding("look_alikes", labels=[LABELS[k] for k in look_alikes], channel=signal.names[0]))
        return Diagnosis("ambiguous", tuple(findings), candidates=candidates)
    condition = CONDITIONS[best]
    found = Diagnosis("fault" if condition.open_switches else "healthy", (), condition, candidates)
    if condition.category == "same_leg" and signal.view != "current":
        return found.noting(finding("leg_or_conductor"))
    return (
        found.noting(finding("leg_or_probe")) if condition.category == "same_leg" and len(signal.names) == 2 else found
    )


def _why_unrecognised(periods: Windows, chosen: Array) -> Finding:
    is_unbalance = np.abs(periods.harmonics[chosen, BACKWARD]).mean() > 0.7 * periods.distortion(chosen)
    return finding("unbalanced" if is_unbalance else "fits_nothing")


def _with_timing(found: Diagnosis, chances: Array, chosen: Array, periods: Windows, times: Array) -> Diagnosis:
    normal = np.flatnonzero(chances[:, HEALTHY] > 0.1)
    if (normal > chosen[-1] + SUSTAINED).any():
        found = found.noting(finding("pattern_ends"))
    before = normal[normal < chosen[0]]
    if not len(before):
        return found
    # The onset is where the signal first departs from the period before, around the last normal window's end.
    start = max(CELLS, periods.starts[before[-1]] + CELLS // 4)
    stop = min(len(periods.cells), start + 2 * CELLS)
    change = np.abs(periods.cells[start:stop] - periods.cells[start - CELLS : stop - CELLS])
    change = np.convolve(change, np.ones(3), "same")
    quiet = np.flatnonzero(change[: np.argmax(change > 0.6 * change.max())] < 0.25 * change.max())
    return replace(found, onset_s=round(float(times[start + (quiet[-1] if len(quiet) else 0)]), 5))


def _frequency_notes(hertz: float, stated_hz: float | None) -> tuple[Finding, ...]:
    if stated_hz and abs(hertz / stated_hz - 1) > 0.15:
        return (finding("other_fundamental", found_hz=hertz, stated_hz=stated_hz),)
    if not 0.9 * LOWEST_HZ <= hertz <= 1.1 * HIGHEST_HZ:
        return (finding("untested_fundamental", found_hz=hertz, low=LOWEST_HZ, high=HIGHEST_HZ),)
    return ()


def _reconcile(voltage: Diagnosis, current: Diagnosis) -> Diagnosis:
    """One answer from both sets. Currents weigh more: an open switch always shows in them, under any load."""
    first, second, other_name = current, voltage, "voltages"
    shows_fault = bool(current.candidates) and "healthy" not in dict(current.candidates)
    if shows_fault and voltage.outcome == "healthy":
        return current.noting(finding("voltages_healthy"))
    if current.outcome == "no_signal" or (current.condition is None and voltage.outcome == "healthy"):
        first, second, other_name = voltage, current, "currents"
    elif current.outcome == "ambiguous" and voltage.condition and voltage.condition.label in dict(current.candidates):
        return voltage
    if first.condition and second.condition and first.condition != second.condition:
        both = ((first.condition.label, 0.5), (second.condition.label, 0.5))
        conflict = finding("sets_disagree", currents=first.condition.label, voltages=second.condition.label)
        return Diagnosis("ambiguous", (conflict,), candidates=both, fundamental_hz=first.fundamental_hz)
    if second.condition is None:
        return first.noting(*(finding("one_set_undecided", quantity=other_name, why=each) for each in second.findings))
    return (
        first
        if first.condition
        else first.noting(finding("one_set_shows", quantity=other_name, label=second.condition.label))
    )

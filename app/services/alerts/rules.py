"""When an alert is due, and which of people's handlings still hold. Plain functions of the record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from app.findings import Finding, Status
from app.schemas.alerts import Severity
from app.storage.alerts import Action, Alert, AlertState, OperatorAction

CLEAR, DUE, FAILED = 0, 1, 2
LEVELS: dict[Status, int] = {"failed": FAILED, "replace": DUE, "watch": CLEAR, "unknown": CLEAR, "ok": CLEAR}
CALM_READINGS = 5


@dataclass(frozen=True, slots=True)
class Observation:
    """How a device stood after one post."""

    at: int
    level: int
    nearly: int  # the level that noise alone could bring back
    finding: Finding | None = None
    marks: Mapping[str, Finding] = field(default_factory=dict)  # each failure or open switch, and what tells of it
    model: dict[str, str] | None = None


def advance(standing: AlertState | None, seen: Observation) -> AlertState | None:
    """A level rises at once, and falls only when the device is well clear of it, so that noise cannot flap."""
    if standing is None:
        return _at_level(seen, seen.finding, seen.at, seen.at, seen.level) if seen.finding and seen.level else None
    if seen.finding and seen.level > standing.level:
        return _at_level(seen, seen.finding, standing.started, seen.at, standing.peak)
    if seen.level == standing.level == FAILED:
        known = standing.marks if standing.marks is not None else list(seen.marks)
        marks = sorted({*known, *seen.marks})
        if standing.is_held:
            standing = replace(standing, is_held=False, relapsed_at=seen.at)
        if news := [finding for mark, finding in seen.marks.items() if mark not in known]:
            return replace(standing, marks=marks, finding=news[0], model=seen.model, since=seen.at)
        return replace(standing, marks=marks)
    if standing.level and seen.nearly >= standing.level:
        return replace(standing, is_held=True) if standing.level == FAILED else standing
    if seen.finding and seen.level:
        return _at_level(seen, seen.finding, standing.started, standing.since, standing.peak)
    calm = standing.calm + 1
    return replace(standing, level=CLEAR, marks=[], calm=calm) if calm < CALM_READINGS else None


def _at_level(seen: Observation, finding: Finding, started: int, since: int, peak: int) -> AlertState:
    severity: Severity = "failed" if seen.level == FAILED else "replace"
    return AlertState(
        seen.level, sorted(seen.marks), max(peak, seen.level), severity, finding, seen.model, started, since
    )


def standing_after(observations: Iterable[Observation]) -> AlertState | None:
    standing = None
    for seen in observations:
        standing = advance(standing, seen)
    return standing


def exceeds(standing: AlertState, seen: AlertState | OperatorAction, since: int) -> bool:
    """Whether it has got worse than what was seen at that time."""
    has_new_marks = (
        standing.level == seen.level and seen.marks is not None and set(standing.marks or ()) - set(seen.marks)
    )
    # Who sets aside a failure that the device no longer shows has not set aside its return.
    has_relapsed = isinstance(seen, OperatorAction) and seen.was_held and standing.relapsed_at > since
    return standing.since > since or standing.level > seen.level or bool(has_new_marks) or has_relapsed


def action_on(
    alert: Alert, action: Action, at: int, by: str, until: int | None = None, note: str | None = None
) -> OperatorAction:
    standing = alert.standing
    # Whatever the replicas' clocks say, this comes after what it answers.
    at = max(at, standing.since, standing.relapsed_at, *(each.at + 1 for each in alert.handlings))
    return OperatorAction(action, at, by, standing.level, standing.marks, until, note, was_held=standing.is_held)


def in_force(alert: Alert, *actions: Action) -> list[OperatorAction]:
    """Nobody acknowledges or shelves a worsening that they have not seen."""
    return [each for each in alert.handlings if each.action in actions and not exceeds(alert.standing, each, each.at)]


def acknowledgement(alert: Alert) -> OperatorAction | None:
    first = None
    for handling in in_force(alert, "acknowledge", "unacknowledge"):
        first = first or handling if handling.action == "acknowledge" else None
    return first


def shelving(alert: Alert) -> OperatorAction | None:
    last = next(reversed(in_force(alert, "shelve")), None)
    return last if last and last.until else None


def was_about(closed: Alert, standing: AlertState) -> bool:
    """Whether a closed alert would have stayed open, had the record always been as it is now."""
    # One that began later and was worse than the record now shows was about a mistake alone.
    had_cause = closed.standing.started <= standing.started or closed.standing.level <= standing.peak
    return (closed.closed_at or 0) >= standing.started and had_cause

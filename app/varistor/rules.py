"""The rules that need no model, and the order of statuses."""

from dataclasses import dataclass
from typing import Literal

from app.varistor.baselines import alpha_when_new, at_room_temperature, first_u_1ma, leakage_when_new, u_1ma_drift
from app.varistor.reading import Limits
from app.varistor.summary import Summary

Status = Literal["failed", "replace", "watch", "unknown", "ok"]
STATUSES: tuple[Status, ...] = ("failed", "replace", "watch", "unknown", "ok")  # most urgent first
Finding = tuple[Status, str]
WATCH_DRIFT, REPLACE_DRIFT = 0.5, 0.8  # shares of the limit on U_1mA
_EPSILON = 1e-9  # so that a value exactly on a limit is judged as written, whatever the rounding


@dataclass(frozen=True, slots=True)
class Condition:
    health: float | None
    u_1ma_drift: float | None
    findings: list[Finding]


def assess(summary: Summary, limits: Limits) -> Condition:
    findings: list[Finding] = []
    if summary.disconnected:
        findings.append(("failed", "the disconnector has opened"))
    if summary.sweep_state == "shorted":
        findings.append(("failed", "the sweep is ohmic: the module is shorted"))
    elif summary.sweep_state == "not_conducting":
        findings.append(("watch", "the last sweep never conducts: the module is open, or the test voltage too low"))
    elif summary.sweep_state == "out_of_range":
        findings.append(("watch", "the last sweep is not a varistor's curve: check the module and the terminal"))
    if summary.broken_at and not summary.disconnected and summary.sweep_state != "shorted":
        reason = "a failure and a good reading came at one count, with no trusted time to order them: test the module"
        findings.append(("watch", reason))
    if summary.before_break and summary.before_break[0] <= limits.alpha_end_of_life:
        reason = (
            f"the reading of surge {summary.before_break[1]:g} shows a failure, and only a break in the counter puts "
            "good ones after it: test the module, then record its replacement or void that reading"
        )
        findings.append(("watch", reason))
    health = _judge_alpha(summary, limits, findings)
    drift = _judge_u_1ma(summary, limits, findings)
    _judge_leakage(summary, limits, findings)
    degrees, limit = summary.last_temperature_c, limits.temperature_limit_c
    if degrees is not None and degrees > limit:
        findings.append(("replace", f"the temperature is {degrees:.1f} °C, over the limit of {limit:g} °C"))
    return Condition(0.0 if summary.sweep_state == "shorted" else health, drift, findings)


def _judge_alpha(summary: Summary, limits: Limits, findings: list[Finding]) -> float | None:
    alpha, new, limit = summary.alpha, alpha_when_new(summary, limits), limits.alpha_end_of_life
    if alpha is None or new is None:
        return None
    if alpha <= limit:
        findings.append(("failed", f"alpha is {alpha:.1f}, at or below the limit of {limit:g}"))
        return 0.0
    if new <= limit:
        findings.append(("watch", f"the first readings were below the limit of {limit:g}: void them, or set alpha_new"))
        return None
    health = min((alpha - limit) / (new - limit), 1.0)
    if health <= limits.replace_health + _EPSILON:
        findings.append(("replace", f"alpha has fallen from {new:.1f} to {alpha:.1f}, close to the limit of {limit:g}"))
    elif health <= limits.watch_health + _EPSILON:
        findings.append(("watch", f"alpha has fallen from {new:.1f} to {alpha:.1f}"))
    return health


def _judge_u_1ma(summary: Summary, limits: Limits, findings: list[Finding]) -> float | None:
    drift = u_1ma_drift(summary, limits)
    if drift is None:
        return None
    limit = limits.u_1ma_drift_limit
    share = abs(drift) / limit
    moved = f"U_1mA is {abs(drift):.1%} {'below' if drift < 0 else 'above'} its value when new"
    if share > 1 + _EPSILON:
        findings.append(("failed", moved))
    elif share >= WATCH_DRIFT - _EPSILON:
        status: Status = "replace" if share >= REPLACE_DRIFT - _EPSILON else "watch"
        findings.append((status, f"{moved}; the limit is {100 * limit:g}%"))
    elif not limits.u_1ma_new_v:
        # A module that collapses at its second surge and then holds would otherwise become its own baseline.
        from_first = at_room_temperature(summary.last_u_1ma, limits) / first_u_1ma(summary, limits)[0] - 1
        if from_first <= -WATCH_DRIFT * limit:
            findings.append(
                ("watch", "U_1mA fell sharply after the first reading: test the module, or void that reading")
            )
            return from_first
    return drift


def _judge_leakage(summary: Summary, limits: Limits, findings: list[Finding]) -> None:
    leakage, new = summary.leakage_ua, leakage_when_new(summary)
    if leakage is None or new is None:
        return
    if leakage > limits.leakage_limit_ua:
        findings.append(("replace", f"leakage is {leakage:.1f} uA, over the limit of {limits.leakage_limit_ua:g} uA"))
    elif leakage >= 2 * new and leakage > limits.leakage_floor_ua:
        findings.append(("watch", f"leakage has doubled, from {new:.1f} to {leakage:.1f} uA"))

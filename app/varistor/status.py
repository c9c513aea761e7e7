"""The rules that need no model, and the order of statuses."""

from dataclasses import dataclass
from typing import Literal

from app.varistor.baselines import alpha_when_new, leakage_when_new, u_1ma_drift
from app.varistor.reading import Limits
from app.varistor.summary import Summary

Status = Literal["failed", "replace", "watch", "unknown", "ok"]
STATUSES: tuple[Status, ...] = ("failed", "replace", "watch", "unknown", "ok")  # most urgent first
Finding = tuple[Status, str]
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
    if summary.before_break and summary.before_break[0] <= limits.alpha_end_of_life:
        reason = (
            f"the reading of surge {summary.before_break[1]:g} shows a failure, and only a break in the counter puts "
            "good ones after it: test the module, then record its replacement or void that reading"
        )
        findings.append(("watch", reason))
    health = _judge_alpha(summary, limits, findings)
    drift = _judge_u_1ma(summary, limits, findings)
    _judge_leakage(summary, limits, findings)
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
    limit = limits.u_1ma_drift_limit + _EPSILON
    if abs(drift) > limit:
        findings.append(("failed", f"U_1mA is {abs(drift):.1%} {'below' if drift < 0 else 'above'} its value when new"))
    elif not limits.u_1ma_new_v and (first := u_1ma_drift(summary, limits, summary.first_u_1ma[0]) or 0) > limit:
        # A module that collapses at its second surge would otherwise become its own baseline.
        findings.append(("watch", "U_1mA fell sharply after the first reading: test the module, or void that reading"))
        return (1 + drift) / (1 + first) - 1
    return drift


def _judge_leakage(summary: Summary, limits: Limits, findings: list[Finding]) -> None:
    leakage, new = summary.leakage_ua, leakage_when_new(summary)
    if leakage is None or new is None:
        return
    if leakage > limits.leakage_limit_ua:
        findings.append(("watch", f"leakage is {leakage:.1f} uA, over the limit of {limits.leakage_limit_ua:g} uA"))
    elif leakage >= 2 * new and leakage > limits.leakage_floor_ua:
        findings.append(("watch", f"leakage has doubled, from {new:.1f} to {leakage:.1f} uA"))

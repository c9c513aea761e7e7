"""The rules that need no model, and the status that each finding calls for."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from app.findings import STATUSES, Finding, Status, finding
from app.varistor.baselines import at_room_temperature, doubted_first, entered_when_new, when_new
from app.varistor.reading import Limits
from app.varistor.summary import IndicatorName, Summary
from app.varistor.wear import present_wear

_CODES: dict[Status, str] = {
    "failed": "disconnected shorted alpha_at_limit u_1ma_past_limit",
    "replace": "few_surges_left alpha_near_limit u_1ma_near_limit leakage_over_limit too_hot few_days_left",
    "watch": "alpha_fallen u_1ma_drifting leakage_doubled not_conducting odd_sweep failure_before_break "
    "failure_in_doubt began_below_limit fell_after_first surge_above_max online_leakage_risen surges_in_doubt "
    "may_have_failed likely_to_fail",
}
# The status that each finding calls for, most urgent first.
CALLS_FOR: dict[str, Status] = {code: status for status, codes in _CODES.items() for code in codes.split()}
_URGENCY_RANK = {code: place for place, code in enumerate(CALLS_FOR)}
WATCH_DRIFT, REPLACE_DRIFT = 0.5, 0.8  # shares of the limit on U_1mA
_EPSILON = 1e-9  # so that a value exactly on a limit is judged as written, whatever the rounding


@dataclass(slots=True)
class Assessment:
    """What the rules found. `u_1ma_drift` is relative to the value when new: -0.05 is a fall of 5 %."""

    health: float | None = None
    u_1ma_drift: float | None = None
    findings: list[Finding] = field(default_factory=list)

    def note(self, code: str, /, **values: object) -> None:
        """Add a finding, unless it is there already."""
        if (new := finding(code, **values)) not in self.findings:
            self.findings.append(new)


def status_of(findings: Iterable[Finding]) -> Status:
    """Return the most urgent status that any of the findings calls for, or `ok`."""
    return min((CALLS_FOR.get(each["code"], "ok") for each in findings), key=STATUSES.index, default="ok")


def most_urgent_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort findings in the order of CALLS_FOR. Those that call for no status come last."""
    return sorted(findings, key=lambda each: _URGENCY_RANK.get(each["code"], len(_URGENCY_RANK)))


def assess(summary: Summary, limits: Limits) -> Assessment:
    """Compare a module's latest values with its limits and with its values when new."""
    found = Assessment()
    if "alpha" in summary.indicators:
        _assess_alpha(summary, limits, found)
    if "u_1ma_v" in summary.indicators:
        _assess_u_1ma(summary, limits, found)
    if "leakage_ua" in summary.indicators:
        _assess_leakage(summary, limits, found)
    if "online_leakage_ua" in summary.indicators:
        rise = 2 ** present_wear(summary, "online_leakage_ua", limits)
        if rise >= limits.online_leakage_rise:
            found.note("online_leakage_risen", rise=round(rise, 2))
    if limits.max_discharge_ka and summary.untested_peak_ka > limits.max_discharge_ka:
        found.note("surge_above_max", peak_ka=summary.untested_peak_ka, limit=limits.max_discharge_ka)
    degrees = summary.latest("temperature_c")
    if degrees is not None and degrees > limits.temperature_limit_c:
        found.note("too_hot", temperature_c=degrees, limit=limits.temperature_limit_c)
    _assess_state(summary, limits, found)
    return found


def _assess_state(summary: Summary, limits: Limits, found: Assessment) -> None:
    """Note a trip, an abnormal sweep, and an earlier failure that later readings do not surely undo."""
    if summary.disconnected:
        found.note("disconnected")
    if summary.sweep_state:
        found.note("odd_sweep" if summary.sweep_state == "out_of_range" else summary.sweep_state)
    if summary.sweep_state == "shorted":
        found.health = 0.0
    if summary.before_break and summary.before_break.alpha <= limits.alpha_end_of_life:
        found.note("failure_before_break", surge_count=summary.before_break.surge_count)
    if summary.broken and not summary.is_broken:
        found.note("failure_in_doubt")


def _when_new(summary: Summary, name: IndicatorName, limits: Limits, found: Assessment) -> float:
    """Return the indicator's value when new, and note a wild first reading."""
    if doubted_first(summary, name, limits):
        found.note("fell_after_first", indicator=name)
    elif (wild := summary.indicators[name].passed_over) and not entered_when_new(name, limits):
        found.note("first_passed_over", indicator=name, value=wild.value)
    return when_new(summary, name, limits)


def _assess_alpha(summary: Summary, limits: Limits, found: Assessment) -> None:
    indicator, limit = summary.indicators["alpha"], limits.alpha_end_of_life
    alpha, new = indicator.last.value, _when_new(summary, "alpha", limits, found)
    if alpha <= limit:
        found.health = 0.0
        found.note("alpha_at_limit", alpha=alpha, limit=limit)
        return
    if indicator.newest.value <= limit:
        found.note("failure_in_doubt")
    if new <= limit:
        found.note("began_below_limit", limit=limit)
        return
    found.health = min((alpha - limit) / (new - limit), 1.0)
    if found.health <= limits.replace_health + _EPSILON:
        found.note("alpha_near_limit", alpha=alpha, new=new, limit=limit)
    elif found.health <= limits.watch_health + _EPSILON:
        found.note("alpha_fallen", alpha=alpha, new=new)


def _assess_u_1ma(summary: Summary, limits: Limits, found: Assessment) -> None:
    indicator = summary.indicators["u_1ma_v"]
    volts, limit = at_room_temperature(indicator.last, limits), limits.u_1ma_drift_limit
    new = _when_new(summary, "u_1ma_v", limits, found)
    drift = found.u_1ma_drift = volts / new - 1
    share = abs(drift) / limit
    if share > 1 + _EPSILON:
        found.note("u_1ma_past_limit", drift=drift, limit=limit)
        return
    if abs(at_room_temperature(indicator.newest, limits) / new - 1) / limit > 1 + _EPSILON:
        found.note("failure_in_doubt")
    if share >= WATCH_DRIFT - _EPSILON:
        found.note(
            "u_1ma_near_limit" if share >= REPLACE_DRIFT - _EPSILON else "u_1ma_drifting", drift=drift, limit=limit
        )
    if first := doubted_first(summary, "u_1ma_v", limits):
        found.u_1ma_drift = volts / first - 1


def _assess_leakage(summary: Summary, limits: Limits, found: Assessment) -> None:
    leakage = summary.indicators["leakage_ua"].last.value
    new = _when_new(summary, "leakage_ua", limits, found)
    if leakage > limits.leakage_limit_ua:
        found.note("leakage_over_limit", leakage_ua=leakage, limit=limits.leakage_limit_ua)
    elif leakage >= 2 * new and leakage > limits.leakage_floor_ua:
        found.note("leakage_doubled", leakage_ua=leakage, new=new)

"""What the rules and the life model find."""

from collections.abc import Callable
from functools import partial

_NAMES = {"alpha": "alpha", "u_1ma_v": "U_1mA", "leakage_ua": "leakage"}


def _drift(drift: float, limit: float) -> str:
    side = "below" if drift < 0 else "above"
    return f"U_1mA is {abs(drift):.1%} {side} its value when new; the limit is {100 * limit:g}%"


def _outside_band(name: str, voltage_v: float, low: float | None, high: float | None) -> str:
    side = (
        f"below the part's lowest of {low:g}" if low and voltage_v <= low else f"above the part's highest of {high:g}"
    )
    return f"{name} is {voltage_v:g} V, {side} V"


def _risen(rise: float, temperatures: str = "unknown") -> str:
    ending = {"like": ", at like temperatures", "unlike": ", after allowing for temperature", "unknown": ""}
    return f"the leakage in service is {rise:.1f} times what it was at first{ending[temperatures]}"


def _above_max(peak_ka: float, limit: float, size_ka: float | None = None) -> str:
    surge = f"a surge of {peak_ka:g} kA" if peak_ka else "a surge"
    length = f", which by its length counts as {size_ka:g} kA of 8/20," if size_ka else ""
    return f"{surge}{length} was above the part's Imax of {limit:g} kA: test the module"


SENTENCES: dict[str, str | Callable[..., str]] = {
    "disconnected": "the disconnector has opened",
    "trip_around_replacement": lambda dated: (
        f"a trip dated {dated[:16]}Z arrived after the module was replaced: "
        "if a clock was wrong it is the new module's, so check its contact"
    ),
    "shorted": "the sweep is ohmic: the module is shorted",
    "alpha_at_limit": "alpha is {alpha:.1f}, at or below the limit of {limit:g}",
    "u_1ma_past_limit": _drift,
    "test_failed": "it failed a test, and no later test is recorded as passed",
    "u_1ma_outside_band": partial(_outside_band, "U_1mA"),
    "sparkover_outside_band": partial(_outside_band, "the sparkover voltage"),
    "few_surges_left": lambda p05, p50: f"it may fail within {p05} surge{'s' * (p05 > 1)}; the best estimate is {p50}",
    "few_days_left": lambda p05, p50: f"it may fail within {p05:g} day{'s' * (p05 != 1)}; the best estimate is {p50:g}",
    "alpha_near_limit": "alpha has fallen from {new:.1f} to {alpha:.1f}, close to the limit of {limit:g}",
    "u_1ma_near_limit": _drift,
    "leakage_over_limit": "leakage is {leakage_ua:.4g} uA, over the limit of {limit:g} uA",
    "leakage_near_limit": "leakage is {leakage_ua:.4g} uA, close to what the limit of {limit:g} uA at 25 °C allows",
    "online_leakage_near_limit": "the leakage in service is {leakage_ua:.0f} uA, close to the limit of {limit:g} uA",
    "online_leakage_over_limit": "the leakage in service is {leakage_ua:.0f} uA, over the limit of {limit:g} uA",
    "was_too_hot": "it has been at {temperature_c:.1f} °C, over the limit of {limit:g} °C: test the module",
    "too_hot": "the temperature is {temperature_c:.1f} °C, over the limit of {limit:g} °C",
    "alpha_fallen": "alpha has fallen from {new:.1f} to {alpha:.1f}",
    "u_1ma_drifting": _drift,
    "leakage_doubled": "leakage has at least doubled, from {new:.3g} to {leakage_ua:.4g} uA",
    "online_leakage_risen": _risen,
    "surge_above_max": _above_max,
    "impulse_clipped": "a surge's record is clipped: its peak was {peak_ka:.3g} kA or more, so its dose may be too low",
    "residual_voltage_moved": lambda drift, peak_ka, new: (
        f"the residual voltage at about {peak_ka:.3g} kA has {'risen' if drift > 0 else 'fallen'} by {abs(drift):.0%} "
        f"from {new:.0f} V: test the module"
    ),
    "surges_in_doubt": "it probably has about {p50} surges left, but the readings so far allow as few as {p05}",
    "likely_to_fail": "the chance that it fails within a year is about {chance:.0%}: test it on the next visit",
    "may_have_failed": "there is a chance of about {chance:.0%} that it has failed unseen already: test it",
    "weak_batch": "batch {batch} has failed about {factor:.1f} times as often as is usual for its part",
    "older_than_trained": "it is {years} years old, and is forecast as if {oldest}: its risk may be higher",
    "ages_out_first": "it is likely to age out before surges wear it out",
    "not_conducting": "the last sweep never conducts: the module is open, or the test voltage too low",
    "odd_sweep": "the last sweep is not a varistor's curve: check the module and the terminal",
    "sweep_in_wrong_unit": "the last sweep is not judged: its currents seem to be in mA or uA, and must be in amperes",
    "capacitive_sweep": (
        "the last sweep is not judged: its current looks capacitive, as in an AC test. "
        "Test with DC; if this was DC, the module leaks badly"
    ),
    "failure_before_break": (
        "the reading of surge {surge_count} shows a failure, and only a break in the counter puts good ones after it: "
        "test the module, then record its replacement or void that reading"
    ),
    "failure_in_doubt": (
        "a reading shows a failure, and no trusted time says that the good ones came after it: "
        "test the module, then record its replacement or void that reading"
    ),
    "alpha_limit_needed": (
        "alpha was {new:.1f} from the start, not above the default limit of {limit:g}: "
        "enter the part's own alpha limit, which is lower for some low-voltage parts"
    ),
    "no_sparkover_band": "the sparkover voltage is not judged: enter the part's lowest and highest",
    "technology_without_alpha": "no forecast in surges: that needs the alpha of a bare varistor",
    "began_below_limit": "the first readings were below the limit of {limit:g}: void them, or enter its alpha when new",
    "fell_after_first": lambda indicator: (
        f"{_NAMES[indicator]} fell sharply after the first reading: test the module, or void that reading"
    ),
    "first_passed_over": lambda indicator, value: (
        f"the first {_NAMES[indicator]}, {value:.1f}, is far from the next two, so it is not the value when new"
    ),
    "first_seen_in_mid_life": (
        "first seen in mid-life, at surge {surge_count}: its values when new are taken from then; "
        "enter its alpha and U_1mA when new, if they are known"
    ),
    "counter_leapt": "the counter leapt from {before} to {after}: if that is wrong, void the reading",
    "no_readings": "no readings from this module yet",
    "no_alpha": "no forecast in surges: the readings carry no alpha",
    "too_few_alphas": "no forecast in surges yet: it needs alpha at {needed} surge counts, and has {points}",
    "readings_in_doubt": "no forecast in surges while its readings or its alpha limit are in doubt",
    "model_failed": "a model failed, so the rules alone judged this reading; the forecast will be refreshed",
    "catching_up": "this is from before the latest readings or corrections, which are being worked in",
    "alpha_not_recent": lambda surges: f"alpha was last measured {surges} surge{'s' * (surges != 1)} ago",
    "no_surge_rate": "no surge rate yet: it needs timed surges on {surge_days} days over {span_days} or more",
    "outside_training_range": (
        "a {quantity} of {value:.5g} {unit} is outside the range the model was trained on "
        "({low:g} to {high:g} {unit}): the forecast is an extrapolation"
    ),
    "latest_alpha_wild": "the latest alpha is far from those before it: void it if it is wrong, or record a new module",
}

"""What the rules and the life model find."""

from collections.abc import Callable

_NAMES = {"alpha": "alpha", "u_1ma_v": "U_1mA", "leakage_ua": "leakage"}


def _drift(drift: float, limit: float) -> str:
    side = "below" if drift < 0 else "above"
    return f"U_1mA is {abs(drift):.1%} {side} its value when new; the limit is {100 * limit:g}%"


SENTENCES: dict[str, str | Callable[..., str]] = {
    "disconnected": "the disconnector has opened",
    "trip_around_replacement": lambda dated: (
        f"a trip dated {dated[:16]}Z arrived after the module was replaced: "
        "if a clock was wrong it is the new module's, so check its contact"
    ),
    "shorted": "the sweep is ohmic: the module is shorted",
    "alpha_at_limit": "alpha is {alpha:.1f}, at or below the limit of {limit:g}",
    "u_1ma_past_limit": _drift,
    "few_surges_left": lambda p05, p50: f"it may fail within {p05} surge{'s' * (p05 > 1)}; the best estimate is {p50}",
    "few_days_left": lambda p05, p50: f"it may fail within {p05:g} day{'s' * (p05 != 1)}; the best estimate is {p50:g}",
    "alpha_near_limit": "alpha has fallen from {new:.1f} to {alpha:.1f}, close to the limit of {limit:g}",
    "u_1ma_near_limit": _drift,
    "leakage_over_limit": "leakage is {leakage_ua:.4g} uA, over the limit of {limit:g} uA",
    "too_hot": "the temperature is {temperature_c:.1f} °C, over the limit of {limit:g} °C",
    "alpha_fallen": "alpha has fallen from {new:.1f} to {alpha:.1f}",
    "u_1ma_drifting": _drift,
    "leakage_doubled": "leakage has at least doubled, from {new:.3g} to {leakage_ua:.4g} uA",
    "online_leakage_risen": "the leakage in service is {rise:.1f} times what it was at first, at like temperatures",
    "surge_above_max": "a surge of {peak_ka:g} kA was above the part's Imax of {limit:g} kA: test the module",
    "surges_in_doubt": "it probably has about {p50} surges left, but the readings so far allow as few as {p05}",
    "likely_to_fail": "the chance that it fails within a year is about {chance:.0%}: test it on the next visit",
    "may_have_failed": "there is a chance of about {chance:.0%} that it has failed unseen already: test it",
    "weak_batch": "batch {batch} has failed about {factor:.1f} times as often as is usual for its part",
    "older_than_trained": "it is {years} years old, and is forecast as if {oldest}: its risk may be higher",
    "ages_out_first": "it is likely to age out before surges wear it out",
    "not_conducting": "the last sweep never conducts: the module is open, or the test voltage too low",
    "odd_sweep": "the last sweep is not a varistor's curve: check the module and the terminal",
    "failure_before_break": (
        "the reading of surge {surge_count} shows a failure, and only a break in the counter puts good ones after it: "
        "test the module, then record its replacement or void that reading"
    ),
    "failure_in_doubt": (
        "a reading shows a failure, and no trusted time says that the good ones came after it: "
        "test the module, then record its replacement or void that reading"
    ),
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
    "readings_in_doubt": "no forecast in surges until the readings are in order",
    "model_failed": "a model failed, so the rules alone judged this reading; the forecast will be refreshed",
    "catching_up": "this is from before the latest readings or corrections, which are being worked in",
    "alpha_not_recent": "alpha was last measured {surges} surges ago",
    "no_surge_rate": "no surge rate yet: it needs timed surges on {surge_days} days over {span_days} or more",
    "outside_training_range": (
        "a {quantity} of {value:.5g} {unit} is outside the range the model was trained on "
        "({low:g} to {high:g} {unit}): the forecast is an extrapolation"
    ),
    "latest_alpha_wild": "the latest alpha is far from those before it: void it if it is wrong, or record a new module",
}

"""A bundle's scores in words."""

from collections.abc import Iterator, Mapping
from typing import Any

_SHARES = {
    "coverage": "True lives inside the range",
    "p05_too_late": "Failed before the low end of the range",
    "median_relative_error_second_half": "Usual error in the second half of life",
    "alpha_lambda_accuracy": "Forecasts close to the true life",
    "validation_accuracy_per_window": "Single periods named rightly",
    "right": "Named rightly",
    "wrong": "Named wrongly",
    "among_four": "Among the four likeliest",
    "false_alarm": "False alarms",
}
_OTHERS = {
    "mean_absolute_error": "Mean error, surges",
    "mean_width": "Mean width of the range, surges",
    "brier_skill": "Gain over one chance for all (0 is none, 1 is perfect)",
    "simulated": "simulated data",
    "current": "from currents",
    "voltage": "from voltages",
    "lone": "from one line voltage",
    "not a condition": "other disturbances",
}


def rows(scores: Mapping[str, Any], within: tuple[str, ...] = ()) -> Iterator[tuple[str, str, str]]:
    """What it was scored on, the figure's name, and its value."""
    for name, value in scores.items():
        words = _SHARES.get(name) or _OTHERS.get(name) or name.replace("_", " ")
        if isinstance(value, Mapping):
            yield from rows(value, (*within, words))
        elif isinstance(value, float):
            yield ", ".join(within), words, f"{100 * value:.1f} %" if name in _SHARES else f"{value:,.4g}"
        elif value is not None:
            yield ", ".join(within), words, str(value)

"""Whether a set's indicators are plainly high, or have moved well away from the device's own earlier ones.

RMS is not judged, since it follows the load. It serves to tell how much of the other three the load explains.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Literal

from app.findings import Finding, finding
from app.inverter.capture import Quantity
from app.inverter.indicators import Indicators

Share = Literal["thd", "unbalance", "dc_offset"]

FEWEST_EARLIER = 3
_BASELINE = 8  # captures
_LIKE_FREQUENCY = 1.1  # as a ratio
_LIGHT_LOAD = 0.25  # of the RMS that it is compared with
# A rise counts if it exceeds all three: a fixed step, a share of the usual value, and so many standard deviations.
_LEAST_RISE: dict[Share, float] = {"thd": 0.03, "unbalance": 0.03, "dc_offset": 0.04}
_LEAST_GROWTH, _DEVIATIONS = 0.5, 5
_HIGH: dict[Share, float] = {"thd": 0.15, "unbalance": 0.1}


def plainly_high(indicators: Mapping[Quantity, Indicators]) -> list[Finding]:
    """Note the distortion and unbalance that are high for any converter, whatever its past."""
    return [
        finding("indicator_high", quantity=quantity, indicator=name, value=value)
        for quantity, measured in indicators.items()
        for name, limit in _HIGH.items()
        if (value := measured[name] or 0) > limit
    ]


def like_frequencies(hertz: float) -> tuple[float, float]:
    """Return the lowest and the highest fundamental whose indicators can be compared with those at this one."""
    return hertz / _LIKE_FREQUENCY, hertz * _LIKE_FREQUENCY


def moved(quantity: Quantity, present: Indicators, earlier: Sequence[Indicators]) -> list[Finding] | None:
    """Return a finding for each indicator that has risen well above its baseline.

    `earlier` are the set's first indicators at like frequencies, oldest first. Returns None if they are too few, or if
    the present load is too light to tell.
    """
    if len(earlier) < FEWEST_EARLIER:
        return None
    working_load = sorted(each["rms"] for each in earlier)[-FEWEST_EARLIER]
    if present["rms"] < _LIGHT_LOAD * working_load:
        return None
    loaded = [each for each in earlier if each["rms"] >= _LIGHT_LOAD * working_load]
    return [
        finding(
            "indicator_moved",
            quantity=quantity,
            indicator=name,
            usual=usual,
            value=present[name],
            hertz=present["fundamental_hz"],
        )
        for name, usual in _risen(present, _baseline(loaded)).items()
    ]


def _baseline(earlier: Sequence[Indicators]) -> list[Indicators]:
    """Take the first captures, without any that had already risen, so that no creep or step becomes the new normal."""
    baseline = list(earlier[:FEWEST_EARLIER])
    for each in earlier[FEWEST_EARLIER:]:
        if len(baseline) < _BASELINE and not _risen(each, baseline):
            baseline.append(each)
    return baseline


def _risen(present: Indicators, baseline: Sequence[Indicators]) -> dict[Share, float]:
    """Return the usual value of each indicator that is now well above it."""
    risen = {}
    for name, least_rise in _LEAST_RISE.items():
        # Harmonics, offsets and noise may keep their size while the load falls, and their shares then grow.
        known = [
            (value, max(1, each["rms"] / present["rms"])) for each in baseline if (value := each[name]) is not None
        ]
        if len(known) < FEWEST_EARLIER:
            continue
        values, factors = zip(*known, strict=True)
        if (present[name] or 0) <= min(values) + least_rise:  # as it nearly always is, which saves the medians
            continue
        usual, factor = median(values), median(factors)
        rise = max(least_rise, _LEAST_GROWTH * usual, _DEVIATIONS * _deviation(values))
        if (present[name] or 0) > (usual + rise) * factor:
            risen[name] = round(usual, 4)
    return risen


def _deviation(values: Sequence[float]) -> float:
    """Estimate the standard deviation so that neither an outlier nor a creep widens it."""
    centre = median(values)
    about_centre = 1.48 * median(abs(each - centre) for each in values)
    return min(about_centre, 1.05 * median(abs(after - before) for before, after in pairwise(values)))

"""A surge's size: the peak of the 8/20 impulse that would wear a module as much.

Size is the peak times the square root of how much longer the surge was than an 8/20 impulse. That makes a 10/350 wave
about four times its peak, which is also how modules that are rated for both waves compare.
"""

import math
from typing import NamedTuple

from app.varistor.reading import Reading

DOSE_EXPONENT = 2.8  # rated pulse counts fall with peak current to this power
# Of the longest wave that passes for 8/20, with its swing under, so that every such wave counts by its peak.
_CHARGE_US, _SPECIFIC_ENERGY_US, _HALF_TIME_US = 25.0, 15.0, 22.0
LIKE_PEAKS = 1.25  # the ratio within which a terminal's peak and a record's may be of one surge
_HIGHEST_ASSUMED_KA = 20.0  # of a surge known only by its charge; a larger charge rather means a longer wave


class Surge(NamedTuple):
    """What is known of one surge's current. A value is 0 if it is unknown."""

    peak_ka: float = 0.0
    charge_c: float = 0.0
    specific_energy_a2s: float = 0.0
    half_time_us: float = 0.0

    @property
    def size_ka(self) -> float:
        """The largest size that any value gives, so it is at least the peak and never falls as a value rises."""
        peak, charge, specific_energy, half_time = self
        if not (charge or specific_energy or half_time):  # the usual case, kept quick for long replays
            return peak
        by_energy, by_charge = math.sqrt(specific_energy / _SPECIFIC_ENERGY_US), 1e3 * charge / _CHARGE_US
        peak = peak or min(by_charge, _HIGHEST_ASSUMED_KA)
        return max(peak * math.sqrt(max(1, half_time / _HALF_TIME_US)), math.sqrt(peak * by_charge), by_energy)

    @property
    def dose(self) -> float:
        return float(self.size_ka**DOSE_EXPONENT)

    def joined_with(self, other: "Surge") -> "Surge | None":
        """Return what both know, or None if they differ in a value and so are two surges.

        A bare peak is a terminal's own. One with more values may be from a record, and so may differ a little from it.
        """
        joined = Surge(*map(max, self, other))
        peak_differs, *others_differ = (0 != own != new != 0 for own, new in zip(self, other, strict=True))
        is_like = any(joined[1:]) and joined.peak_ka <= LIKE_PEAKS * min(self.peak_ka, other.peak_ka)
        return None if any(others_differ) or (peak_differs and not is_like) else joined


def surge_of(reading: Reading) -> Surge | None:
    """Return what a reading says of its surge's current, or None if that gives no size."""
    if not (reading.peak_current_ka or reading.charge_c or reading.specific_energy_a2s):
        return None
    return Surge(
        reading.peak_current_ka or 0.0,
        reading.charge_c or 0.0,
        reading.specific_energy_a2s or 0.0,
        reading.half_time_us or 0.0,
    )

"""What each technology of protector shows in a test, and the band in which its voltage must lie.

A gas tube does not conduct until it sparks over. So a tester shows no alpha and no leakage for a tube, or for a
varistor behind one, and the voltage that it calls U_1mA is the tube's sparkover. That scatters by several per cent
from one test to the next, so a change in it is no sign of wear.
"""

from typing import NamedTuple

from app.varistor.reading import Limits, Technology
from app.varistor.summary import IndicatorName

WEARING: tuple[IndicatorName, ...] = ("alpha", "u_1ma_v", "leakage_ua", "online_leakage_ua")
# Those of them whose change since the module was new means wear.
WEAR_SHOWN_BY: dict[Technology, tuple[IndicatorName, ...]] = {
    "mov": WEARING,
    "mov_gdt": (),
    "gdt": (),
    "other": (),
}
WITH_GAS_TUBE: tuple[Technology, ...] = ("mov_gdt", "gdt")
# Usual tolerances of the nominal voltage, for a part that states none.
_VARISTOR_TOLERANCE, _GAS_TUBE_TOLERANCE = 0.1, 0.2


class Band(NamedTuple):
    """The voltages that are accepted, ends included. None leaves that side open."""

    low: float | None
    high: float | None

    def holds(self, volts: float) -> bool:
        """Whether the voltage is accepted. One that lies exactly on an end is, whatever the rounding."""
        return (self.low or 0) <= round(volts, 6) <= (self.high or float("inf"))


def shows_wear(name: IndicatorName, limits: Limits) -> bool:
    """Whether a change in this indicator means wear for the module's technology."""
    return name in WEAR_SHOWN_BY[limits.technology]


def u_1ma_band(limits: Limits) -> Band | None:
    """Return the band for a voltage that was sent as U_1mA, or None if the part states none."""
    return sparkover_band(limits) if limits.technology in WITH_GAS_TUBE else _around_nominal(limits)


def sparkover_band(limits: Limits) -> Band | None:
    """Return the band for a sparkover voltage. A gas tube without one takes that around its nominal voltage."""
    if limits.sparkover_min_v or limits.sparkover_max_v:
        return Band(limits.sparkover_min_v, limits.sparkover_max_v)
    return _around_nominal(limits) if limits.technology in WITH_GAS_TUBE else None


def _around_nominal(limits: Limits) -> Band | None:
    if limits.u_1ma_nominal_v is None:
        return None
    usual = _GAS_TUBE_TOLERANCE if limits.technology in WITH_GAS_TUBE else _VARISTOR_TOLERANCE
    margin = limits.u_1ma_nominal_v * (limits.u_1ma_tolerance or usual)
    return Band(round(limits.u_1ma_nominal_v - margin, 6), round(limits.u_1ma_nominal_v + margin, 6))

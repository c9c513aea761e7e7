"""How a module's residual voltage moves, from surges of like currents."""

from msgspec import Struct, field

from app.varistor.reading import Reading

RESIDUAL_DRIFT_LIMIT = 0.10
_LIKE_CURRENTS, _LIKE_FRONTS = 1.25, 2.0  # as ratios; a steeper front raises the voltage
# At kiloamperes the voltage grows with the current to a power of 0.05 to 0.2. Between like currents, taking this one
# errs by under 2 %.
_POWER = 0.12
_MOST_REFERENCES = 64


class Reference(Struct, array_like=True, gc=False):
    """The first surge of its kind, with which later ones are compared."""

    peak_ka: float
    voltage_v: float
    front_time_us: float | None
    change: float = 0.0  # by the latest comparison with it, unless an earlier reference has been compared since


class Drift(Struct, array_like=True, gc=False):
    change: float  # -0.05 is a fall of 5 %
    reference: int  # its place among the references


class ResidualHistory(Struct, array_like=True, gc=False):
    references: list[Reference] = field(default_factory=list)

    @property
    def drift(self) -> Drift | None:
        """The largest that stands."""
        drifts = (Drift(each.change, place) for place, each in enumerate(self.references) if each.change)
        return max(drifts, key=lambda each: abs(each.change), default=None)

    def add(self, reading: Reading) -> Drift | None:
        """Compare a reading with the first surge like it, and return the result. None if it has no such values.

        A later reference may be of a module that had changed already, so it cannot clear an earlier one's drift.
        """
        peak, volts, front = reading.peak_current_ka, reading.residual_voltage_v, reading.front_time_us
        if not peak or not volts or reading.impulse_clipped:
            return None
        for place, each in enumerate(self.references):
            if _is_like(peak, each.peak_ka, _LIKE_CURRENTS) and _is_like(front, each.front_time_us, _LIKE_FRONTS):
                each.change = volts / each.voltage_v * (each.peak_ka / peak) ** _POWER - 1
                for later in self.references[place + 1 :]:
                    later.change = 0.0
                return Drift(each.change, place)
        if len(self.references) == _MOST_REFERENCES:
            return None
        self.references.append(Reference(peak, volts, front))
        return Drift(0.0, len(self.references) - 1)


def _is_like(one: float | None, other: float | None, ratio: float) -> bool:
    return not one or not other or 1 / ratio <= one / other <= ratio
